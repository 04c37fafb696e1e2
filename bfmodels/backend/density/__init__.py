"""A model's log density on one unconstrained vector."""
