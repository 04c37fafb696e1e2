"""Easier integrals with the same value."""
