"""The ways from a density to its integral."""
