"""Every safety factor in a stated error, with its reason.

A stated error is a standard error that must hold although it is itself estimated. The coverage
studies in ``tests/estimators/test_error_model.py`` measure these factors together.
"""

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

# Two estimates of one integral that each claim less than their gap share that gap as error.
GAP_BETWEEN_RUNS = 0.5

# A log of size L is a sum of many terms, each rounded at 1e-16 L.
RELATIVE_ROUNDING = 1e-13

# A grid ends where its outer shell holds less than this share of the mass.
CUT_TAILS = 1e-10
