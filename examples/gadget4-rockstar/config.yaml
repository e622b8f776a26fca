# The pipeline of arXiv:2506.16408: Gadget-4, then Rockstar. See docs/own-simulations.md.
# Gadget4, rockstar-galaxies and find_parents must be on your PATH.
name: gadget4-rockstar

box_size: 200 # Mpc/h
particles: 256 # per side
fiducial: { Om: 0.3138, ns: 0.9649, h: 0.6736, As: 2.0989e-9, Ob: 0.0493, Ok: 0.0 }
parameters:
  Om: { step: 0.01569, label: '\Omega_{\rm m}' }
  ns: { step: 0.048245, label: 'n_{\rm s}' }
seeds: { fiducial: 101, variations: 10 }

catalogs:
  command:
    steps:
      - name: gadget4
        run: "{{ mpi }} Gadget4 gadget4.param"
        templates:
          gadget4.param: examples/gadget4-rockstar/gadget4.param
          spectrum.txt: examples/gadget4-rockstar/spectrum.txt
        output: snapshot_000
        ranks: 32
        # Gadget-4 stops if a node has only one rank. With `nodes`, each gets an equal share.
        resources: { nodes: 2, mem_mb_per_cpu: 2000, runtime: 12h }
      - name: rockstar
        run: |
          bash {{ project }}/examples/rockstar.sh rockstar-galaxies
          find_parents out_0.list {{ box_size }} > haloes.list
          rm out_0.list halos_0.*
        templates:
          rockstar.cfg: examples/gadget4-rockstar/rockstar.cfg
        depends_on: [examples/rockstar.sh]
        output: haloes.list
        threads: 8
        resources: { mem_mb: 8000, runtime: 1h }

tracers:
  # Relaxed hosts of 40 particles or more. One snapshot gives no Vpeak, so Vmax ranks them.
  haloes: { density: 2.0e-4, rank_by: vmax }

subboxes: 2
statistics: [vvf, hmf]
