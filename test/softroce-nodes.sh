#!/bin/bash
# Usage: softroce-nodes.sh
#
# Run it in the guest of `vm.sh softroce`. It makes two nodes that `ssh n1` and `ssh n2` reach, at the ends of one
# cable. Each has its own name, home and sshd, and finds only its own adapter: rxe1 or rxe2.
# They share the guest's network namespace, the only one in which this kernel's Soft-RoCE works.
set -euo pipefail
[ "$(cat /proc/sys/kernel/hostname)" = softroce ] || { echo "softroce-nodes: run this under vm.sh softroce" >&2; exit 2; }

mkdir -p /root/.ssh /run/sshd /nodes/n{1,2}
ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
ssh-keygen -q -t ed25519 -N '' -f /nodes/key
cp /root/.ssh/id_ed25519.pub /nodes/authorized_keys
echo "n1,n2 $(cat /nodes/key.pub)" >/root/.ssh/known_hosts
# The default key exchange takes seconds under emulation.
echo 'KexAlgorithms curve25519-sha256' >/root/.ssh/config
printf '198.51.100.%s n%s\n' 1 1 2 2 >>/etc/hosts

for n in 1 2; do
	cat >"/nodes/n$n.conf" <<-END
		ListenAddress 198.51.100.$n
		HostKey /nodes/key
		PidFile none
		AuthorizedKeysFile /nodes/authorized_keys
	END
	unshare --mount --uts bash -es <<-END
		busybox hostname n$n
		mount --bind /nodes/n$n /root
		adapter=\$(readlink /sys/class/infiniband/rxe$n)
		mount -t tmpfs adapters /sys/class/infiniband
		ln -s "\$adapter" /sys/class/infiniband/
		/usr/sbin/sshd -f /nodes/n$n.conf -E /nodes/n$n.log
	END
done
