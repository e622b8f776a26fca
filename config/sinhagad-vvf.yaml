# The quietest VVF that the paper's boxes allow, for `stablefisher run --until-converged`. Its
# tracers are ranked with scatter, as abundance matching has.
name: sinhagad-vvf

box_size: 200 # Mpc/h
particles: 128 # per side; Sinhagad has 256
fiducial: { Om: 0.3138, ns: 0.9649, h: 0.6736, As: 2.0989e-9, Ob: 0.0493, Ok: 0.0 }
parameters:
  Om: { step: 0.01569, label: '\Omega_{\rm m}' }
  ns: { step: 0.048245, label: 'n_{\rm s}' }
seeds: { fiducial: 10, variations: 4 }

catalogs:
  # The sample's threshold is near 20 particles, and scatter brings in a few far lighter groups.
  simulate: { min_particles: 5 }

tracers:
  haloes:
    density: 2.0e-4
    scatter: 0.15 # dex

subboxes: 2
statistics: [vvf]
repeats: 8 # more would take much longer than these quick boxes
engine: clip
