"""Markov chains that move many points in one batch."""
