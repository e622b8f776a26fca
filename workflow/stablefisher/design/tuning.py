"""The tuned constants of the planner, each with its reason. benchmarks/planning.py tests them."""

# A plan aims at this share of the tolerance, since the intervals that come will scatter too.
AIM = 0.8
# A cosmology gets at least this many seeds, so that its noise and its bend can be judged.
FEWEST_SEEDS = 10
# Each step of the search adds this share of the boxes that are planned so far.
GROWTH = 0.08
# A round of the loop may always have this many boxes, however small the pilot is.
FIRST_ROUND = 40
# Student's 95th percentile for the twenty or so seeds that a plan gives each cosmology.
QUANTILE = 1.72
# A plan takes the middle one of these percentiles of the information that a pilot allows, and the
# others give its range. It is below the median, since near a degeneracy less is the likelier.
LEVELS = (0.1, 0.4, 0.9)
# Noise is judged in this many of each statistic's smoothest modes, or two for each parameter.
SMOOTH_MODES = 6
# Before any run shows how far the response is straight, a step may be this many times Δ,
TRUSTED_STEPS = 4.5
# and may change a parameter by this share of its value.
TRUSTED_SHARE = 0.25
# Steps are lengthened until the bend is this share of the response.
LONGEST_BEND = 0.05
# Two directions with this cosine between them are as good as one.
PARALLEL = 0.97
# A move is new only if it is this much longer than an old one in its direction.
LONGER = 1.4
# Steps of half the length raise a slope's variance by this factor, once a cubic is fitted too.
CUBIC_NOISE = 1.8
# Runs of one seed drift apart as the step grows: their noise's variance goes as this power of it,
# as it does in the P³M suite.
DRIFT = 0.5
# An order that a hypercube can't fit yet is planned for with this many cosmologies for each term,
RUNS_FOR_A_TERM = 4
# and is taken to raise the slopes' variance by this factor, as the fifth does over the third.
NEXT_ORDER_NOISE = 4.0
