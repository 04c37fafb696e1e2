"""Find the separate modes of a density."""
