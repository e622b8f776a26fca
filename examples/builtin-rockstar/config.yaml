# Rockstar on particles from the built-in simulator: a chain of two steps that runs on a laptop.
# rockstar-galaxies, which conda-forge has, must be on your PATH. The suite is too small to converge.
name: builtin-rockstar

box_size: 60 # Mpc/h
particles: 48 # per side
fiducial: { Om: 0.3138, ns: 0.9649, h: 0.6736, s8: 0.82, Ob: 0.0493 }
parameters:
  s8: { step: 0.1, label: '\sigma_8' }
seeds: { fiducial: 3, variations: 2 }

catalogs:
  command:
    steps:
      - name: particles
        run: >
          {{ python }} {{ project }}/examples/builtin-rockstar/particles.py
          run.json {{ power }} {{ output }}
        templates: { run.json: examples/builtin-rockstar/run.json }
        depends_on: [examples/builtin-rockstar/particles.py]
        output: particles.txt
      - name: rockstar
        run: bash {{ project }}/examples/rockstar.sh rockstar-galaxies
        templates: { rockstar.cfg: examples/builtin-rockstar/rockstar.cfg }
        depends_on: [examples/rockstar.sh]
        output: out_0.list

tracers:
  # Rockstar's own list marks no hosts, and these haloes are too coarse for the relaxation cut.
  haloes: { rank_by: mvir, mass: mvir, min_particles: 20, hosts_only: false, relaxed: null }

subboxes: 2
statistics: [hmf]
