"""The estimator's tuned constants, each with its reason.

A change to any of them changes forecasts, so run the calibration again.
benchmarks/ablation.py names the case that needs each. Numbers that only bound the time or memory
of a step stay with that step.
"""

# The interval

# An error is known if its interval lies within this share of it.
TOLERANCE = 0.25
# The chance on each side of the 90% interval.
TAIL = 0.05
# An error is measured at all if it is known to within this factor.
MEASURED = 3.0
# A narrow interval stands only if its error is still measured with this many times the reach of
# the derivatives' noise, which a slope of pure noise passes about once in a thousand suites.
WARY = 2.0

# The covariance

# With fewer boxes than this, their scatter says too little, and rows stand in for them.
FEWEST_BOXES = 10
# A sample of a skewed statistic mostly lacks the tail that holds much of its variance. Its squared
# skewness counts as far as it exceeds this many standard errors, and this many times over. That is
# what moments of a lognormal field, and of haloes in cells, need in one box.
SKEWNESS_STANDARD_ERRORS, UNSEEN_TAIL = 3.0, 2.0

# The choice of the vector

# The best of many candidates is often a lucky one, so they are judged this far into the tail, in
# units of the 90% interval's reach. Picked points are the best of far more.
CAUTION, PICKED_CAUTION = 1.5, 2.1
# Information of less than this many times the noise in one number can't be seen by any candidate.
UNRESOLVED = 9.0
# The number of random splits of the seeds that measure the optimism. Each gives two halves.
SPLITS = 4

# The fit of the slopes

# The chance that noise passes for a higher order or a kink, in each test.
FALSE_ALARM = 0.01
# Runs that no second seed repeats show their noise only as scatter round a fit, which must leave
# this many degrees of freedom,
FEWEST_SPARE_RUNS = 8
# and may follow no such run more closely than this.
HIGHEST_LEVERAGE = 0.9
# The logarithm is fitted where it halves a bend that is more than this share of the response.
BENT = 0.05
# Its correction is in doubt by at least this many times the share of the bend that it leaves.
# That is what a strongly bent parabola needs, for which the plain difference is exact.
LOGARITHM_DOUBT = 6.0

# The bias of the slopes

# The first term left out may be this many times what a geometric series would give. An
# exponential needs 2/3, 1/(1 + x) needs 1, and a logarithm 4/3.
SERIES_MARGIN = 4 / 3
# Near a degeneracy, the series of the small difference that sets an error shrinks more slowly than
# that of the whole vector. In simulated mass functions it stops shrinking once the whole bends by
# about this share, and its ratio is taken to grow as the square of that bend.
BREAKDOWN = 0.1
# If the last order of a fit changed a slope by the share r, then r² remains in a geometric series.
# Where the response levels off, as tanh and the logarithm do, it is up to this many times more.
SATURATION = 3.0
# A shift that a higher order shows, but not beyond doubt, is weighed against a Gaussian prior
# with this share of the slope as its width.
DOUBTFUL_SHIFT = 0.1
# A single step to one side says nothing of its own bias. The interval allows this much.
UNSEEN_SHIFT = 0.5
# A bend counts as far as it exceeds what noise gives with this chance.
LIKELY = 0.1
# It is held against the steps only with this one, since there are many directions to look at.
BEYOND_DOUBT = 0.001
# At this ratio of successive terms the slope is already unknown.
SLOWEST = 0.7
