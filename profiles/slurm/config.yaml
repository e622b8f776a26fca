# A SLURM cluster: snakemake --profile profiles/slurm
executor: slurm

default-resources:
  # Set these three for your site. Without the first two, jobs go to your default partition and account.
  # slurm_partition: "compute"
  # slurm_account: "my-project"
  launcher: "srun -K --mpi=pmi2" # for MPICH; Open MPI takes --mpi=pmix

# In the queue at once. A job that your site's MaxSubmitJobs refuses counts as failed, so stay below
# that limit. `sacctmgr show assoc user=$USER format=account,maxsubmit` and `show qos` tell it.
jobs: 40
local-cores: 2 # for the trivial rules, on the node that runs Snakemake
retries: 2 # each with twice the memory and time; your own steps have their own `retries`
keep-going: true
latency-wait: 60
slurm-status-command: squeue # works without an accounting database
