package nvidia

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

// wear gives the counts that each GPU keeps in its InfoROM.
func wear(f *record.Fingerprint) (all []collect.Wear) {
	gauge := func(key, what string) collect.Gauge[record.GPU] {
		return collect.Gauge[record.GPU]{Key: key, What: what, Read: func(gpu *record.GPU) *uint64 {
			if count, known := countsOf(gpu)[key]; known {
				return &count
			}
			return nil
		}}
	}
	table := []collect.Gauge[record.GPU]{
		gauge("ecc.aggregate_uncorrected", "uncorrectable memory errors"),
		gauge("ecc.aggregate_corrected", "corrected memory errors"),
		gauge("row_remaps.uncorrectable", "rows remapped for uncorrectable errors"),
		gauge("row_remaps.correctable", "rows remapped for correctable errors"),
	}
	for i := range f.GPUs {
		all = append(all, collect.ReadWear(table, "GPU", f.GPUs[i].PCI.Address, &f.GPUs[i])...)
	}
	return all
}
