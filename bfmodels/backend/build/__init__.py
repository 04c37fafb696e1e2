"""Make PyMC models, and describe them."""
