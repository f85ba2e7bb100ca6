package manifests

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// bin tells the row from the others with its PCI ID. It is empty for the family's row.
func (n NPU) bin() string {
	if n.Chip != "" || n.Cores == nil || n.MHz == nil {
		return n.Chip
	}
	return fmt.Sprintf("%d cores at %d MHz", *n.Cores, *n.MHz)
}

func (n NPU) isBinOf(npu record.NPU) bool {
	if n.Chip != "" {
		return strings.EqualFold(n.Chip, npu.Name)
	}
	if n.bin() == "" || npu.Cores == nil || npu.MaxClockMHz == nil {
		return false
	}
	// The driver may count a spare core: a 910B1 has 24, and reports 25.
	return *n.MHz == *npu.MaxClockMHz && (*n.Cores == *npu.Cores || *n.Cores == *npu.Cores-1)
}

// NPU returns the row of an NPU's bin, or nil. A family's row does not count, since its bins differ by half.
func (h Hardware) NPU(npu record.NPU) *NPU {
	for i, row := range h.NPUs {
		if row.ID == pciID(npu.PCI) && row.isBinOf(npu) {
			return &h.NPUs[i]
		}
	}
	return nil
}

// NameOf is the driver's name for a device, with its bin where the driver does not tell that, as on an A3.
func (h Hardware) NameOf(host *record.Fingerprint, device record.PCIDevice, name string) string {
	for _, npu := range host.NPUs {
		if row := h.NPU(npu); row != nil && row.Chip == "" && npu.PCI.Address == device.Address {
			return name + " " + row.Model
		}
	}
	return name
}

// otherBin judges an order that a device's name and family do not meet, and names the bin that was delivered.
// An NPU of the ordered family whose bin is unknown may yet be the right one.
func (h Hardware) otherBin(ordered, told []string, device record.PCIDevice, family string) (string, record.Status) {
	status := record.Fail
	isSize := func(word string) bool { return strings.HasSuffix(word, "gb") }
	for _, row := range h.NPUs {
		switch own := modelWords(row.Model); {
		case row.ID != pciID(device):
		case row.bin() != "" && allAmong(own, told):
			_, size, _ := strings.Cut(family, " (")
			return text.Join(" (", row.Model, size), record.Fail
		case row.bin() == "" && !slices.ContainsFunc(ordered, isSize) &&
			slices.ContainsFunc(ordered, func(word string) bool { return slices.Contains(own, word) }):
			status = record.Incomplete
		}
	}
	return family, status
}

// Theoretical is one die's rate for a kind of matrix product, in TFLOPS or TOPS. The row may be nil.
func (n *NPU) Theoretical(kind string) (rate float64, known bool) {
	switch {
	case n == nil:
	case (kind == "fp16" || kind == "bf16") && n.FP16TFLOPS != nil:
		return *n.FP16TFLOPS, true
	case kind == "int8" && n.INT8TOPS != nil:
		return *n.INT8TOPS, true
	}
	return 0, false
}
