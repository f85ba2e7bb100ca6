package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// reach says how many parts could be behind a symptom.
type reach int

const (
	seenDirectly reach = iota
	ofNode
	ofDevice
	ofPair
	ofGPUDirect
	ofGPUDirectPair
	ofAll
)

// symptom is a finding that tells of a fault in the machine.
type symptom struct {
	*record.Finding
	index int
	reach reach
	// ends are the one or two parts that it names, and path adds the others that took part.
	ends, path []part
	// area is where it points by itself, and because has the areas whose faults would explain it.
	area, because bench.Area
	// topic names what was measured, in a few words.
	topic *record.Phrase
	// follows marks a symptom that another explains, and eitherEnd a pair that does not tell its ends apart.
	follows, eitherEnd bool
}

// symptomOf gives nil for a finding that is no fault, or is about the run and not the machine.
func symptomOf(suite *plan.Suite, index int, f *record.Finding) *symptom {
	if f.Status.Rank() < record.Warn.Rank() {
		return nil
	}
	s := &symptom{Finding: f, index: index}
	s.ends, s.path, s.reach = placeOf(f.Labels)
	switch {
	case f.Check != nil:
		s.measures(suite.Benchmark(f.Benchmark), f.Check.Metric)
	case f.Reason == record.ReasonSockets || f.Reason == record.ReasonNoGPUDirect && f.Status == record.Fail:
		s.area, s.because = bench.AreaPath, bench.AreaPath
	case f.Code == "output" && f.Status == record.Fail:
		s.measures(suite.Benchmark(f.Benchmark), "")
		s.broke()
	case f.Reason == record.ReasonThrottled:
		s.area, s.because = bench.AreaHeat, bench.AreaHeat|bench.AreaPower
	case f.Cause != "":
		s.reach, s.area = seenDirectly, areaOfCode(f.Code, s.ends[0])
	default:
		return nil
	}
	return s
}

// placeOf gives the parts that labels name.
func placeOf(labels record.Labels) (ends, path []part, r reach) {
	named := func(kind string, keys ...string) (parts []part) {
		for _, key := range keys {
			if id := labels[key]; id != "" {
				parts = append(parts, part{kind, id})
			}
		}
		return parts
	}
	ports := named(record.PartPort, bench.LabelPort, bench.LabelPeerPort)
	devices := slices.Concat(
		named(record.PartGPU, bench.LabelGPU, bench.LabelPeer),
		named(record.PartNPU, bench.LabelNPU, bench.LabelPeerNPU),
		named(record.PartAccelerator, bench.LabelAccelerator, bench.LabelPeerAccelerator),
		named(record.PartComponent, record.PartComponent),
	)
	path = append(append(path, devices...), ports...)
	switch {
	case len(devices) > 0 && len(ports) == 2:
		return ports, path, ofGPUDirectPair
	case len(devices) > 0 && len(ports) == 1:
		return devices[:1], path, ofGPUDirect
	case len(path) == 2:
		return path, path, ofPair
	case len(path) > 0:
		return path[:1], path, ofDevice
	}
	path = slices.Concat(named(record.PartAdapter, record.PartAdapter), named(record.PartDisk, record.PartDisk))
	if path != nil {
		return path, path, ofDevice
	}
	path = slices.Concat(named(record.PartSocket, bench.LabelSocket), named(record.PartNUMA, bench.LabelNUMA))
	if path != nil && path[0].id != "all" {
		return path, path, ofNode
	}
	return []part{wholeHost()}, nil, ofAll
}

func areaOfCode(code string, p part) bench.Area {
	if p.kind == record.PartDisk {
		return bench.AreaOther // a bad drive slows no GPU and no port
	}
	switch code {
	case "adapter-errors":
		return bench.AreaAdapter
	case "adapter-module":
		return bench.AreaCable
	case "hardware-changed", "device-unseen", "board-incomplete":
		return bench.AreaLost
	case "ecc-uncorrectable", "ecc-corrected", "row-remap", "inforom":
		return bench.AreaMemory
	case "xid", "gpu-recovery", "npu-health", "npu-fault":
		return bench.AreaDriver
	case "sxid", "nvlink-down", "nvlink-errors", "fabric-manager", "fabric-health", "hccs-link", "hccs-errors":
		return bench.AreaNVLink
	case "pcie-link", "pcie-replays", "pcie-errors", "pcie-slot", "adapter-slot":
		if p.kind == record.PartAdapter || p.kind == record.PartPort {
			return bench.AreaSlot
		}
		return bench.AreaPCIe
	case "throttle-thermal", "throttle-hardware", "temperature":
		return bench.AreaHeat
	case "throttle-power-brake", "power-limit":
		return bench.AreaPower
	case "port-errors", "port-counter-stuck", "port-down", "port-rate", "npu-link", "bond-member",
		"cable-errors", "cable-optics":
		return bench.AreaCable
	case "host-memory", "dimm-population":
		return bench.AreaHostMemory
	case "acs", "iommu":
		return bench.AreaPath
	}
	return bench.AreaOther
}

// measures asks the benchmark what a metric depends on.
func (s *symptom) measures(benchmark bench.Benchmark, metric string) {
	suspects := bench.Suspects{Area: bench.AreaOther}
	if diagnoser, ok := benchmark.(bench.Diagnoser); ok {
		suspects = diagnoser.Suspects(metric, s.Labels)
	}
	s.area, s.because = suspects.Area, suspects.Area|suspects.Also
	s.topic = cmp.Or(suspects.Topic, record.Say("%s", strings.TrimSpace(s.Benchmark+" "+metric)))
}

// broke adjusts the suspects for a wrong result or an error, which a slow GPU does not explain.
func (s *symptom) broke() {
	if s.area == bench.AreaCompute || s.area == bench.AreaOther {
		s.area = bench.AreaWrong
	}
	s.topic = nil
	s.because = s.because&^(bench.AreaCompute|bench.AreaHeat|bench.AreaPower) | s.area
	if s.reach == ofDevice || s.reach == ofNode {
		s.reach = seenDirectly
	}
}

// sharedCause is the cause of a symptom that no one device explains. A path that is slow for all is set up wrongly.
func (s *symptom) sharedCause() record.Cause {
	if s.area == bench.AreaPath {
		return record.CauseConfiguration
	}
	return cmp.Or(s.Cause, record.CauseHardware)
}

func adapterOf(port part) part {
	name, _, _ := strings.Cut(port.id, ":")
	return part{record.PartAdapter, name}
}

func nodesOf(f *record.Fingerprint) map[part]part {
	nodes := map[part]part{}
	put := func(p part, pci *record.PCIDevice) {
		if pci != nil && pci.NUMA != nil {
			nodes[p] = part{record.PartNUMA, strconv.Itoa(*pci.NUMA)}
		}
	}
	for _, device := range vendors.Parts(f) {
		put(part{device.Label, device.ID}, &device.PCI)
	}
	for _, adapter := range f.RDMA {
		for _, port := range adapter.Ports {
			put(part{record.PartPort, fmt.Sprint(adapter.Name, ":", port.Number)}, adapter.PCI)
		}
	}
	return nodes
}
