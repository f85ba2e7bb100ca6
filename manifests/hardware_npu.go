package manifests

import (
	"fmt"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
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
