package torch

import (
	"fmt"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Examine is bench.ExamineEvents for a process with a rank on each of its devices. It gives timed each line that has
// a time, with the PCI address of its GPU or "". timed returns the seconds of work that the line adds.
func Examine[T any](a bench.Auditor, p bench.Ran, timed func(gpu string, line T) (seconds float64)) {
	for i, d := range DevicesOf(p.Process) {
		own, gpu := p, d.Labels[bench.LabelGPU]
		if gpu != "" {
			own.Devices = record.Devices{GPUs: p.Devices.GPUs[i : i+1]}
		}
		var timings []string
		worked := 0.0
		for text := range strings.Lines(p.Stdout) {
			var l struct {
				Event, UUID, Name string
				SMs               int
				Seconds           float64
				MemoryBytes       float64 `json:"memory_bytes"`
			}
			var line T
			switch {
			case record.Unmarshal([]byte(text), &l) != nil || l.UUID != d.ID:
			case l.Event == "device" && gpu != "":
				a.NamedDevice(own, bench.Event{UUID: l.UUID, Name: l.Name, SMs: l.SMs, MemoryBytes: l.MemoryBytes})
			case l.Seconds > 0 && record.Unmarshal([]byte(text), &line) == nil:
				timings = append(timings, fmt.Sprint(l.Seconds))
				worked += timed(gpu, line)
			}
		}
		a.Work(own, worked)
		if worked >= 1 {
			a.Remember(own, timings, len(timings) >= 3)
		}
	}
}
