package manifests

import (
	_ "embed" // for the built-in table
	"sync"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Hardware is a table of what devices are rated at. What is not known is nil, or missing from its map.
type Hardware struct {
	GPUs       []GPU        `yaml:"gpus,omitempty"`
	NPUs       []NPU        `yaml:"npus,omitempty"`
	InfiniBand []InfiniBand `yaml:"infiniband,omitempty"`
	PCIe       []PCIe       `yaml:"pcie,omitempty"`
}

// GPU is one variant of a GPU.
type GPU struct {
	// ID is the PCI vendor and device, "10de:2335".
	ID string `yaml:"id"`
	// Model is its name in an order, "H200 SXM".
	Model string `yaml:"model"`
	SMs   *int   `yaml:"sms,omitempty"`
	// Rates has the types of matrix product that it does, by the keys in RateKinds.
	Rates map[string]Rate `yaml:"rates,omitempty"`
	// Memory is the size on the datasheet.
	Memory          *Size    `yaml:"memory,omitempty"`
	MemoryGBps      *float64 `yaml:"memory_gb_per_s,omitempty"`
	NVLink          *NVLink  `yaml:"nvlink,omitempty"`
	PCIeGeneration  *int     `yaml:"pcie_generation,omitempty"`
	PCIeWidth       *int     `yaml:"pcie_width,omitempty"`
	Watts           *float64 `yaml:"watts,omitempty"`
	BoostsPastRated bool     `yaml:"boosts_past_rating,omitempty"`
	Source          string   `yaml:"source"`
	// Limits hold for the entries that ask for the table's.
	Limits []RowLimit `yaml:"limits,omitempty"`
}

// Rate is one SM's dense operations in a clock cycle, and the clock that the datasheet's figure assumes.
type Rate struct {
	PerClock float64 `yaml:"per_clock"`
	MHz      float64 `yaml:"mhz"`
}

// NVLink describes a GPU's links. No links at all is Links: 0.
type NVLink struct {
	Links *int `yaml:"links,omitempty"`
	// GBps is the usable rate of all links, both ways added up.
	GBps *float64 `yaml:"gb_per_s,omitempty"`
	// Bridge is true where the links are up only if an optional bridge is fitted.
	Bridge bool `yaml:"bridge,omitempty"`
}

// NPU is one bin of an NPU or, with neither Chip nor Cores, the family that shares a PCI ID. Its figures are one die's.
type NPU struct {
	ID    string `yaml:"id"`
	Model string `yaml:"model"`
	// Chip is the driver's name for the bin. Where the name does not tell the bin, Cores and MHz do.
	Chip       string   `yaml:"chip,omitempty"`
	Cores      *int     `yaml:"cores,omitempty"`
	MHz        *int     `yaml:"mhz,omitempty"`
	FP16TFLOPS *float64 `yaml:"fp16_tflops,omitempty"`
	INT8TOPS   *float64 `yaml:"int8_tops,omitempty"`
	Memory     *Size    `yaml:"memory,omitempty"`
	MemoryGBps *float64 `yaml:"memory_gb_per_s,omitempty"`
	// LinkGBps is the rate of all its links to other NPUs, both ways added up, and PeerGBps that to one NPU, one way.
	LinkGBps *float64 `yaml:"link_gb_per_s,omitempty"`
	PeerGBps *float64 `yaml:"peer_gb_per_s,omitempty"`
	Watts    *float64 `yaml:"watts,omitempty"`
	Source   string   `yaml:"source"`
}

// InfiniBand is one generation of links, such as NDR.
type InfiniBand struct {
	Name string `yaml:"name"`
	// LaneGbps is the data rate of one lane. A port has four, or two.
	LaneGbps float64 `yaml:"lane_gbit_per_s"`
	Source   string  `yaml:"source"`
}

// PCIe is one generation of the bus.
type PCIe struct {
	Generation int `yaml:"generation"`
	// LaneGbps is one lane's rate, one way, after line coding and before packet headers.
	LaneGbps float64 `yaml:"lane_gbit_per_s"`
	Source   string  `yaml:"source"`
}

// FP16Accumulate is the key of the rate of FP16 products with FP16 sums, where that differs from "fp16".
const FP16Accumulate = "fp16_accumulate"

// RateKinds lists the keys of GPU.Rates.
func RateKinds() []string {
	return []string{"fp64", "fp32", "tf32", "fp16", FP16Accumulate, "bf16", "fp8", "int8"}
}

// Theoretical is SMs × operations per clock × the datasheet's clock, in TFLOPS or TOPS. The GPU may be nil.
func (g *GPU) Theoretical(kind string) (rate float64, known bool) {
	if g == nil {
		return 0, false
	}
	return g.TheoreticalAt(kind, g.Rates[kind].MHz)
}

// TheoreticalAt is Theoretical at another clock.
func (g *GPU) TheoreticalAt(kind string, mhz float64) (rate float64, known bool) {
	if g == nil || g.SMs == nil {
		return 0, false
	}
	r, known := g.Rates[kind]
	return float64(*g.SMs) * r.PerClock * mhz / 1e6, known
}

func pciID(device record.PCIDevice) string { return device.Vendor + ":" + device.Device }

// GPU returns the row of a device, or nil.
func (h Hardware) GPU(device record.PCIDevice) *GPU {
	id := pciID(device)
	for i := range h.GPUs {
		if h.GPUs[i].ID == id {
			return &h.GPUs[i]
		}
	}
	return nil
}

// GPUAt returns the row of the host's GPU at a PCI address, or nil.
func (h Hardware) GPUAt(host *record.Fingerprint, address string) *GPU {
	if gpu := host.GPU(address); gpu != nil {
		return h.GPU(gpu.PCI)
	}
	return nil
}

//go:embed hardware.yaml
var builtInHardware []byte

// BuiltInHardware returns the table that comes with the appliance. The caller must not change its rows.
func BuiltInHardware() (Hardware, error) { return parsedHardware() }

var parsedHardware = sync.OnceValues(func() (Hardware, error) { return ParseHardware(builtInHardware) })

// ParseHardware reads a file that holds a table.
func ParseHardware(data []byte) (Hardware, error) {
	var h Hardware
	root, err := ParseYAML(data)
	if err != nil {
		return h, err
	}
	if err := root.Decode(&h); err != nil {
		return h, err
	}
	err = h.check(root)
	return h, err
}
