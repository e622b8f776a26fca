# What the bispectrum adds to the power spectrum, on small boxes of the built-in simulator.
# These 440 are a pilot, which the loop takes to about 1,000.
# docs/forecast-paper.md has the results, and config/quijote.yaml does the same for Quijote.
name: bispectrum

box_size: 100 # Mpc/h
particles: 48 # per side
fiducial: { Om: 0.31, s8: 0.81, h: 0.68 }
parameters: # with long steps, since so few haloes make noisy derivatives
  Om: { step: 0.06 }
  s8: { step: 0.15 }
seeds: { fiducial: 200, variations: 60 }
catalogs: { simulate: {} }

tracers:
  haloes: { min_mass: 1.0e13, redshift_space: xyz }

subboxes: 1
statistics:
  pk: { k_max: 0.8, bins: 6 } # h/Mpc
  bk: { k_max: 0.8, bins: 6 } # 49 triangles, for each of two multipoles

forecasts:
  pk: &shared
    statistics: [pk]
    priors: { Om: 0.1, s8: 0.15 } # without them, these boxes are too few to converge
    scan: pk
  joint:
    <<: *shared
    statistics: [pk, bk]
    scan: { statistics: [pk, bk] } # one k_max for both

figures:
  central:
    forecasts: { pk: '$P_\ell(k)$', joint: '$P_\ell(k) + B_\ell(k)$' }
