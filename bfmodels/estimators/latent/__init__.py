"""Integrals over latent variables that are Gaussian, or nearly so, given a few others."""
