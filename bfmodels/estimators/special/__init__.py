"""Special functions, point sets and integrators for special integrands."""
