# A stablefisher config. As it stands it simulates a tiny suite, to show that everything works.
# `stablefisher run -n` checks it and lists the jobs; `stablefisher run` runs them.
name: starter # results go to results/<name>

box_size: 75 # Mpc/h
particles: 48 # per side
redshift: 0
fiducial: { Om: 0.3138, ns: 0.9649, h: 0.6736, As: 2.0989e-9, Ob: 0.0493 }

# The varied parameters. The step is in the parameter's own units, and offsets are in steps.
parameters:
  Om: { step: 0.03, offsets: [-1, 1], label: '\Omega_{\rm m}' }
# `stablefisher plan` writes a table of the runs that would make the errors converge. Add it here:
# runs: [next-runs.csv]

# Fiducial boxes have seeds 1 to 12, and the first 5 also have every variation.
seeds: { fiducial: 12, variations: 5 }

catalogs:
  simulate: {}
  # For your own catalogues, replace that line by a pattern or by a table of cosmology, seed, path.
  # The cosmologies are fiducial, Om_m and Om_p, unless you name them.
  # path: "halos/{cosmology}/r{seed}/hlist_1.00000.list"
  # names: { fiducial: default }
  # sheet: simulations.csv
  # With `command`, the workflow runs your own N-body code and halo finder for each box.

# Samples of fixed number density, in Mpc⁻³. `stablefisher inspect FILE` shows how high it may be.
tracers:
  haloes:
    density: 2.0e-4
    # The simulator's are its heaviest. Your own catalogues get the paper's cuts by default:
    # relaxed hosts of 40 particles or more, by Vpeak.

subboxes: 2 # per side; errors are for the volume of one sub-box
statistics: [vvf, hmf] # also 2pcf and knn
engine: freud # clip gives the same volumes faster

# Without this block there is one forecast for each statistic.
# forecasts:
#   joint: { statistics: [vvf, hmf], survey_volume: 1.0e+9 }
