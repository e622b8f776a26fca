# For `snakemake --sdm conda`: what the jobs import. The library itself comes from the workflow.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - placeholder
