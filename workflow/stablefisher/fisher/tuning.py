"""The tuned constants of the corrected forecast, each with its reason.

A change to any of them changes forecasts, so run the calibration again. Numbers that only bound
the time or memory of a step stay with that step.
"""

# The verdict

# An error is known if its interval lies within this share of it.
TOLERANCE = 0.25
# The chance on each side of the 90% interval.
TAIL = 0.05
# Parameters are hardly told apart if freeing the others widens each error at least this much,
DEGENERATE = 1.25
# and a combination of them is measured if the ends of its interval are within this factor.
MEASURED = 3.0
# A narrow interval stands only if its error is still so measured with this many times the reach of
# the derivatives' noise, which a slope of pure noise passes about once in a thousand suites.
WARY = 2.0
# A derivative with less than this share of the noise needs no more realizations.
SOME_NOISE = 0.03

# The covariance

# With fewer boxes than this, their scatter says too little, and rows stand in for them.
FEWEST_BOXES = 10
# A sample of a skewed statistic mostly lacks the tail that holds much of its variance. Its squared
# skewness counts as far as it exceeds this many standard errors, and this many times over. That is
# what moments of a lognormal field, and of haloes in cells, need in one box.
SKEWNESS_STANDARD_ERRORS, UNSEEN_TAIL = 3.0, 2.0
# A point with one value in more than this share of the realizations is nowhere near Gaussian.
SATURATED = 0.8
# Points without coordinates are neighbours if they follow each other and correlate this well.
NEIGHBOURLY = 0.5
# The share of the variance of the tracers' density in a sub-box that is surely the matter's. The
# rest is shot noise, which must stay when the super-sample covariance is lowered.
DENSITY_FIDELITY = 0.8

# The choice of the vector

# The best of many candidates is often a lucky one, so they are judged this far into the tail, in
# units of the 90% interval's reach.
CAUTION = 1.5
# Picked points are the best of far more candidates, and are judged further in.
PICKED_CAUTION = 2.1
# Picked points, and statistics that are joined, may take this share of the covariance's freedom.
FULLEST = 2 / 3
# Information of less than this many times the noise in one number can't be seen by any candidate.
UNRESOLVED = 9.0
# The number of random splits of the seeds that measure the optimism. Each gives two halves.
SPLITS = 4
# Before a vector is chosen, curvature is looked for in as many numbers as the paper takes.
FIRST_VIEW_SIZE = 13

# The fit of the slopes

# The chance that noise passes for a higher order, in each test. It costs only precision.
FALSE_ALARM = 0.01
# Runs that no second seed repeats show their noise only as scatter round a fit, which must leave
# this many degrees of freedom,
FEWEST_SPARE_RUNS = 8
# and may follow no such run more closely than this.
HIGHEST_LEVERAGE = 0.9
# The logarithm is fitted where it halves a bend that is more than this share of the response.
BENT = 0.05
# Its correction is in doubt by this many times the share of the bend that it leaves. That is what
# a parabola needs, for which the plain difference is exact.
LOGARITHM_DOUBT = 6.0
# The chance of a false kink, in all points and cosmologies together.
FALSE_KINK = 0.01
# A kinked point is compared with this many points around it.
KINK_NEIGHBOURS = 9
# It leaves its straight line this many times as far as they leave theirs,
KINK_OUTLIER = 4.0
# and by this share of the response or more, so that the slopes on its two sides differ twofold.
KINK_SHARE = 1 / 3

# Hypercubes

# Runs make a hypercube if at least this many cosmologies
MANY_COSMOLOGIES = 20
# have fewer seeds than this, which is the least that a plan gives a step.
FEW_SEEDS = 10
# Three times as many as Quijote's Sobol set has.
MAX_COSMOLOGIES = 100_000
# The difference of two runs is less noisy than either if they correlate this well.
WORTH_MATCHING = 0.5
# The steps up a hypercube's orders change its slopes less and less, but ever more slowly so. For
# tanh, each ratio of two changes is nearly the root of the one before. It is kept between these.
FASTEST_STEPS, SLOWEST_STEPS = 1 / 3, 0.85
# The fit may follow this share of a hypercube's runs more closely than `HIGHEST_LEVERAGE`.
CORNERS = 0.05
# A hypercube disagrees with its fiducial boxes if, beyond all doubt of the fit, a point is off by
# this many standard deviations. If all its runs have one seed, that alone can nearly do so much.
DISAGREEMENT = 5.0
# The fiducial may lie outside of it by this share of its width, as a massless neutrino does.
OUTSIDE = 0.05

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
# A bias of this share takes about half of the tolerance.
MATERIAL_BIAS = 0.11
# A fit is blamed for a bias if it brings this share of it.
LARGE_PART = 0.4
# With a possible bias of this share, hardly any number of seeds brings the interval within 25%.
TOO_BIASED = 0.17
# So short a part of another parameter's unit slope absorbs nothing of a bias in one region.
NEGLIGIBLE = 0.1

# The checks

# An estimate is far from Gaussian if its skewness exceeds this,
SKEWED = 1.0
# or if the range of its central 68% is off by this share of a standard deviation,
MISSHAPEN = 0.2
# and if either also differs from a Gaussian sample's by this many standard errors.
SHAPE_STANDARD_ERRORS = 4.0
# A covariance is wrong if boxes scatter unlike it, by this much in the logarithm of an error.
MISFIT = 0.15
# A user's selection is said to lose much if it widens an error by this factor.
LOSSY = 1.25
# Jitter is blamed if smoothing the slopes widens an error by this factor,
JITTER_LOSS = 1.5
# or by this one,
LESSER_JITTER_LOSS = 1.15
# if the second differences are rough as well, by this share of the slope.
ROUGH_BEND = 0.5
# Points without coordinates are in a meaningful order if smoothing costs no more than this factor
# with the other parameters fixed.
ORDERED = 1.3
# The rows of two offsets are seed-matched if they correlate this well,
MATCHED = 0.6
# and are not if they correlate less than this.
UNMATCHED = 0.25
# Rows with different seeds are of one box if, at some lag, they correlate this well,
CORRELATED = 0.3
# by this many standard errors, since many lags are tried,
LAG_STANDARD_ERRORS = 6.0
# or if this share of them has a near twin.
MANY_TWINS = 0.4
