"""Meta-analysis from effects and their standard errors."""
