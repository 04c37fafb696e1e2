"""Equalities and inequalities on a model's variables."""
