"""From a config to jobs: what the rules ask of the library while Snakemake builds its graph."""
