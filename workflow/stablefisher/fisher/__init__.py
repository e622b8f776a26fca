"""From arrays to a forecast. Nothing here knows of haloes, files or Snakemake."""
