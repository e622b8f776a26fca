# The demo: the paper's method on a small suite from the built-in simulator.
name: demo

box_size: 100 # Mpc/h
particles: 64 # per side
fiducial: { Om: 0.3138, ns: 0.9649, h: 0.6736, As: 2.0989e-9, Ob: 0.0493, Ok: 0.0 }

# Both of the paper's set-ups: seven offsets as in Sinhagad, and three as in Sahyadri.
# The steps are twice the paper's, because boxes this small give noisy derivatives.
parameters:
  Om: { step: 0.03138, offsets: [-2, -1, -0.5, 0.5, 1, 2], label: '\Omega_{\rm m}' }
  As: { step: 4.1978e-10, offsets: [-1, 1], label: 'A_{\rm s}' }
seeds: { fiducial: 31, variations: 10 }

catalogs:
  simulate: {}

tracers:
  # Friends-of-friends haloes have no Vpeak and no T/|U|.
  haloes: { density: 2.0e-4, rank_by: mfof, mass: mfof, min_particles: 16, relaxed: null }

subboxes: 2
statistics: [vvf, hmf]

forecasts:
  vvf: { statistics: [vvf], min_separation: 2 }
  hmf: { statistics: [hmf] }
  joint: { statistics: [vvf, hmf] }

jobs:
  ranks: 2 # more than such small boxes need, to show MPI at work
