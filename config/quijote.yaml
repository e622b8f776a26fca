# The standard variations of the Quijote suite (arXiv:1909.05273), from its friends-of-friends
# catalogues. Point `path` at your copy, and lower `seeds` to what you have.
name: quijote

box_size: 1000 # Mpc/h
particles: 512 # per side
redshift: 0 # of groups_004; groups_003 to groups_000 are at z = 0.5, 1, 2 and 3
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
  path: "Halos/FoF/{cosmology}/{seed}/groups_004"
  # Quijote's w_p is the lower value, w = -1.05, and its w_m is w = -0.95.
  names: { Ob_m: Ob2_m, Ob_p: Ob2_p, Mnu_p2: Mnu_pp, Mnu_p4: Mnu_ppp, w_m: w_p, w_p: w_m }

tracers:
  # The heaviest 265,000 of about 400,000 groups. They have no Vpeak and no T/|U|.
  groups: { density: 8.0e-5, rank_by: mfof, mass: mfof, min_particles: 20, relaxed: null }

subboxes: 1 # there are boxes enough
statistics: [vvf, hmf]
engine: clip

forecasts:
  vvf: { statistics: [vvf] }
  hmf: { statistics: [hmf] }
  joint: { statistics: [vvf, hmf] }
