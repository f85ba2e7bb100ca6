package manifests

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// row is a line of the table. Its key tells it from the others of its kind.
type row interface{ key() string }

func (g GPU) key() string        { return g.ID }
func (n NPU) key() string        { return strings.TrimSpace(n.ID + " " + n.bin()) }
func (i InfiniBand) key() string { return i.Name }
func (p PCIe) key() string       { return strconv.Itoa(p.Generation) }

// With returns a table in which each row of more is added, or replaces the whole row with its key.
func (h Hardware) With(more Hardware) Hardware {
	return Hardware{
		GPUs: merge(h.GPUs, more.GPUs), NPUs: merge(h.NPUs, more.NPUs),
		InfiniBand: merge(h.InfiniBand, more.InfiniBand), PCIe: merge(h.PCIe, more.PCIe),
	}
}

func merge[T row](rows, more []T) []T {
	all := slices.Concat(more, rows)
	slices.SortStableFunc(all, func(a, b T) int { return strings.Compare(a.key(), b.key()) })
	return slices.CompactFunc(all, func(a, b T) bool { return a.key() == b.key() })
}

// For returns the rows of the host's GPUs, NPUs and InfiniBand ports, and of their PCIe links.
func (h Hardware) For(host *record.Fingerprint) Hardware {
	var devices []record.PCIDevice
	found := map[string]bool{}
	for _, gpu := range host.GPUs {
		devices = append(devices, gpu.PCI)
	}
	for _, npu := range host.NPUs {
		devices = append(devices, npu.PCI)
		if row := h.NPU(npu); row != nil {
			found[row.key()] = true
		}
	}
	for _, accelerator := range host.Accelerators {
		devices = append(devices, accelerator.PCI)
	}
	for _, adapter := range host.DataAdapters() {
		if adapter.PCI != nil {
			devices = append(devices, *adapter.PCI)
		}
		for _, port := range adapter.Ports {
			if _, name, ok := strings.Cut(port.Lanes, " "); ok && port.LinkLayer == record.InfiniBand {
				found[name] = true
			}
		}
	}
	for _, device := range devices {
		found[pciID(device)] = true
		generations := []*int{device.Link.Generation, device.Link.MaxGeneration}
		if gpu := h.GPU(device); gpu != nil {
			generations = append(generations, gpu.PCIeGeneration)
		}
		for _, generation := range generations {
			if generation != nil {
				found[strconv.Itoa(*generation)] = true
			}
		}
	}
	return Hardware{
		GPUs: keep(h.GPUs, found), NPUs: keep(h.NPUs, found),
		InfiniBand: keep(h.InfiniBand, found), PCIe: keep(h.PCIe, found),
	}
}

func keep[T row](rows []T, keys map[string]bool) []T {
	var kept []T
	for _, row := range rows {
		if keys[row.key()] {
			kept = append(kept, row)
		}
	}
	return kept
}
