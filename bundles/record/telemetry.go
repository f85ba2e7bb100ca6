package record

import "strconv"

// Sample is one reading of one GPU's sensors: a row of telemetry.csv.
type Sample struct {
	// Seconds counts from the start of the attempt.
	Seconds        float64  `json:"seconds"`
	GPU            string   `json:"gpu"` // UUID
	PowerWatts     *float64 `json:"power_w,omitempty"`
	TemperatureC   *int     `json:"temperature_c,omitempty"`
	MemoryTempC    *int     `json:"memory_temperature_c,omitempty"`
	SMClockMHz     *int     `json:"sm_clock_mhz,omitempty"`
	MemoryClockMHz *int     `json:"memory_clock_mhz,omitempty"`
	UtilisationPct *int     `json:"utilisation_pct,omitempty"`
	// Throttle is NVML's bit mask of the reasons that hold the clocks down.
	Throttle       *uint64 `json:"throttle,omitempty"`
	PCIeGeneration *int    `json:"pcie_generation,omitempty"`
	PCIeWidth      *int    `json:"pcie_width,omitempty"`
}

// SampleHeader is the first row of telemetry.csv.
func SampleHeader() []string {
	return []string{
		"seconds", "gpu", "power_w", "temperature_c", "memory_temperature_c", "sm_clock_mhz",
		"memory_clock_mhz", "utilisation_pct", "throttle", "pcie_generation", "pcie_width",
	}
}

// Row gives the cells under SampleHeader. An unknown value is an empty cell.
func (s Sample) Row() []string {
	return []string{
		strconv.FormatFloat(s.Seconds, 'f', 3, 64), s.GPU, cell(s.PowerWatts), cell(s.TemperatureC),
		cell(s.MemoryTempC), cell(s.SMClockMHz), cell(s.MemoryClockMHz), cell(s.UtilisationPct),
		cell(s.Throttle), cell(s.PCIeGeneration), cell(s.PCIeWidth),
	}
}

func cell[T int | uint64 | float64](value *T) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(float64(*value), 'f', -1, 64)
}
