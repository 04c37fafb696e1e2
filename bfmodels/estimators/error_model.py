"""Every safety factor in a stated error, with its reason. Errors are of logs.

A stated error is a standard error that must hold although it is itself estimated. The coverage
studies in ``tests/estimators/test_error_model.py`` measure these factors together.
"""

import sys

# The spread of 16 replicates is itself uncertain. This is about the ratio of the 97.5% points of
# Student's t with 14 degrees of freedom and of the normal, with room for skew.
FEW_REPLICATES = 1.35

# The same for a mean over a finished sample. Its terms are centred on their own weights, which
# removes most of the skew.
FEW_REPLICATES_OF_A_MEAN = 1.2

# An autocorrelation time from 20 batches is off by about a fifth, and its root by a tenth.
FEW_BATCHES = 1.1

# Each fold's draws shape the other fold's proposal, which can double the variance of their mean.
CROSS_FITTING_VARIANCE = 2.0

# Mass that lies beyond the farthest draw was weighed by a proposal that nothing checked there.
# After our own chains, which cover the tails, this share of it counts as one standard error.
UNCHECKED_MASS = 0.25

# After a troubled trace that cannot be explored further, the proposal sees only the start of the
# missing mass, so a multiple of it counts.
UNEXPLORED_MASS = 2.0

# Where a neck cannot be measured, the most that it may hold is extrapolated from the draws. The
# truth lies between none and all of that, so half of it counts as one standard error.
UNMEASURED_NECK = 0.5

# Chains that stop short of a neck make its tail look light. In centred time series of 40 to 100
# states, the mass beyond them was up to this many times what their own quantiles implied.
CUT_SHORT_TAIL = 10

# Mass in a basin but far from its mode is measured only roughly, and may all have been missed.
STRAY_MASS = 1.0

# Two estimates of one integral that each claim less than their gap share that gap as error.
GAP_BETWEEN_RUNS = 0.5

# A part of a density with less than one point's share of the mass is often missed by all replicates
# alike. So this many points' shares count as error in a sample of a few hundred.
UNSAMPLED_POINTS = 0.5

# The mass that just one population found is about what one more would add (Good 1953), and others
# after it add more. So this multiple of it counts as one standard error.
FOUND_BY_ONE_POPULATION = 1.0

# A grid ends where its outer shell holds less than this share of the mass.
CUT_TAILS = 1e-10

# The default tests.

# A panel is accepted once its last two Legendre coefficients are below 2e-5 of the integral. The
# rule is exact to twice their degree, so a panel errs by about their square, 4e-10. An integral has
# up to a few dozen panels.
QUADRATURE_ERROR = 1e-8

# The factors of linear models pass through one more step that is held to 1e-8: a Chebyshev series
# in a regression, and a factorisation of cross-products in an ANOVA.
LINEAR_QUADRATURE_ERROR = 10 * QUADRATURE_ERROR

# The integrals of a rank test agree with those on twice the panels and wider windows to within this,
# and as much again for each hundred by which the log likelihood varies.
RANK_INTEGRALS = 2e-5

# A large log is a sum of terms that are up to some hundred times its size, each good to one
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
# error aimed at. All replicates can miss a smaller one alike, so where there may be one no error is less.
UNSEEN_SHOULDER = 0.5
