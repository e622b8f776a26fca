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
  path: "halos/sinhagad/{cosmology}/r{seed}/out_200.trees"
  # The authors' folders. They have not published those of the half steps: add your names for
  # Om_m0.5, Om_p0.5, ns_m0.5 and ns_p0.5 here, or take -0.5 and 0.5 out of the offsets above.
  names:
    fiducial: default256
    Om_m2: var_Om_mm256
    Om_m: var_Om_m256
    Om_p: var_Om_p256
    Om_p2: var_Om_pp256
    ns_m2: var_ns_mm256
    ns_m: var_ns_m256
    ns_p: var_ns_p256
    ns_p2: var_ns_pp256
    h_m2: var_h_mm256
    h_m: var_h_m256
    h_p: var_h_p256
    h_p2: var_h_pp256
    As_m2: var_As_mm256
    As_m: var_As_m256
    As_p: var_As_p256
    As_p2: var_As_pp256
    Ob_m2: var_Ob_mm256
    Ob_m: var_Ob_m256
    Ob_p: var_Ob_p256
    Ob_p2: var_Ob_pp256
    Ok_m2: var_Ok_mm256
    Ok_m: var_Ok_m256
    Ok_p: var_Ok_p256
    Ok_p2: var_Ok_pp256

tracers:
  # Relaxed hosts of 40 particles or more, by Vpeak: the defaults.
  haloes: { density: 2.0e-4 }

subboxes: 2
statistics: [vvf]

forecasts:
  # The paper draws its X–Y lines by eye and gives no numbers, so they are found automatically.
  vvf: { statistics: [vvf], parameters: [Om, ns], z_max: 1.3, min_separation: 2, n_points: 13 }
