# A SLURM cluster: snakemake --profile profiles/slurm
executor: slurm

default-resources:
  # Set these three for your site. Without the first two, jobs go to your default partition and account.
  # slurm_partition: "compute"
  # slurm_account: "my-project"
  launcher: "srun -K --mpi=pmi2" # for MPICH; Open MPI takes --mpi=pmix

jobs: 200 # in the queue at once
local-cores: 2 # for the trivial rules, on the node that runs Snakemake
retries: 2 # each with twice the memory and time
keep-going: true
latency-wait: 60
slurm-status-command: squeue # works without an accounting database
