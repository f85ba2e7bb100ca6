package nccl

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func defaults() *Params { return Definition().New().(*Params) }

func hostOf(gpus int) *record.Fingerprint {
	host := rig.H100()
	host.GPUs = host.GPUs[:gpus]
	return host
}

func load(t testing.TB, file string) string {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// printed is what a healthy host prints for a step: 20 µs and 250 GB/s.
func printed(step record.Step) string {
	process := step.Processes[0]
	option := func(flag string) int64 { return whole(process.Command[slices.Index(process.Command, flag)+1]) }
	collective, ranks := step.ID, int64(len(process.Devices.GPUs))
	var out strings.Builder
	fmt.Fprintf(&out, "# nccl-tests version 2.18.3 nccl-headers=23004 nccl-library=23004\n# Collective test starting: %s_perf\n", collective)
	fmt.Fprintf(&out, "# nThread 1 nGpus 1 minBytes %d maxBytes %d step: %d(factor) warmup iters: 5 iters: 20 validation: 1\n", option("-b"), option("-e"), option("-f"))
	for i, gpu := range process.Devices.GPUs {
		fmt.Fprintf(&out, "#  Rank %2d Group  0 Pid 7 on 4f2a device %2d [%s] H100\n", i, i, strings.TrimSuffix(gpu.PCI, ".0"))
	}
	out.WriteString("#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n")
	factor, share, inPlace := float64(ranks-1)/float64(ranks), 16*ranks, "0"
	switch collective {
	case "all_reduce":
		factor, share = 2*factor, 1
	case "broadcast", "sendrecv":
		factor, share = 1, 1
	}
	if collective == "alltoall" || collective == "sendrecv" {
		inPlace = "N/A"
	}
	total, rows := 0.0, 0.0
	for asked := option("-b"); asked <= option("-e"); asked *= option("-f") {
		size := asked / share * share
		time := 20 + float64(size)/250e3
		rate := float64(size) / time / 1e3
		figures := fmt.Sprintf("%.1f %.2f %.2f", time, rate, rate*factor)
		fmt.Fprintf(&out, "  %d %d float sum -1 %s 0 %s %s\n", size, size/4, figures, figures, inPlace)
		total, rows = total+rate*factor, rows+1
	}
	fmt.Fprintf(&out, "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : %.6g\n#\n# Collective test concluded: %s_perf\n", total/rows, collective)
	return out.String()
}

// edit replaces the first match of each old text, which must be there.
func edit(t *testing.T, log string, oldNew ...string) string {
	t.Helper()
	for pair := range slices.Chunk(oldNew, 2) {
		if !strings.Contains(log, pair[0]) {
			t.Fatalf("the log has no %q", pair[0])
		}
		log = strings.Replace(log, pair[0], pair[1], 1)
	}
	return log
}

// values lists a metric's measurements that have the given labels, written "key=value".
func values(r bench.Reading, metric string, labels ...string) []float64 {
	var found []float64
	for _, m := range r.Measurements {
		has := strings.Fields(m.Labels.String())
		if m.Metric == metric && !slices.ContainsFunc(labels, func(label string) bool { return !slices.Contains(has, label) }) {
			found = append(found, m.Value)
		}
	}
	return found
}

func expect(t *testing.T, r bench.Reading, status record.Status, words string) {
	t.Helper()
	if r.Status() != status || !strings.Contains(fmt.Sprint(r.Problems), words) {
		t.Errorf("want %s with %q, got %s: %v", status, words, r.Status(), r.Problems)
	}
}
