package rig

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// pci writes a device and the bridges above it, and gives its folder.
func (w tree) pci(d record.PCIDevice) string {
	dir := "sys/devices"
	for _, bridge := range d.Path {
		dir = path.Join(dir, bridge)
		if strings.HasPrefix(bridge, "pci") {
			continue
		}
		w.files(dir, map[string]string{"vendor": "0x1000", "device": "0xc030", "class": "0x060400"})
		w.link("sys/bus/pci/devices/"+bridge, dir)
		w.bridgeConfig(dir+"/config", slices.Contains(d.ACS, bridge))
	}
	dir = path.Join(dir, d.Address)
	w.files(dir, map[string]string{
		"vendor": "0x" + d.Vendor, "device": "0x" + d.Device, "class": "0x" + d.Class,
		"numa_node": cmp.Or(show("%d", d.NUMA), "-1"),
	})
	w.pcieLink(dir, d.Link)
	w.link("sys/bus/pci/devices/"+d.Address, dir)
	if d.Driver != "" {
		w.folder("sys/bus/pci/drivers/" + d.Driver)
		w.link(dir+"/driver", "sys/bus/pci/drivers/"+d.Driver)
	}
	return dir
}

func (w tree) pcieLink(dir string, link record.PCIeLink) {
	speed := func(generation *int) string {
		if generation == nil {
			return "Unknown"
		}
		return []string{"2.5", "5.0", "8.0", "16.0", "32.0", "64.0"}[*generation-1] + " GT/s PCIe"
	}
	w.files(dir, map[string]string{
		"current_link_speed": speed(link.Generation), "current_link_width": fmt.Sprint(or0(link.Width)),
		"max_link_speed": speed(link.MaxGeneration), "max_link_width": cmp.Or(show("%d", link.MaxWidth), "255"),
	})
}

// bridgeConfig writes configuration space with error reporting, then ACS. A
// bridge stays redirecting once any device behind it has said so.
func (w tree) bridgeConfig(file string, redirect bool) {
	if w.exists(file) && !redirect {
		return
	}
	config := make([]byte, 4096)
	binary.LittleEndian.PutUint32(config[0x100:], 0x148<<20|1<<16|0x0001)
	binary.LittleEndian.PutUint32(config[0x148:], 1<<16|0x000d)
	config[0x14c] = 0x5f
	if redirect {
		config[0x14e] = 0x1d
	}
	w.bytes(file, config)
}

// nvidia writes the kernel driver's part. A GPU is on the bus only if Accelerators lists it.
func (w tree) nvidia(f *record.Fingerprint) {
	for i := range f.NVIDIA.NVSwitches {
		w.pci(nvswitch(i))
	}
	if f.NVIDIA.Version == "" {
		return
	}
	module := "x86_64 Kernel Module"
	if or0(f.NVIDIA.OpenModule) {
		module = "Open Kernel Module for x86_64"
	}
	w.files("proc", map[string]string{
		"driver/nvidia/version": fmt.Sprintf("NVRM version: NVIDIA UNIX %s  %s  Release Build\nGCC version:  gcc version 13.3.0", module, f.NVIDIA.Version),
		"devices":               "Character devices:\n  1 mem\n195 nvidia\n195 nvidiactl\n509 nvidia-uvm\n\nBlock devices:\n259 blkext",
	})
	w.files("sys/module", map[string]string{"nvidia/version": f.NVIDIA.Version, "nvidia_uvm/version": f.NVIDIA.Version})
	if or0(f.NVIDIA.PeerMemory) {
		w.files("sys/module", map[string]string{"nvidia_peermem/version": f.NVIDIA.Version})
	}
	if f.NVIDIA.FabricManager != nil {
		w.files("proc", map[string]string{"1/comm": "systemd", "2/comm": "kthreadd"})
	}
	if or0(f.NVIDIA.FabricManager) {
		w.files("proc", map[string]string{"2140/comm": "nv-fabricmanage"})
	}
	w.nodes("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "nvidia-modeset")
	for _, gpu := range f.GPUs {
		if gpu.Minor != nil {
			w.nodes(fmt.Sprint("nvidia", *gpu.Minor))
		}
	}
}

func (w tree) rdma(f *record.Fingerprint) {
	routes := []string{"Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT"}
	for _, adapter := range f.RDMA {
		device := "sys/devices/virtual"
		if adapter.PCI != nil {
			device = w.pci(*adapter.PCI)
			w.link(path.Join(device, "infiniband", adapter.Name, "device"), device)
			w.files(device, map[string]string{"vpd": map[bool]string{false: "MN=MLNX",
				true: "MN=MLNX:SMDL=SW_MNG"}[adapter.Management]})
		}
		dir := path.Join(device, "infiniband", adapter.Name)
		w.files(dir, map[string]string{
			"node_type": "1: CA", "node_guid": adapter.GUID, "sys_image_guid": adapter.GUID,
			"fw_ver": adapter.Firmware, "board_id": adapter.Board, "hca_type": adapter.Type,
		})
		w.link("sys/class/infiniband/"+adapter.Name, dir)
		if adapter.Verbs != "" {
			verbs := path.Join(device, "infiniband_verbs", adapter.Verbs)
			w.files(verbs, map[string]string{"ibdev": adapter.Name})
			w.link("sys/class/infiniband_verbs/"+adapter.Verbs, verbs)
			w.files("sys/class/infiniband_verbs", map[string]string{"abi_version": "6"})
			w.nodes("infiniband/"+adapter.Verbs, "infiniband/rdma_cm")
		}
		for _, port := range adapter.Ports {
			w.port(fmt.Sprint(dir, "/ports/", port.Number), port)
			w.bond(port)
			for _, gid := range port.GIDs {
				if subnet, err := netip.ParsePrefix(gid.Subnet); err == nil && subnet.Addr().Is4() {
					mask := binary.BigEndian.AppendUint32(nil, ^uint32(0)<<(32-subnet.Bits()))
					routes = append(routes, fmt.Sprintf("%s\t%08X\t00000000\t0001\t0\t0\t0\t%08X\t0\t0\t0",
						gid.Interface, binary.LittleEndian.Uint32(subnet.Addr().AsSlice()),
						binary.LittleEndian.Uint32(mask)))
				}
			}
		}
	}
	w.files("proc/net", map[string]string{"route": strings.Join(slices.Compact(routes), "\n")})
}

func (w tree) bond(port record.Port) {
	var names []string
	for _, member := range port.Members {
		names = append(names, member.Interface)
		files := map[string]string{"bonding_slave/mii_status": "down", "carrier": "0", "speed": "-1"}
		if or0(member.Up) {
			files["bonding_slave/mii_status"], files["carrier"] = "up", "1"
			files["speed"] = fmt.Sprint(or0(member.RateGbps) * 1000)
		}
		w.files("sys/class/net/"+member.Interface, files)
	}
	if names != nil {
		w.files("sys/class/net/"+port.GIDs[0].Interface, map[string]string{"bonding/slaves": strings.Join(names, " ")})
	}
}

func (w tree) port(dir string, port record.Port) {
	states := map[string]string{"down": "1: DOWN", "init": "2: INIT", "armed": "3: ARMED", "active": "4: ACTIVE"}
	physical := map[string]string{
		"sleep": "1: Sleep", "polling": "2: Polling",
		"disabled": "3: Disabled", "linkup": "5: LinkUp",
	}
	files := map[string]string{
		"link_layer": map[string]string{record.InfiniBand: "InfiniBand", record.Ethernet: "Ethernet"}[port.LinkLayer],
		"state":      states[port.State], "phys_state": physical[port.PhysicalState],
		"rate": show("%g Gb/sec ("+port.Lanes+")", port.RateGbps),
		"lid":  fmt.Sprintf("%#x", or0(port.LID)), "sm_lid": fmt.Sprintf("%#x", or0(port.SubnetManagerLID)),
		"hw_counters/lifespan": "10",
	}
	for name, count := range port.Counters {
		folder := "hw_counters/"
		if strings.HasPrefix(name, "port_") || strings.HasPrefix(name, "link_") || name == "symbol_error" {
			folder = "counters/"
		}
		files[folder+name] = fmt.Sprint(count)
	}
	for index := range 8 {
		files[fmt.Sprint("gids/", index)] = netip.IPv6Unspecified().StringExpanded()
		if port.LinkLayer == record.InfiniBand {
			files[fmt.Sprint("gids/", index)] = netip.MustParseAddr("fe80::").StringExpanded()
		}
	}
	for _, gid := range port.GIDs {
		files[fmt.Sprint("gids/", gid.Index)] = netip.MustParseAddr(gid.Address).StringExpanded()
		files[fmt.Sprint("gid_attrs/types/", gid.Index)] = gid.Type
		files[fmt.Sprint("gid_attrs/ndevs/", gid.Index)] = gid.Interface
	}
	w.files(dir, files)
}
