# The demo: the paper's method on a small suite from the built-in simulator, and then the loop.
name: demo

box_size: 150 # Mpc/h
particles: 48 # per side, so coarse that only clusters are found
fiducial: { Om: 0.3138, s8: 0.811, ns: 0.9649, h: 0.6736, Ob: 0.0493 }

# Both of the paper's set-ups: seven offsets as in Sinhagad, and three as in Sahyadri. The steps are
# 5%. Cluster counts confuse Om with s8, so the loop must step along their degeneracy.
parameters:
  Om:
    step: 0.01569
    offsets: [-2, -1, -0.5, 0.5, 1, 2]
    allowed: [0.24, 0.39]
    label: '\Omega_{\rm m}'
  ns:
    step: 0.048245
    offsets: [-1, 1]
    label: 'n_{\rm s}'
  s8:
    step: 0.04
    offsets: [-1, 1]
    allowed: [0.62, 1.0] # any lower, and a box would have too few haloes for the VVF's density
    label: '\sigma_8'
seeds: { fiducial: 61, variations: 10 }

catalogs:
  simulate: {}

tracers:
  # Without a density, all haloes are kept.
  heaviest: { density: 2.2e-5, min_particles: 12 }
  haloes: { min_particles: 12 }

subboxes: 2
statistics:
  vvf: { tracers: [heaviest] }
  hmf: { tracers: [haloes] }

forecasts:
  vvf: { statistics: [vvf], parameters: [Om, ns], min_separation: 2 }
  joint: { statistics: [vvf, hmf], parameters: [Om, s8] }
  hmf: { statistics: [hmf], parameters: [Om, s8] }

figures:
  demo: { forecasts: { hmf: mass function, joint: mass function + VVF } }

# The VVF of so few tracers would need far more boxes than a demo can run.
plan: { forecasts: [hmf] }

jobs:
  ranks: 2 # more than such small boxes need, to show MPI at work
