"""What MCMC ignores and a marginal likelihood does not."""
