#!/bin/bash
# Usage: vm.sh MACHINE DIR COMMAND...
#
# Boots Debian's kernel under QEMU (software emulation, no network), and runs
# COMMAND as root in DIR, which the guest sees read-write at /mnt.
# Prints COMMAND's output and exits with its status: 124 on timeout, 125 if the
# guest itself failed. The guest is built once, and kept in the user's cache.
#
# MACHINE names a file in vm/, which gives QEMU's `devices` and the guest's `setup`:
#   softroce  dockerd and three RDMA adapters
#   server    an NVMe drive, a BMC and a TPM
#
# Needs an amd64 Debian host with current apt lists, root for the first run, and
#   apt-get install qemu-system-x86 mmdebstrap e2fsprogs cpio kmod swtpm
# Settings: VM_TIMEOUT (seconds, 1800), VM_CPUS (2), VM_MEM (MiB, 2048).
set -Eeuo pipefail
PATH=$PATH:/usr/sbin:/sbin
die() { echo "vm: $*" >&2; exit 125; }
trap 'die "failed at line $LINENO"' ERR

machine=$(dirname "$0")/vm/${1:-}.sh
[[ $# -ge 3 && -f $machine && -d $2 ]] || die "usage: vm.sh MACHINE DIR COMMAND..."
name=$1 dir=$(realpath "$2"); shift 2
for tool in qemu-system-x86_64 mmdebstrap mke2fs cpio depmod flock; do
	command -v $tool >/dev/null || die "$tool is not installed"
done
cache=${XDG_CACHE_HOME:-$HOME/.cache}/appliance-vm
packages=perftest,ibverbs-providers,ibverbs-utils,rdmacm-utils,iproute2,kmod,mount,docker.io,busybox-static,openssh-server
packages+=,ipmitool,nvme-cli
run=$(mktemp -d) qemu=
trap '[ -z "$qemu" ] || kill $qemu 2>/dev/null; rm -rf --one-file-system "$run"' EXIT

# Builds the kernel, initramfs and root disk in $1.
build() {
	local out=$1 root=$run/root initrd=$run/initrd suite kernel version module
	echo "vm: building the guest in $out" >&2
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

devices=()
# shellcheck source=/dev/null
. "$machine"
{ declare -f setup; echo "hostname $name; echo '127.0.0.1 localhost $name' >/etc/hosts; setup"; } >"$run/control/setup"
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
modprobe virtio_console
ip link set lo up
. /srv/setup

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
timeout --foreground "${VM_TIMEOUT:-1800}" qemu-system-x86_64 \
	-accel tcg,thread=multi -cpu qemu64 -smp "${VM_CPUS:-2}" -m "${VM_MEM:-2048}" \
	-nodefaults -nic none -display none -no-reboot -serial "file:$run/console" \
	-kernel "$guest/vmlinuz" -initrd "$guest/initrd" \
	-append 'console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests norandmaps thash_entries=256 tsc=reliable' \
	-drive "file=${guest//,/,,}/root.img,format=raw,if=virtio,snapshot=on" \
	-virtfs "local,path=${dir//,/,,},mount_tag=share,security_model=none,multidevs=remap" \
	-virtfs "local,path=$run/control,mount_tag=control,security_model=none" \
	-chardev "file,id=out,path=$run/output" \
	-device virtio-serial -device virtserialport,chardev=out "${devices[@]}" </dev/null &
qemu=$! status=0
tail -c +1 -f -s 0.2 --pid=$qemu "$run/output"
wait $qemu || status=$?
qemu=
[ ! -s "$run/control/status" ] || exit "$(cat "$run/control/status")"
tail -n 30 "$run/console" >&2
[ $status -ne 124 ] || { echo "vm: timed out" >&2; exit 124; }
die "the guest stopped before COMMAND finished"
