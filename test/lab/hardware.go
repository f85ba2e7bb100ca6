//go:build linux

package lab

import (
	"fmt"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// ownDev gives the host a /dev of its own, with no hardware in it.
const ownDev = `mkdir /run/dev
	mount -t tmpfs -o mode=755 dev /run/dev
	cp -a /dev/{null,zero,full,random,urandom,tty,ptmx,fd,stdin,stdout,stderr} /run/dev/
	for dir in pts shm; do mkdir /run/dev/$dir; mount --bind /dev/$dir /run/dev/$dir; done
	mount --move /run/dev /dev`

// PlugIn puts the fingerprint's devices on the host's PCI bus and their nodes
// in its /dev. Call it before an engine starts.
func (l *Lab) PlugIn(host *record.Fingerprint) *Lab {
	l.t.Helper()
	tier.Need(l.t, tier.Root)
	rig.Write(l.t, l.Path("rig"), host)
	l.Shell(fmt.Sprintf(`
		mount -t tmpfs pci /sys/bus/pci/devices
		for device in %s/sys/bus/pci/devices/*; do ln -s "$device" /sys/bus/pci/devices/; done`, l.Path("rig")))
	l.Shell(ownDev + "; cp -a rig/dev/* /dev/")
	return l
}

// PlugInTPM makes a device node the host's TPM, in place of any that it had. Call it first before an engine starts.
func (l *Lab) PlugInTPM(node string) *Lab {
	l.t.Helper()
	tier.Need(l.t, tier.Root)
	l.Shell("[ -L /dev/tpmrm0 ] || { " + ownDev + "; }; ln -sf " + node + " /dev/tpmrm0")
	l.Shell("[ -e /dev/kmsg ] || echo '5,0,0,-;Linux' >/dev/kmsg")
	return l
}

// InstallDriver gives the host a stand-in for NVIDIA's libraries, in the folder "driver".
func (l *Lab) InstallDriver(host *record.Fingerprint, stub rig.Stub) *Lab {
	l.t.Helper()
	l.Shell("rm -rf driver; mkdir driver")
	rig.NVML(l.t, l.Path("driver"), host, stub)
	l.Env = append(l.Env, "LD_LIBRARY_PATH="+l.Path("driver"))
	return l
}

// InstallAscend puts the Ascend driver and tools that PlugIn wrote in their usual places. Call it before an engine starts.
func (l *Lab) InstallAscend() *Lab {
	l.t.Helper()
	l.Shell("mount --bind rig/usr/local /usr/local")
	return l
}
