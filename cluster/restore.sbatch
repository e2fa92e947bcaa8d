#!/usr/bin/env bash
#SBATCH --job-name=tessera
#SBATCH --time=4:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
#
# Restores an image, and requeues itself until that is done. The arguments are tessera restore's:
#
#   sbatch --nodes=4 --ntasks-per-node=64 restore.sbatch field.fits --psf psf.fits -o restored.fits
#
# tessera and mpirun must be on PATH, as they are under `./run exec sbatch ...`.
set -u

most_requeues=${TESSERA_MOST_REQUEUES:-20}
restarts=${SLURM_RESTART_COUNT:-0}
read -ra launcher <<<"${TESSERA_LAUNCHER:-mpirun}"

# Only the first launch may discard a checkpoint.
arguments=()
for argument in "$@"; do
  [[ $argument == --restart && $restarts -gt 0 ]] || arguments+=("$argument")
done

"${launcher[@]}" tessera restore "${arguments[@]}" &
job=$!
trap 'interrupted=1; kill -USR1 "$job"' USR1
interrupted=1
while ((interrupted)); do
  interrupted=0
  wait "$job"
  status=$?
done

if ((status == 75 && restarts < most_requeues)); then
  scontrol requeue "$SLURM_JOB_ID"
elif ((status == 75)); then
  echo "Not finished after $restarts requeues; submit the same command to go on" >&2
fi
exit "$status"
