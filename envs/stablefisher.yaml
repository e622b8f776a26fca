# For `snakemake --sdm conda`, or for `conda env create` and then `pip install .`.
# The versions are those of requirements.txt. conda-forge has no Snakemake, hence pip.
name: stablefisher
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - astropy==8.0.3
      - camb==2.0.5
      - click==8.5.1
      - freud-analysis==3.4.0
      - h5py==3.16.0
      - jinja2==3.1.6
      - matplotlib==3.11.2
      - mpi4py==4.1.2
      - mpich==5.0.2
      - numba==0.68.1
      - numpy==2.4.6
      - psutil==7.2.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pygments==2.21.1
      - pyyaml==6.0.5
      - requests==2.34.2
      - scipy==1.17.1
      - snakemake==9.27.2
      - snakemake-executor-plugin-slurm==2.8.0
      - tenacity==9.2.1
      - tqdm==4.70.2
      - urllib3==2.8.1
