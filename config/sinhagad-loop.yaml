# What the paper's VVF and mass function measure on the built-in simulator: a pilot at the paper's
# steps, for `stablefisher run --until-converged`.
name: sinhagad-loop

box_size: 200 # Mpc/h
particles: 128 # per side; Sinhagad has 256
fiducial: { Om: 0.3138, ns: 0.9649, h: 0.6736, As: 2.0989e-9, Ob: 0.0493, Ok: 0.0 }
parameters:
  Om: { step: 0.01569, label: '\Omega_{\rm m}' }
  ns: { step: 0.048245, label: 'n_{\rm s}' }
seeds: { fiducial: 26, variations: 5 }

catalogs:
  simulate: {}

tracers:
  # The paper's density. Its lightest haloes have about 20 particles, and fewer after a long step.
  haloes: { density: 2.0e-4, min_particles: 12 }

subboxes: 2
statistics: [vvf, hmf]
engine: clip

forecasts:
  vvf: { statistics: [vvf] }
  hmf: { statistics: [hmf] }
  joint: { statistics: [vvf, hmf] }
