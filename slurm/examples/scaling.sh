#!/bin/bash
# Written by `dist slurm`.
#SBATCH --job-name=scaling
#SBATCH --chdir=/home/me/runs/scaling
#SBATCH --time=0-00:20:00
#SBATCH --output=slurm-%j.out
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
set -e

# Without an argument, this script only submits itself: one array for each size of run.
if (($# == 0)); then
  for name in "${!SLURM_@}" "${!SRUN_@}" "${!PMI@}"; do
    case $name in SLURM_CONF | SLURM_CONF_SERVER | SLURM_CLUSTERS | SLURM_JWT | PMIX_MCA_*) ;; *) unset "$name" ;; esac
  done
  submit() {
    job=$(sbatch --parsable "$@")
    job=${job##*$'\n'} id=${job%%;*}
    touch /home/me/runs/scaling/.job-"$job"
    echo "submitted array $id"
  }
  submit --array=0-2 --nodes=1 --ntasks=1 --ntasks-per-node=1 --exclusive --output=slurm-%A_%a.out "$0" 0
  submit --array=3-5 --nodes=1 --ntasks=4 --ntasks-per-node=4 --exclusive --output=slurm-%A_%a.out "$0" 0
  submit --array=6-8 --nodes=1 --ntasks=16 --ntasks-per-node=16 --exclusive --output=slurm-%A_%a.out "$0" 0
  submit --array=9-11 --nodes=2 --ntasks=64 --ntasks-per-node=32 --exclusive --output=slurm-%A_%a.out "$0" 0
  exit
fi

# The ranks get this environment, also under --export=NONE, and SLURM's commands mean this cluster.
export SLURM_EXPORT_ENV=ALL
unset SRUN_EXPORT_ENV SLURM_CLUSTERS

# The whole experiment is here, so later edits to its file do not reach this job.
run=(
  dist vi-solve --resume
  --out /home/me/runs/scaling
  --point "$SLURM_ARRAY_TASK_ID"
  --set 'name="scaling"'
  --set 'model.generator="garnet"'
  --set model.states=2000000
  --set model.discount=0.99
  --set sweep.repeats=3
  --set 'sweep.run.ranks=[1, 4, 16, 64]'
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
  job=$(scontrol show job "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID")
  [[ $status == 75 || $job == *PreemptTime=[0-9]* ]] && [[ $job != *JobState=C[AO]* ]] && again=1
fi
if ((again && ${SLURM_RESTART_COUNT:-0} < 10)); then
  scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
fi
exit "$status"
