# shellcheck shell=bash disable=SC2154,SC2034 # vm.sh sets dir and run, and reads devices.
# A machine for vm.sh, with no container engine, and with:
#   /dev/nvme0n1  a drive of 64 MiB of random bytes, with the serial NVME0001
#   /dev/ipmi0    a BMC with firmware 1.23. Its sensor records are DIR/bmc.sdr, and its FRU data DIR/bmc.fru
#   /dev/tpmrm0   a new TPM 2.0, which is swtpm
#   /dev/monitor  QEMU's monitor. To plant a fault:
#                 echo qom-set /machine/peripheral/ssd smart_critical_warning 4 >/dev/monitor

head -c 64M /dev/urandom >"$run/nvme.img"
bmc=ipmi-bmc-sim,id=bmc,fwrev1=1,fwrev2=0x23
[ ! -f "$dir/bmc.sdr" ] || bmc+=,sdrfile=${dir//,/,,}/bmc.sdr
[ ! -f "$dir/bmc.fru" ] || bmc+=,frudatafile=${dir//,/,,}/bmc.fru
mkdir "$run/tpm"
# It ends with QEMU.
swtpm socket --tpm2 --tpmstate "dir=$run/tpm" --ctrl "type=unixio,path=$run/tpm/socket" --terminate --daemon \
	--log "file=$run/tpm/log"
devices=(
	-machine q35
	-drive "file=$run/nvme.img,format=raw,if=none,id=flash" -device "pcie-root-port,id=bay,chassis=1"
	-device "nvme,id=ssd,bus=bay,drive=flash,serial=NVME0001"
	-device "$bmc" -device "isa-ipmi-kcs,bmc=bmc"
	-chardev "socket,id=swtpm,path=$run/tpm/socket" -tpmdev "emulator,id=tpm,chardev=swtpm" -device "tpm-tis,tpmdev=tpm"
	-chardev "socket,id=monitor,path=$run/monitor,server=on,wait=off" -mon monitor
	-chardev "socket,id=port,path=$run/monitor" -device "virtserialport,chardev=port"
)

setup() {
	modprobe -a nvme ipmi_si ipmi_devintf dmi_sysfs tpm_tis
	until [ -b /dev/nvme0n1 ] && [ -c /dev/ipmi0 ] && [ -c /dev/tpmrm0 ]; do sleep 0.2; done
	ln -s /dev/vport*p2 /dev/monitor
}
