#!/usr/bin/env bash
#SBATCH --job-name=tessera
#SBATCH --time=1:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --gpus-per-node=4
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=4
#
# restore.sbatch with one rank for each GPU. SLURM runs a copy of this file, so it needs telling
# where the other is:
#
#   TESSERA_CLUSTER=/path/to/cluster sbatch --nodes=2 restore-gpu.sbatch field.fits -o restored.fits
exec bash "${TESSERA_CLUSTER:-$SLURM_SUBMIT_DIR/cluster}/restore.sbatch" "$@" --device cuda
