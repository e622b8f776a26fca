# The Sinhagad suite of arXiv:2506.16408 (Tables 1 and 2). Point `path` at your copy.
name: sinhagad

box_size: 200 # Mpc/h
particles: 256 # per side
fiducial: { Om: 0.3138, ns: 0.9649, h: 0.6736, As: 2.0989e-9, Ob: 0.0493, Ok: 0.0 }
parameters:
  Om: { step: 0.01569, offsets: [-2, -1, -0.5, 0.5, 1, 2], label: '\Omega_{\rm m}' }
  ns: { step: 0.048245, offsets: [-2, -1, -0.5, 0.5, 1, 2], label: 'n_{\rm s}' }
  h: { step: 0.03368, offsets: [-2, -1, 1, 2], seeds: 1 }
  As: { step: 2.0989e-10, offsets: [-2, -1, 1, 2], seeds: 1, label: 'A_{\rm s}' }
  Ob: { step: 0.00493, offsets: [-2, -1, 1, 2], seeds: 1, label: '\Omega_{\rm b}' }
  Ok: { step: 0.05, offsets: [-2, -1, 1, 2], seeds: 1, label: '\Omega_{\rm k}' }
seeds: { fiducial: 101, variations: 10 }

catalogs:
  # The cosmologies are fiducial, Om_m2, Om_m, Om_m0.5, Om_p0.5, ... Give yours under `names`.
  path: "halos/sinhagad/{cosmology}/r{seed}/out_200.trees"

tracers:
  # Relaxed hosts of 40 particles or more, by Vpeak: the defaults.
  haloes: { density: 2.0e-4 }

subboxes: 2
statistics: [vvf]

forecasts:
  # The paper draws its X–Y lines by eye and gives no numbers, so they are found automatically.
  vvf: { statistics: [vvf], parameters: [Om, ns], z_max: 1.3, min_separation: 2, n_points: 13 }
