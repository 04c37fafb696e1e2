"""Several hypotheses under one categorical index."""
