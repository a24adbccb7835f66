#!/usr/bin/env bash
# sbatch experiments/slurm_job.sh --config=gaitgraph --workdir=/shared/run
# Each node's one task takes all its GPUs. Submitting it again resumes the run.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
# Two minutes before the time limit, the run saves a checkpoint and stops.
#SBATCH --signal=TERM@120
exec srun gaitjax train --distributed "$@"
