#!/bin/bash -l
# Written by `dist slurm`.
#SBATCH --job-name=single
#SBATCH --chdir=/home/me/runs/single
#SBATCH --partition=compute
#SBATCH --account=my-project
#SBATCH --time=0-02:00:00
#SBATCH --mem=32768M
#SBATCH --nodes=2
#SBATCH --ntasks=64
#SBATCH --ntasks-per-node=32
#SBATCH --output=slurm-%j.out
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
set -e

module load gcc
module load openmpi
# The ranks get this environment, also under --export=NONE, and SLURM's commands mean this cluster.
export SLURM_EXPORT_ENV=ALL
unset SRUN_EXPORT_ENV SLURM_CLUSTERS

# The whole experiment is here, so later edits to its file do not reach this job.
run=(
  dist vi-solve --resume
  --out /home/me/runs/single
  --set 'name="single"'
  --set 'model.generator="maze"'
  --set model.states=50000000
  --set model.discount=0.999
)

# SIGUSR1 warns of the time limit. On it, dist saves a checkpoint and exits with 75.
set +e
srun --mpi=pmix --kill-on-bad-exit=1 "${run[@]}" &
launcher=$!
trap 'warned=1; kill -USR1 "$launcher"' USR1
trap 'ended=1; kill -USR1 "$launcher"' TERM
while kill -0 "$launcher" 2>/dev/null; do wait "$launcher"; done
wait "$launcher"
status=$?
# Preemption signals only the tasks, while scancel signals this script too.
again=$((status > 3 && ${warned:-0}))
if (((status == 1 || status > 3) && !again && !${ended:-0})); then
  job=$(scontrol show job "$SLURM_JOB_ID")
  [[ $status == 75 || $job == *PreemptTime=[0-9]* ]] && [[ $job != *JobState=C[AO]* ]] && again=1
fi
if ((again && ${SLURM_RESTART_COUNT:-0} < 10)); then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
