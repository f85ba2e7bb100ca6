package probe

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect/rdma"
)

// sharedMemoryBytes is the size of /dev/shm for MPI and NCCL. Pages cost nothing until they are used.
const sharedMemoryBytes = 16 << 30

// Access turns the devices that a process asks for into device nodes, mounts, environment and capabilities.
func (p Prober) Access(host *record.Fingerprint, process record.Process, method accel.Method) (record.Access, error) {
	g := &accel.Grant{Asked: process.Devices, Method: method, Machine: p.machine(), Host: host}
	g.Env = map[string]string{}
	if node := host.Node(process.NUMA); node != nil && len(host.NUMA) > 1 {
		g.CPUs = node.CPUs
		if node.MemoryBytes != nil && *node.MemoryBytes > 0 {
			nodes := append([]string{strconv.Itoa(node.ID)}, host.DeviceMemoryNodes(process.Devices)...)
			g.MemoryNodes = strings.Join(nodes, ",")
		}
	}
	for _, vendor := range vendors.All() {
		if err := vendor.Give(g); err != nil {
			return g.Access, err
		}
	}
	if err := rdma.Give(g); err != nil {
		return g.Access, err
	}
	if err := giveDrives(g); err != nil {
		return g.Access, err
	}
	for _, node := range g.Asked.Paths {
		if err := g.AddNode(node, "check the suite's list of devices"); err != nil {
			return g.Access, err
		}
	}
	for _, folder := range process.Mounts {
		mount, err := p.Folders.mount(folder, method)
		if err != nil {
			return g.Access, err
		}
		g.Mounts = append(g.Mounts, mount)
	}

	g.Memlock = process.SharedMemory || len(g.Asked.RDMA) > 0
	if g.Memlock && method != accel.Plain {
		// Without SYS_NICE, seccomp refuses the calls that bind memory to a NUMA node.
		g.Capabilities = []string{"IPC_LOCK", "SYS_NICE"}
		g.ShmBytes = sharedMemoryBytes
	}
	return g.Access, nil
}

// giveDrives passes block devices read-only.
func giveDrives(g *accel.Grant) error {
	for _, drive := range g.Asked.Drives {
		if disk := g.Host.Disk(drive.Name); disk == nil || disk.Serial != drive.Serial || !disk.Physical() {
			return fmt.Errorf("%s is no longer the drive that this run began with, as can happen at a restart: "+
				"start a new run", drive.Name)
		}
		node := "/dev/" + drive.Name
		if err := g.AddNode(node, "run `udevadm trigger`"); err != nil {
			return err
		}
		g.ReadOnly = append(g.ReadOnly, node)
	}
	return nil
}

// Methods lists the methods of passthrough that may work here, the vendors' toolkits
// first. Nothing tells for sure, so the caller tries each in a container.
func (p Prober) Methods(engineOffersCDI bool) []accel.Method {
	var methods []accel.Method
	for _, vendor := range vendors.All() {
		if vendor.Methods != nil {
			methods = append(methods, vendor.Methods(p.machine(), engineOffersCDI)...)
		}
	}
	return append(methods, accel.Manual)
}

// PrepareDevices has the drivers make the device nodes that a container cannot.
func (p Prober) PrepareDevices(ctx context.Context) {
	for _, vendor := range vendors.All() {
		if vendor.Prepare != nil {
			vendor.Prepare(ctx, p.machine())
		}
	}
}
