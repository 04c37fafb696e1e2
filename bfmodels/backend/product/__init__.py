"""The PyMC side of the product space."""
