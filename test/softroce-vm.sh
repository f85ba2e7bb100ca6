#!/bin/bash
# Usage: softroce-vm.sh DIR COMMAND...
#
# Boots Debian's kernel under QEMU (software emulation, no network) with dockerd,
# and runs COMMAND as root in DIR, which the guest sees read-write at /mnt.
# Prints COMMAND's output and exits with its status: 124 on timeout, 125 if the
# guest itself failed. The guest is built once, and kept in the user's cache.
#
# Its Soft-RoCE devices, each rxeN on the interface roceN:
#   rxe0        192.0.2.1, with no cable
#   rxe1, rxe2  198.51.100.1 and .2, cabled to each other
#
# Needs an amd64 Debian host with current apt lists, root for the first run, and
#   apt-get install qemu-system-x86 mmdebstrap e2fsprogs cpio kmod
# Settings: SOFTROCE_TIMEOUT (seconds, 1800), SOFTROCE_CPUS (2), SOFTROCE_MEM (MiB, 2048).
set -Eeuo pipefail
PATH=$PATH:/usr/sbin:/sbin
die() { echo "softroce-vm: $*" >&2; exit 125; }
trap 'die "failed at line $LINENO"' ERR

[[ $# -ge 2 && -d $1 ]] || die "usage: softroce-vm.sh DIR COMMAND..."
dir=$(realpath "$1"); shift
for tool in qemu-system-x86_64 mmdebstrap mke2fs cpio depmod flock; do
	command -v $tool >/dev/null || die "$tool is not installed"
done
cache=${XDG_CACHE_HOME:-$HOME/.cache}/softroce-vm
packages=perftest,ibverbs-providers,ibverbs-utils,rdmacm-utils,iproute2,kmod,mount,docker.io,busybox-static,openssh-server
run=$(mktemp -d) qemu=
trap '[ -z "$qemu" ] || kill $qemu 2>/dev/null; rm -rf --one-file-system "$run"' EXIT

# Builds the kernel, initramfs and root disk in $1.
build() {
	local out=$1 root=$run/root initrd=$run/initrd suite kernel version module
	echo "softroce-vm: building the guest in $out" >&2
	# shellcheck source=/dev/null
	suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
	chmod 755 "$run"
	# shellcheck disable=SC2016 # apt fills these in
	apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' \
		'Identifier: Packages' 'Origin: Debian' | sort -u >"$run/sources.list"
	[ -s "$run/sources.list" ] || die "no Debian package lists: run apt-get update"
	apt-config dump Acquire::http Acquire::https >"$run/apt.conf"
	mmdebstrap --variant=essential --include=$packages --aptopt="$run/apt.conf" \
		--dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' \
		--dpkgopt='path-exclude=/usr/share/locale/*' \
		"$suite" "$root" "$run/sources.list" </dev/null >"$cache/build.log" 2>&1 ||
		{ tail -n 20 "$cache/build.log" >&2; die "mmdebstrap failed"; }

	# The kernel is unpacked, never installed.
	kernel=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')
	(cd "$run" && apt-get download "$kernel") >>"$cache/build.log" 2>&1
	dpkg -x "$run"/linux-image-*.deb "$run/kernel"
	version=${kernel#linux-image-}
	mv "$(find "$run/kernel" -maxdepth 3 -name modules -type d)" "$root/usr/lib/"
	depmod -b "$root" "$version"

	# The initramfs mounts the root disk and the control share, then runs its init.
	mkdir -p "$initrd"/{bin,dev,root} "$out"
	cp "$root/bin/busybox" "$initrd/bin/"
	for module in $(modprobe -d "$root" -S "$version" -a --show-depends \
		virtio_pci virtio_blk crc32c_generic ext4 9pnet_virtio 9p | awk '$1 == "insmod" && !seen[$2]++ { print $2 }'); do
		cp "$module" "$initrd/"
		echo "${module##*/}" >>"$initrd/modules"
	done
	cat >"$initrd/init" <<-'END'
		#!/bin/busybox sh
		b=/bin/busybox
		for m in $($b cat /modules); do $b insmod /$m; done
		$b mount -t devtmpfs dev /dev
		$b mount -t ext4 /dev/vda /root
		$b mount -t 9p -o trans=virtio,version=9p2000.L control /root/srv
		exec $b switch_root /root /bin/bash /srv/init
	END
	chmod +x "$initrd/init"
	(cd "$initrd" && find . | cpio --quiet -o -H newc) >"$out/initrd"
	cp "$run/kernel/boot/vmlinuz-$version" "$out/vmlinuz"
	echo softroce >"$root/etc/hostname"
	echo '127.0.0.1 localhost softroce' >"$root/etc/hosts"
	: >"$root/etc/resolv.conf"
	rm -f "$out/root.tmp" "$root"/etc/apt/{sources.list,apt.conf.d/99mmdebstrap}
	mke2fs -q -t ext4 -O ^has_journal -d "$root" "$out/root.tmp" 8G >/dev/null
	mv "$out/root.tmp" "$out/root.img"
	rm -rf --one-file-system "$root" "$run/kernel"
}

# Changing the package list or the recipe builds a new guest.
guest=$cache/$({ echo $packages; declare -f build; } | sha256sum | cut -c1-12)
mkdir -p "$cache" "$run/control"
exec 9>"$cache/lock"
flock 9
[ -f "$guest/root.img" ] || build "$guest"
exec 9>&-

printf '%q ' "$@" >"$run/control/command"
cat >"$run/control/init" <<'END'
set -ex
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root
mount -t proc proc /proc
trap 'sync; busybox poweroff -f' EXIT
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir -p /dev/pts /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin; ln -s fd/1 /dev/stdout; ln -s fd/2 /dev/stderr
mount -t devpts devpts /dev/pts
mount -t tmpfs shm /dev/shm
mount -t tmpfs run /run
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t 9p -o trans=virtio,version=9p2000.L,msize=524288,cache=mmap share /mnt
hostname softroce
ulimit -l unlimited
modprobe -a virtio_console overlay dummy veth crc32_generic rdma_rxe rdma_ucm
ip link set lo up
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

# COMMAND's background jobs are ended so that they cannot hold the pipe open.
set +ex
cd /mnt
{
	setsid bash /srv/command </dev/null &
	wait $!
	echo $? >/srv/status
	kill -KILL -- -$! 2>/dev/null
} 2>&1 | cat >/dev/vport*p1
END

touch "$run/output"
# For speed: the plainest CPU has no vector units to emulate, code at fixed addresses is translated once, and a
# small TCP table is quick to search for a server's port.
timeout --foreground "${SOFTROCE_TIMEOUT:-1800}" qemu-system-x86_64 \
	-accel tcg,thread=multi -cpu qemu64 -smp "${SOFTROCE_CPUS:-2}" -m "${SOFTROCE_MEM:-2048}" \
	-nodefaults -nic none -display none -no-reboot -serial "file:$run/console" \
	-kernel "$guest/vmlinuz" -initrd "$guest/initrd" \
	-append 'console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests norandmaps thash_entries=256' \
	-drive "file=${guest//,/,,}/root.img,format=raw,if=virtio,snapshot=on" \
	-virtfs "local,path=${dir//,/,,},mount_tag=share,security_model=none,multidevs=remap" \
	-virtfs "local,path=$run/control,mount_tag=control,security_model=none" \
	-chardev "file,id=out,path=$run/output" \
	-device virtio-serial -device virtserialport,chardev=out </dev/null &
qemu=$! status=0
tail -c +1 -f -s 0.2 --pid=$qemu "$run/output"
wait $qemu || status=$?
qemu=
[ ! -s "$run/control/status" ] || exit "$(cat "$run/control/status")"
tail -n 30 "$run/console" >&2
[ $status -ne 124 ] || { echo "softroce-vm: timed out" >&2; exit 124; }
die "the guest stopped before COMMAND finished"
