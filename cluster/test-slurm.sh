#!/usr/bin/env bash
# Starts a private one-node SLURM, and checks that a job which outlasts its limit is requeued at
# least twice and ends with the same bits as an unbroken one. It takes several minutes, and needs
# root and Debian's slurm-wlm and munge:
#
#   ./run exec cluster/test-slurm.sh
set -euo pipefail

scripts=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"
chmod 755 .
host=$(hostname -s)
daemons=()
trap 'scancel --me; sleep 1; kill "${daemons[@]}"' EXIT

cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$PWD/munge.socket,cred_expire=10
StateSaveLocation=$PWD
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
SchedulerParameters=sched_interval=2
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=$host Default=YES
END
export SLURM_CONF=$PWD/slurm.conf
mungekey --create --keyfile munge.key
munged --foreground --force --key-file munge.key --socket "$PWD/munge.socket" \
  --pid-file munge.pid --seed-file munge.seed &>munged.log &
daemons+=($!)
sleep 1
slurmctld -D &>slurmctld.log &
daemons+=($!)
slurmd -D &>slurmd.log &
daemons+=($!)
until [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]; do
  ((SECONDS < 60)) || { tail ./*.log; exit 1; }
  sleep 1
done

tessera simulate --size 600x600 --psf gaussian:1.5 --noise 0.02 -o in.h5
options=(in.h5 --psf gaussian:1.5 --no-calibration --draws "${TESSERA_DRAWS:-24}")
mpirun -n 2 tessera restore "${options[@]}" -o whole.h5
# SLURM looks at its limits every 30 seconds, so each launch gets up to that long.
job=$(sbatch --parsable --ntasks=2 --time=1 --signal=B:USR1@55 "$scripts/restore.sbatch" "${options[@]}" -o queued.h5 --restart)
while [[ -n $(squeue --noheader --job "$job") ]]; do sleep 2; done

requeues=$(grep -c '"event":"stopped"' queued.h5.log)
for image in mean std lower upper; do h5diff whole.h5 queued.h5 "$image"; done
echo "The same bits after $requeues requeues"
((requeues >= 2))
