// Package rdma reads and grades RDMA adapters, and gives them to processes.
package rdma

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

const (
	rdmaClass  = "sys/class/infiniband"
	verbsClass = "sys/class/infiniband_verbs"
	madClass   = "sys/class/infiniband_mad"

	vendorMellanox = "15b3"
)

// Source gives the RDMA adapters.
//
// procfs/sysfs drops a whole adapter when one of its files cannot be read, as happens on the sick port that we look
// for. It also has no GIDs or LIDs, and only a fixed list of counters.
func Source() collect.Source {
	return collect.Source{
		Name: "rdma", Capture: capture, Tables: func() []rule.Table { return []rule.Table{portTable(400)} },
		Rules: []rule.Rule{
			eachPort(link, bond, subnetManager, portCounters), eachCard(cardErrors, slot), alikeRates, computeFabric,
		},
		KnownLines: knownLines, LogPrefixes: []string{"mlx5", "infiniband ", "hns_roce", "hns3"},
	}
}

type reader struct{ *collect.Machine }

func capture(ctx context.Context, m *collect.Machine, f *record.Fingerprint) collect.Raw {
	f.RDMA = reader{m}.adapters(ctx)
	for _, entry := range m.Bus() {
		physicalInfiniBand := entry.Is("0207") && !m.Exists(collect.PCIDevices, entry.Address, "physfn")
		same := func(a record.Adapter) bool { return a.PCI != nil && a.PCI.Address == entry.Address }
		if physicalInfiniBand && !slices.ContainsFunc(f.RDMA, same) {
			m.Gap(record.GapRDMA, fmt.Errorf("the InfiniBand adapter at %s has no RDMA device: "+
				"load its driver (modprobe mlx5_ib) and see the kernel log", entry.Address))
		}
	}
	return nil
}

// Adapters reads those that answer before ctx ends.
func Adapters(ctx context.Context, m *collect.Machine) []record.Adapter {
	return reader{m}.adapters(ctx)
}

// adapters reads each adapter on its own, since reading one whose firmware is stuck blocks.
func (m reader) adapters(ctx context.Context) []record.Adapter {
	waiting := m.Devices(record.GapRDMA, "sys/class", "infiniband")
	verbs := map[string]string{} // by adapter: mlx5_3 need not have uverbs3
	nodes, _ := m.List(verbsClass)
	for _, node := range nodes {
		verbs[m.Text(verbsClass, node, "ibdev")] = node
	}
	results := make(chan record.Adapter, len(waiting))
	for _, name := range waiting {
		go func() { results <- m.adapter(name, verbs[name]) }()
	}
	var adapters []record.Adapter
	for len(waiting) > 0 {
		select {
		case adapter := <-results:
			adapters = append(adapters, adapter)
			waiting = slices.DeleteFunc(waiting, func(name string) bool { return name == adapter.Name })
		case <-ctx.Done():
			m.Gap(record.GapRDMA, fmt.Errorf("%s: %w", strings.Join(waiting, ", "), context.Cause(ctx)))
			waiting = nil
		}
	}
	address := func(a record.Adapter) string { return cmp.Or(a.PCI, &record.PCIDevice{}).Address }
	slices.SortFunc(adapters, func(a, b record.Adapter) int {
		return cmp.Or(cmp.Compare(address(a), address(b)), cmp.Compare(a.Name, b.Name))
	})
	m.addUMADs(adapters)
	return adapters
}

func (m reader) addUMADs(adapters []record.Adapter) {
	umads := map[string]string{}
	nodes, _ := m.List(madClass)
	for _, node := range nodes {
		if strings.HasPrefix(node, "umad") {
			umads[m.Text(madClass, node, "ibdev")+":"+m.Text(madClass, node, "port")] = node
		}
	}
	for _, adapter := range adapters {
		for i, port := range adapter.Ports {
			if port.LinkLayer == record.InfiniBand {
				adapter.Ports[i].UMAD = umads[fmt.Sprint(adapter.Name, ":", port.Number)]
			}
		}
	}
}

func (m reader) adapter(name, verbs string) record.Adapter {
	dir := filepath.Join(rdmaClass, name)
	adapter := record.Adapter{
		Name: name, Verbs: verbs, GUID: m.Text(dir, "node_guid"), Firmware: m.Text(dir, "fw_ver"),
		Board: m.Text(dir, "board_id"), Type: m.Text(dir, "hca_type"), Ports: []record.Port{},
	}
	// A software device names its network interface in "parent", and may link to that one's hardware.
	if target, err := filepath.EvalSymlinks(m.Path(dir, "device")); err == nil && !m.Exists(dir, "parent") {
		// A sub-function sits one level below its PCI device.
		own, parent := filepath.Base(target), filepath.Base(filepath.Dir(target))
		if address := cmp.Or(collect.PCIAddress(own), collect.PCIAddress(parent)); address != "" {
			adapter.PCI, adapter.Slot = new(m.PCIDevice(address)), m.SlotName(address)
		}
	}
	if adapter.PCI != nil && adapter.PCI.Vendor == vendorMellanox {
		vpd, err := m.Read(dir, "device/vpd")
		if errors.Is(err, fs.ErrPermission) {
			m.Gap("which RDMA adapters only manage NVSwitches", err)
		}
		adapter.Management = strings.Contains(vpd, "SW_MNG")
	}
	numbers, err := m.Numbered(filepath.Join(dir, "ports"), "")
	if err != nil {
		m.Gap(record.GapRDMA, err)
	}
	for _, n := range numbers {
		adapter.Ports = append(adapter.Ports, m.port(name, n))
	}
	return adapter
}
