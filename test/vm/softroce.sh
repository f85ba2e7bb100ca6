# shellcheck shell=bash
# A machine for vm.sh, with dockerd and these Soft-RoCE devices, each rxeN on the interface roceN:
#   rxe0        192.0.2.1, with no cable
#   rxe1, rxe2  198.51.100.1 and .2, cabled to each other

setup() {
	ulimit -l unlimited
	modprobe -a overlay dummy veth crc32_generic rdma_rxe rdma_ucm
	# On a busy host, dockerd may give up waiting for its containerd.
	for _ in 1 2 3 4; do dockerd --bridge=none --iptables=false && break; done >/var/log/dockerd.log 2>&1 &
	dockerd=$!

	ip link add roce0 mtu 9000 type dummy
	ip link add roce1 mtu 9000 type veth peer name roce2 mtu 9000
	# Otherwise a packet that arrives from one of the host's own addresses is dropped.
	echo 1 >/proc/sys/net/ipv4/conf/all/accept_local
	addresses=(192.0.2.1 198.51.100.1 198.51.100.2)
	for n in 0 1 2; do
		ip addr add "${addresses[n]}/24" dev roce$n
		ip link set roce$n up
		rdma link add rxe$n type rxe netdev roce$n
	done
	until busybox test -S /run/docker.sock && docker version >/dev/null; do
		kill -0 $dockerd || { cat /var/log/dockerd.log; exit; }
		sleep 0.5
	done
}
