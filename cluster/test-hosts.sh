#!/usr/bin/env bash
# Runs one job over three hosts, which are network namespaces on this machine, and checks its bits
# against one rank's. It needs root and iproute2:
#
#   ./run exec cluster/test-hosts.sh
set -euo pipefail

cd "$(mktemp -d)"
name=tessera$$
hosts=(1 2 3)
trap 'for host in 0 "${hosts[@]}"; do ip netns delete "$name-$host"; done' EXIT

ip netns add "$name-0"
ip -n "$name-0" link add bridge0 up type bridge
for host in "${hosts[@]}"; do
  ip netns add "$name-$host"
  ip -n "$name-0" link add "port$host" up master bridge0 type veth peer name eth0 netns "$name-$host"
  ip -n "$name-$host" address add "10.77.0.$host/24" dev eth0
  ip -n "$name-$host" link set eth0 up
  ip -n "$name-$host" link set lo up
done

# Stands in for ssh. Each host also gets a name and a folder for temporary files of its own.
cat >enter <<END
#!/usr/bin/env bash
while [[ \$1 == -* ]]; do shift; done
host=\${1##*.}
shift
mkdir -p "$PWD/tmp\$host"
TMPDIR=$PWD/tmp\$host exec ip netns exec "$name-\$host" unshare --uts sh -c "hostname host\$host; \$*"
END
chmod +x enter

tessera simulate --size 300x200 --psf gaussian:1.5 --noise 0.02 -o in.h5
options="in.h5 --psf gaussian:1.5 --draws 2 --sweeps 4 --tile 64"
./enter 10.77.0.1 "tessera restore $options -o alone.h5"
./enter 10.77.0.1 "mpirun --prtemca plm_ssh_agent $PWD/enter --mca pml ob1 --mca btl self,sm,tcp \
  --bind-to none --host 10.77.0.1:2,10.77.0.2:2,10.77.0.3:2 tessera restore $options -o spread.h5"
for image in mean std lower upper; do h5diff alone.h5 spread.h5 "$image"; done
echo "The same bits on six ranks over three hosts"
