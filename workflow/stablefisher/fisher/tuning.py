"""The tuned constants of the inputs, the checks and the verdict, each with its reason.

A change to any of them changes forecasts, so run the calibration again.
"""

# The verdict

# Parameters are hardly told apart if freeing the others widens each error at least this much.
DEGENERATE = 1.25
# A derivative with less than this share of the noise needs no more realizations.
SOME_NOISE = 0.03
# A bias of this share takes about half of the tolerance.
MATERIAL_BIAS = 0.11
# A fit is blamed for a bias if it brings this share of it.
LARGE_PART = 0.4
# With a possible bias of this share, hardly any number of seeds brings the interval within 25%.
TOO_BIASED = 0.17

# The points and their covariance

# A point with one value in more than this share of the realizations is nowhere near Gaussian.
SATURATED = 0.8
# Points without coordinates are neighbours if they follow each other and correlate this well.
NEIGHBOURLY = 0.5
# Picked points, and statistics that are joined, may take this share of the covariance's freedom.
FULLEST = 2 / 3
# The paper takes at most so many points. Curvature is looked for in as many numbers.
PAPER_POINTS = 13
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
# tanh, each ratio of two changes is nearly the root of the one before. It is at most this.
SLOWEST_STEPS = 0.85
# The fit may follow this share of a hypercube's runs more closely than `HIGHEST_LEVERAGE`.
CORNERS = 0.05
# A hypercube disagrees with its fiducial boxes if, beyond all doubt of the fit, a point is off by
# this many standard deviations. If all its runs have one seed, that alone can nearly do so much.
DISAGREEMENT = 5.0
# The fiducial may lie outside of it by this share of its width, as a massless neutrino does.
OUTSIDE = 0.05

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
# Jitter is blamed if smoothing the slopes widens an error by this factor.
JITTER_LOSS = 1.5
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
