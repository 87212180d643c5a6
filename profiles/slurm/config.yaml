# Your site: the account and the two partitions are set here and nowhere else.
default-resources:
  # slurm_account: my-account    # unset: your default account
  # slurm_partition: cpu         # unset: the cluster's default partition
  gpu_partition: gpu             # for the jobs that ask for a GPU; `none` if the cluster has none
  disk_mb: 0

executor: slurm
jobs: 100
local-cores: 2
retries: 2                       # memory and runtime double each time
keep-going: true
latency-wait: 60
show-failed-logs: true
rerun-incomplete: true
group-components:
  import: 4
