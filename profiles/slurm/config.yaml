# Partition, account and GPU type are settings of the study: see hardware.slurm in config/README.md.
executor: slurm
jobs: 64
local-cores: 4
# squeue works with and without accounting; sacct waits for ever without.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10
slurm-requeue: true
latency-wait: 60
