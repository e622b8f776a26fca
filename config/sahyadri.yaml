# The Sahyadri suite of arXiv:2506.16408 (Tables 1 and 2), as released with arXiv:2601.07924.
# Download the catalogues first: snakemake --configfile config/sahyadri.yaml -- fetch
name: sahyadri

box_size: 200 # Mpc/h
particles: 2048 # per side
fiducial: { Om: 0.3138, ns: 0.9649, h: 0.6736, As: 2.0989e-9, Ob: 0.0493, Ok: 0.0 }
parameters: # the release lacks Table 2's Ob and Ok
  Om: { step: 0.01569, label: '\Omega_{\rm m}' }
  h: { step: 0.03368 }
  ns: { step: 0.048245, label: 'n_{\rm s}' }
  As: { step: 2.0989e-10, label: 'A_{\rm s}' }
seeds: { fiducial: 1 }

catalogs:
  # If a _basic file has no Vpeak, the _extended file beside it is downloaded and read as well.
  path: "downloads/halos/sahyadri/{cosmology}/r{seed}/compressed/out_100_basic.fits.gz"
  url: "http://sahyadri.tifr.res.in/data/sahyadri_sims/halos/sahyadri/{cosmology}/r{seed}/compressed/out_100_basic.fits.gz"
  names:
    fiducial: default2048
    Om_m: var_Om_m2048
    Om_p: var_Om_p2048
    h_m: var_h_m2048
    h_p: var_h_p2048
    ns_m: var_ns_m2048
    ns_p: var_ns_p2048
    As_m: var_As_m2048
    As_p: var_As_p2048

tracers:
  # Relaxed hosts of 40 particles or more, by Vpeak: the defaults.
  dense: { density: 2.0e-2 }
  sparse: { density: 2.0e-3 }

subboxes: 3
statistics: [vvf, hmf]

forecasts:
  # The paper draws the VVF's X–Y lines by eye and gives no numbers, so they are found automatically.
  vvf-dense: { statistics: [dense/vvf], parameters: [Om, h], z_max: 2, n_points: 7 }
  vvf-sparse: { statistics: [sparse/vvf], parameters: [Om, h], z_max: 5, n_points: 7 }
  hmf-dense:
    { statistics: [dense/hmf], parameters: [Om, h], z_max: 1, n_points: 13, automatic_lines: false }
  hmf-sparse:
    { statistics: [sparse/hmf], parameters: [Om, h], z_max: 2, n_points: 7, automatic_lines: false }
