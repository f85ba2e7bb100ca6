package host

import (
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// CPULoad is the checked matrix product as a load beside other work. cpus is a list such as "2-55,58-111",
// or "" for all. Those that the process may not use are skipped.
func CPULoad(duration manifests.Duration, seed uint64, cpus string) record.Process {
	flags := []string{"--n", strconv.Itoa(defaultN)}
	if cpus != "" {
		flags = append(flags, "--cpus", cpus)
	}
	return process("gemm", duration, seed, flags...)
}

// ReadCPULoad reads the output of CPULoad. It gives no figures, since the cores had other work too.
func ReadCPULoad(output bench.Output, duration manifests.Duration) bench.Reading {
	p := GEMMParams{N: defaultN, Duration: duration}
	return p.read(output, func(r *bench.Reading, _, l line) {
		idle := 0
		for _, t := range l.CPUs {
			if t.CPUSeconds < l.Seconds/20 {
				idle++
			}
		}
		if idle > 0 {
			r.Add(record.Incomplete, nil, "%d of %d threads of the matrix product hardly ran", idle, len(l.CPUs))
		}
	})
}
