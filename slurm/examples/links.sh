#!/bin/bash
# Written by `dist slurm`.
#SBATCH --job-name=links
#SBATCH --chdir=/home/me/runs/links
#SBATCH --time=0-00:10:00
#SBATCH --nodes=4
#SBATCH --ntasks=4
#SBATCH --ntasks-per-node=1
#SBATCH --output=slurm-%j.out
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@150
#SBATCH --requeue
set -e

# The ranks get this environment, also under --export=NONE, and SLURM's commands mean this cluster.
export SLURM_EXPORT_ENV=ALL
unset SRUN_EXPORT_ENV SLURM_CLUSTERS

# The whole experiment is here, so later edits to its file do not reach this job.
run=(
  dist exchange --resume
  --out /home/me/runs/links
  --set 'name="links"'
  --set run.ranks=4
  --set 'exchange.pattern="all-pairs"'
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
