package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
)

// Group names the measurements of an entry that are each other's peers.
type Group struct {
	Metric, Unit string
	// Where holds the labels that name no device, and Devices the kinds of those that do.
	Where, Devices string
}

// GroupOf gives a measurement's group. Baselines store Devices, so its wording must not change.
func GroupOf(host *record.Fingerprint, m record.Measurement) Group {
	kinds, devices := make([]string, 0, 4), bench.DeviceLabels()
	for _, key := range devices {
		if name, ok := m.Labels[key]; ok {
			kinds = append(kinds, strings.TrimSpace(key+" "+kindOf(host, key, name)))
		}
	}
	if gpu, peer := host.GPU(m.Labels[bench.LabelGPU]), host.GPU(m.Labels[bench.LabelPeer]); gpu != nil &&
		peer != nil && m.Labels[bench.LabelPort] == "" {
		kinds = append(kinds, route(host, gpu, peer))
	}
	return Group{m.Metric, m.Unit, m.Labels.StringWithout(devices...), strings.Join(kinds, ", ")}
}

func testLabels(labels record.Labels) record.Labels {
	kept, devices := record.Labels{}, bench.DeviceLabels()
	for key, value := range labels {
		if !slices.Contains(devices, key) {
			kept[key] = value
		}
	}
	return kept
}

func model(device record.PCIDevice) string { return device.Vendor + ":" + device.Device }

func kindOf(host *record.Fingerprint, key, name string) string {
	switch key {
	case bench.LabelGPU, bench.LabelPeer:
		if gpu := host.GPU(name); gpu != nil {
			return model(gpu.PCI)
		}
	case bench.LabelNPU, bench.LabelPeerNPU, bench.LabelAccelerator, bench.LabelPeerAccelerator:
		part, _ := sources.Find(host, strings.TrimPrefix(key, "peer_"), name)
		return part.Model
	case bench.LabelDisk:
		if disk := host.Disk(name); disk != nil {
			return bench.DriveKind(host, *disk)
		}
	case bench.LabelPort, bench.LabelPeerPort:
		adapterName, number, _ := strings.Cut(name, ":")
		for _, adapter := range host.RDMA {
			for _, port := range adapter.Ports {
				if adapter.Name == adapterName && strconv.Itoa(port.Number) == number && port.RateGbps != nil {
					return fmt.Sprintf("%s %g Gb/s", port.LinkLayer, *port.RateGbps)
				}
			}
		}
	}
	return ""
}

// route tells apart the pairs of GPUs that are joined differently by design. Behind NVSwitches all are alike.
func route(host *record.Fingerprint, gpu, peer *record.GPU) string {
	joined := func(from, to *record.GPU) bool {
		return slices.ContainsFunc(from.NVLinks, func(link record.NVLink) bool { return link.Remote == to.PCI.Address })
	}
	switched := func(g *record.GPU) bool {
		return slices.ContainsFunc(g.NVLinks, func(link record.NVLink) bool {
			return link.Active && host.GPU(link.Remote) == nil
		})
	}
	switch {
	case joined(gpu, peer) || joined(peer, gpu):
		return "by NVLink"
	case host.NVIDIA.NVSwitches > 0 || switched(gpu) || switched(peer):
		return "by NVSwitch"
	case gpu.PCI.NUMA != nil && peer.PCI.NUMA != nil && *gpu.PCI.NUMA != *peer.PCI.NUMA:
		return "across NUMA nodes"
	}
	return "by PCIe"
}

// Median sorts values, the best first, and returns their median. Of two
// in the middle it takes the better, so that a bad half cannot drag it down.
func Median(values []float64, lower bool) float64 {
	slices.SortFunc(values, func(a, b float64) int {
		if lower {
			return cmp.Compare(a, b)
		}
		return cmp.Compare(b, a)
	})
	return values[(len(values)-1)/2]
}
