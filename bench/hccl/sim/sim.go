// Package sim simulates hccl_test for tests. The appliance never links it.
package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Programs lists what it simulates.
func Programs() []kit.Program {
	is := func(command []string) bool { return strings.HasSuffix(command[0], "_test") }
	return []kit.Program{{Is: is, Wrapped: true, Print: hccl}}
}

// hccl prints as the tool's source does, and like it exits 0 after a wrong result.
// No healthy rate is published: these are three quarters of the links.
func hccl(j kit.Job) kit.Output {
	npus, collective := j.Process.Devices.NPUs, strings.TrimSuffix(j.Command[0], "_test")
	ranks, top := len(npus)*max(len(j.Group), 1), 147.0
	if j.Group != nil {
		top = 88
	}
	if collective == "broadcast" {
		top /= 2
	}
	size, last := int64(j.Number("-b")), int64(j.Number("-e"))
	if collective != "all_reduce" && collective != "broadcast" {
		size -= size % int64(ranks)
	}
	top *= j.Planted(j.NPUWork(collective, kit.NVLink, npus...))

	var text strings.Builder
	fmt.Fprintf(&text, "the minbytes is %d, maxbytes is %d, iters is %s, warmup_iters is %s\n",
		size, last, j.Flag("-n"), j.Flag("-w"))
	text.WriteString("data_size(Bytes): | aveg_time(us): | alg_bandwidth(GB/s): | check_result:\n")
	out, wrong := kit.Output{Seconds: 12}, wrongRanks(j, collective, ranks)
	for ; size <= last; size *= 2 {
		micros := (60 + float64(size)*bench.BusFactor(collective, ranks)/(top*1e3)) / j.Jitter()
		out.Seconds += micros / 1e6 * (j.Number("-w") + j.Number("-n") + 1)
		row, check := fmt.Sprintf("%-17d | %-14.2f | %-20.5f | ", size, micros, float64(size)/micros/1e3), "success"
		if 2*size > last {
			for _, rank := range wrong {
				fmt.Fprintf(&text, "total err is 3\nlocal rank_id %d, check result failed, %sfailed\n", rank, row)
			}
			if slices.Contains(wrong, 0) {
				check = "failed"
			}
		}
		text.WriteString(row + check + "\n")
	}
	out.Stdout = text.String()
	return out
}

// wrongRanks has a bad NPU spoil all results of an all_reduce, and only its own of the other collectives.
func wrongRanks(j kit.Job, collective string, ranks int) (wrong []int) {
	for rank := range ranks {
		npus := j.Process.Devices.NPUs
		if collective != "all_reduce" {
			npus = npus[rank%len(npus):][:1]
		}
		if j.Wrong(j.NPUWork(collective, kit.NVLink, npus...)) > 0 {
			wrong = append(wrong, rank)
		}
	}
	return wrong
}
