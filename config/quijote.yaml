# The standard variations of the Quijote suite (arXiv:1909.05273), from its friends-of-friends
# catalogues: the power spectrum multipoles against those with the bispectrum, and with the VVF as
# in docs/forecast-paper.md. Point `path` at your copy, and lower `seeds` to what you have.
name: quijote

box_size: 1000 # Mpc/h
particles: 512 # per side
redshift: 0 # a tracer sample may have its own
fiducial: { Om: 0.3175, Ob: 0.049, h: 0.6711, ns: 0.9624, s8: 0.834, Mnu: 0.0, w: -1.0 }
parameters:
  Om: { step: 0.01, label: '\Omega_{\rm m}' }
  Ob: { step: 0.002, label: '\Omega_{\rm b}' }
  h: { step: 0.02 }
  ns: { step: 0.02, label: 'n_{\rm s}' }
  s8: { step: 0.015, label: '\sigma_8' }
  # The runs of Mnu and w start from the Zel'dovich approximation, and so must their zero point.
  Mnu: { step: 0.1, offsets: [1, 2, 4], baseline: fiducial_ZA, label: 'M_\nu' }
  w: { step: 0.05, baseline: fiducial_ZA }
seeds: { fiducial: 0-14999, variations: 0-499 }

catalogs:
  path: "Halos/FoF/{cosmology}/{seed}/groups_{snapshot:03d}"
  snapshots: { 0: 4, 0.5: 3, 1: 2, 2: 1, 3: 0 } # by redshift
  # Quijote's w_p is the lower value, w = -1.05, and its w_m is w = -0.95.
  names: { Ob_m: Ob2_m, Ob_p: Ob2_p, Mnu_p2: Mnu_pp, Mnu_p4: Mnu_ppp, w_m: w_p, w_p: w_m }

tracers:
  # Friends-of-friends groups have no T/|U|. The threshold is about 49 particles.
  groups: { min_mass: 3.2e13, redshift_space: xyz, mass: mfof, min_particles: 20, relaxed: null }
nuisance:
  Mmin: { setting: min_mass, step: 1.0e12, label: 'M_{\rm min}' } # Msun/h

subboxes: 1 # there are boxes enough
statistics:
  pk: { k_max: 0.5, bins: 26 } # h/Mpc
  bk: { k_max: 0.5, bins: 26 } # 2,012 triangles, for each of two multipoles
  vvf: {}
  hmf: {}
engine: clip

forecasts:
  pk: &shared
    statistics: [pk]
    # Loose priors on the baryon density and the tilt. For a chain's, give `prior_file: X.covmat`.
    prior_covariance:
      names: [ombh2, ns]
      matrix: [[3.0e-7, 0], [0, 1.8e-3]]
    derived: { S8: "s8*(Om/0.3)**0.5" }
    scan: pk
  joint:
    <<: *shared
    statistics: [pk, vvf]
  bispectrum:
    <<: *shared
    statistics: [pk, bk]
    scan: { statistics: [pk, bk] } # one k_max for both
  vvf: { statistics: [vvf] }
  hmf: { statistics: [hmf] }

figures:
  central:
    forecasts: { pk: '$P_\ell(k)$', joint: '$P_\ell(k)$ + VVF' }
  bispectrum:
    forecasts: { pk: '$P_\ell(k)$', bispectrum: '$P_\ell(k) + B_\ell(k)$' }
