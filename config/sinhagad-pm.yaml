# The paper's 221-box design for Ωm and ns, on the built-in simulator.
name: sinhagad-pm

box_size: 200 # Mpc/h
particles: 128 # per side; Sinhagad has 256
fiducial: { Om: 0.3138, ns: 0.9649, h: 0.6736, As: 2.0989e-9, Ob: 0.0493, Ok: 0.0 }
parameters:
  Om: { step: 0.01569, offsets: [-2, -1, -0.5, 0.5, 1, 2], label: '\Omega_{\rm m}' }
  ns: { step: 0.048245, offsets: [-2, -1, -0.5, 0.5, 1, 2], label: 'n_{\rm s}' }
seeds: { fiducial: 101, variations: 10 }

catalogs:
  simulate: {}

tracers:
  # The paper's density. Its lightest haloes have about 20 of these heavier particles, not 40.
  haloes: { density: 2.0e-4, min_particles: 15 }

subboxes: 2
statistics: [vvf, hmf]
engine: clip

forecasts:
  vvf: { statistics: [vvf], n_points: 13, min_separation: 2 }
  vvf-paper-cut: { statistics: [vvf], n_points: 13, min_separation: 2, z_max: 1.3 }
  hmf: { statistics: [hmf] }
  joint: { statistics: [vvf, hmf] }
