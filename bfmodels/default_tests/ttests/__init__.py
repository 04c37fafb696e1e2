"""The t tests of Rouder et al. (2009), with informed priors, intervals and unequal variances."""
