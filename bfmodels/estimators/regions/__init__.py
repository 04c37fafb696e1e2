"""Integrals over the part of space that inequalities pick."""
