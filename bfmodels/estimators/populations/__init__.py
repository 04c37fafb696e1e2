"""The parts of the global route: populations that search the unit cube, and proposals fitted to them."""
