"""The safety factors of stated errors, each with its numerical reason. Errors are of logs."""

import sys

# A panel is accepted once its last two Legendre coefficients are below 2e-5 of the integral. The
# rule is exact to twice their degree, so a panel errs by about their square, 4e-10. An integral has
# up to a few dozen panels.
QUADRATURE_ERROR = 1e-8

# The factors of linear models pass through one more step that is held to 1e-8: a Chebyshev series
# in a regression, and a factorisation of cross-products in an ANOVA.
LINEAR_QUADRATURE_ERROR = 10 * QUADRATURE_ERROR

# A large log factor is a sum of terms that are up to some hundred times its size, each good to one
# unit in the last place. This is the error for each unit of the log.
RELATIVE_LOG_ERROR = 1e-13

# Projecting an outcome y leaves an error of about eps |y| in its residual r, and the evidence goes
# as |r| to the power -n. So a nearly perfect fit errs by n |y| / |r| times this.
RESIDUAL_ROUNDING = sys.float_info.epsilon

# A log likelihood of n observations is of the order of n even where the log factor, a difference of
# two, is small. This is the error for each observation, and passes 1e-8 at 2e7 of them.
OBSERVATION_ROUNDING = 2 * sys.float_info.epsilon

# A standard error from 12 replicates has 11 degrees of freedom. Student's t then needs 3.85 of them
# to cover what 3 cover for a normal error, and 2.25 for 2.
REPLICATE_SAFETY = 1.25

# An ANOVA samples a shoulder of its density only if that holds more than about this share of the
# mass. All replicates can miss a smaller one alike, so where there may be one no error is less.
UNSEEN_SHOULDER = 2.5e-4
