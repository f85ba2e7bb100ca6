package nccl

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

func TestPlanOfEightGPUs(t *testing.T) {
	plan := defaults().Plan(hostOf(8), 1)
	if len(plan.Steps) != 6 || len(plan.Problems) != 0 {
		t.Fatalf("%d steps and %v", len(plan.Steps), plan.Problems)
	}
	seconds := 0.0
	for i, step := range plan.Steps {
		process := step.Processes[0]
		want := "-np 8 " + collectives()[i] + "_perf -b 8 -e 8589934592 -f 2 -g 1 -c 1 -w 5 -n 20"
		if command := strings.Join(process.Command, " "); !strings.HasPrefix(command, "mpirun ") || !strings.HasSuffix(command, want) {
			t.Errorf("the command is %s", command)
		}
		if len(process.Devices.GPUs) != 8 || process.Devices.RDMA != nil || process.Network || !process.SharedMemory || process.Env["NCCL_P2P_DISABLE"] != "" {
			t.Errorf("the process is %+v", process)
		}
		seconds += step.ExpectSeconds
	}
	if seconds > 240 {
		t.Errorf("it plans %g s", seconds)
	}
}

func TestTheLargestSizeFitsTheSmallestGPU(t *testing.T) {
	for mebibytes, want := range map[uint64]int64{8192: 1 << 30, 15360: 2 << 30, 24564: 4 << 30, 32768: 8 << 30, 81559: 8 << 30, 183359: 8 << 30} {
		host := hostOf(2)
		*host.GPUs[1].MemoryBytes = mebibytes << 20
		// CUDA reports less than NVML does, and the tool keeps back 1 GiB and more.
		usable := int64(mebibytes<<20) * 97 / 100
		if room := (usable - min(usable>>34+1, 4)<<30 - 1<<30) / 3; want > room {
			t.Errorf("%d MiB: the tool would reduce %d to %d", mebibytes, want, room)
		}
		if command := fmt.Sprint(defaults().Plan(host, 1).Steps[0].Processes[0].Command); !strings.Contains(command, fmt.Sprintf("-e %d ", want)) {
			t.Errorf("%d MiB: %s", mebibytes, command)
		}
	}
}

func TestPlanOverPCIeHasFewerIterations(t *testing.T) {
	host := hostOf(4)
	for i := range host.GPUs {
		host.GPUs[i].NVLinks = []record.NVLink{{Active: true, Remote: host.GPUs[i^1].PCI.Address}}
	}
	if command := fmt.Sprint(defaults().Plan(host, 1).Steps[0].Processes[0].Command); !strings.HasSuffix(command, "-w 2 -n 5]") {
		t.Error(command)
	}
}

func TestPlanThroughAdapters(t *testing.T) {
	each := func(change func(*record.Port), adapters ...int) func(*record.Fingerprint) {
		return func(host *record.Fingerprint) {
			for _, i := range adapters {
				change(&host.RDMA[i].Ports[0])
			}
		}
	}
	down := func(port *record.Port) { port.State = "down" }
	storage := func(port *record.Port) { port.LinkLayer, port.RateGbps = record.Ethernet, new(100.0) }
	for name, c := range map[string]struct {
		change   func(*record.Fingerprint)
		adapters []string
		ports    string
		status   record.Status
		words    string
	}{
		"all up":        {each(down), nil, "=mlx5_4:1,mlx5_1:1,mlx5_6:1,mlx5_0:1,mlx5_3:1,mlx5_7:1,mlx5_5:1,mlx5_2:1", record.Pass, ""},
		"some down":     {each(down, 0, 1, 2, 3, 4, 5), nil, "=mlx5_5:1,mlx5_2:1", record.Pass, "mlx5_4:1, mlx5_1:1"},
		"storage ports": {each(storage, 0, 1, 2, 3, 4), nil, "=mlx5_7:1,mlx5_5:1,mlx5_2:1", record.Pass, "mlx5_3:1"},
		"named":         {each(storage, 0), []string{"mlx5_1", "mlx5_4"}, "=mlx5_4:1,mlx5_1:1", record.Pass, ""},
		"named, down":   {each(down, 0), []string{"mlx5_1", "mlx5_4"}, "", record.Incomplete, "mlx5_4 is missing or has no active port"},
		"all down":      {each(down, 0, 1, 2, 3, 4, 5, 6, 7), nil, "", record.Incomplete, "no RDMA port is active"},
		"one GPU":       {func(host *record.Fingerprint) { host.GPUs = host.GPUs[:1] }, nil, "", record.Pass, "not applicable"},
		"no GPU":        {func(host *record.Fingerprint) { host.GPUs = nil }, nil, "", record.Incomplete, "no NVIDIA GPU"},
	} {
		t.Run(name, func(t *testing.T) {
			p, host := defaults(), hostOf(8)
			p.ForceNetwork, p.Adapters = true, c.adapters
			c.change(host)
			plan := p.Plan(host, 1)
			expect(t, bench.Reading{Problems: plan.Problems}, c.status, c.words)
			if (len(plan.Steps) == 0) != (c.ports == "") {
				t.Fatalf("%d steps", len(plan.Steps))
			}
			for _, step := range plan.Steps {
				got := step.Processes[0]
				if got.Env["NCCL_IB_HCA"] != c.ports || len(got.Devices.RDMA) != strings.Count(c.ports, ":") || !got.Network ||
					got.Env["NCCL_P2P_DISABLE"]+got.Env["NCCL_SHM_DISABLE"]+got.Env["NCCL_NVLS_ENABLE"]+got.Env["NCCL_IB_DISABLE"] != "1100" {
					t.Errorf("%+v", got)
				}
			}
		})
	}
}

func TestCheck(t *testing.T) {
	for words, change := range map[string]func(*Params){
		"<nil>":                      func(p *Params) { p.Collectives, p.MaxSize = []string{" All_Reduce"}, 1<<30 },
		"collectives: unknown value": func(p *Params) { p.Collectives = []string{"hypercube"} },
		"below min_size":             func(p *Params) { p.MinSize, p.MaxSize = 64, 32 },
		"never runs 1 GiB":           func(p *Params) { p.Factor, p.MaxSize = 4, 1<<30 },
		"factor: 1 is out of range":  func(p *Params) { p.Factor = 1 },
		"only with force_network":    func(p *Params) { p.Adapters = []string{"mlx5_0"} },
		"no adapter's name":          func(p *Params) { p.ForceNetwork, p.Adapters = true, []string{"a,b"} },
	} {
		p := defaults()
		change(p)
		if err := p.Check(); !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("want %q, got %v", words, err)
		}
	}
}

func TestEveryRankCountGivesTheSizesThatWereAskedFor(t *testing.T) {
	p := defaults()
	for gpus := 1; gpus <= 8; gpus++ {
		for _, step := range p.Plan(hostOf(gpus), 1).Steps {
			r := p.Read(step, []bench.Output{{Stdout: printed(step)}})
			busbw := values(r, "busbw", "size=8589934592", "collective="+step.ID)
			if len(r.Problems) > 0 || len(busbw) != min(gpus-1, 1) || len(values(r, "time", "size=1024")) != 1 {
				t.Errorf("%s on %d GPUs: %v, %v", step.ID, gpus, busbw, r.Problems)
			}
			for _, m := range r.Measurements {
				if !slices.ContainsFunc(p.Metrics(), func(metric bench.Metric) bool { return metric.Name == m.Metric && metric.Unit == m.Unit }) || len(m.Labels) != 2 {
					t.Fatalf("%v is not declared", m)
				}
			}
		}
	}
}

func TestReadARealRunOnOneGPU(t *testing.T) {
	host := hostOf(1)
	host.GPUs[0].PCI.Address = "0000:00:06.0"
	p := &Params{Collectives: []string{"alltoall"}, MinSize: 1 << 20, MaxSize: 64 << 20, Factor: 4}
	plan := p.Plan(host, 1)
	expect(t, bench.Reading{Problems: plan.Problems}, record.Pass, "not applicable")
	r := p.Read(plan.Steps[0], []bench.Output{{Stdout: load(t, "testdata/alltoall-debug.txt")}})
	if len(r.Problems) > 0 || len(r.Measurements) != 4 || !slices.Equal(values(r, "time"), []float64{6.47, 9.49, 10.91, 34.98}) || r.Facts["nccl"] != "2.28.3+cuda13.0" {
		t.Errorf("%+v", r)
	}
}

// lastRow is the end of the sweep that printed gives for all_reduce on eight GPUs.
const lastRow = "  8589934592 2147483648 float sum -1 34379.7 249.85 437.25 0 34379.7 249.85 437.25 0\n"

func TestReadFaults(t *testing.T) {
	p := defaults()
	step := p.Plan(hostOf(8), 1).Steps[0]
	good := printed(step)
	for name, c := range map[string]struct {
		edits  []string
		status record.Status
		words  string
	}{
		"wrong values":        {[]string{"437.25 0 ", "437.25 2.96744e+09 "}, record.Fail, "wrong values in 1 row, first at 8 GiB"},
		"wrong in place":      {[]string{"437.25 0\n", "437.25 3\n"}, record.Fail, "wrong values"},
		"wrong, then cut":     {[]string{"0.00 0 ", "0.00 1 ", lastRow, "", "# Out of", "#"}, record.Fail, "wrong values"},
		"unchecked row":       {[]string{"437.25 0 ", "437.25 nan "}, record.Incomplete, "the check of the data"},
		"lost row":            {[]string{lastRow, ""}, record.Incomplete, "no result for 8 GiB"},
		"reduced":             {[]string{lastRow, "", "#  size", "# Reducing maxBytes to 7000000000 due to memory limitation\n#  size"}, record.Incomplete, "reduced from 8 GiB"},
		"busbw against algbw": {[]string{"249.85 437.25", "249.85 487.25"}, record.Incomplete, "busbw of 487.25 GB/s does not follow"},
		"algbw against time":  {[]string{"34379.7", "44379.7"}, record.Incomplete, "algbw of 249.85 GB/s does not follow"},
		"not a number":        {[]string{"249.85 437.25", "inf inf"}, record.Incomplete, "not all measurements"},
		"a rank short":        {[]string{"#  Rank  7", "#"}, record.Incomplete, "7 ranks on 8 GPUs"},
		"another GPU":         {[]string{"[0000:", "[0001:"}, record.Incomplete, "rank 0 ran on GPU 0001:"},
		"split":               {[]string{"7 Group  0", "7 Group  1"}, record.Incomplete, "separate groups"},
		"another collective":  {[]string{"starting: all_reduce", "starting: reduce"}, record.Incomplete, "ran reduce, not all_reduce"},
		"another sweep":       {[]string{"minBytes 8", "minBytes 16"}, record.Incomplete, "another sweep"},
		"built without MPI":   {[]string{good, good + good}, record.Incomplete, "without MPI"},
		"usage":               {[]string{good, load(t, "testdata/nccl-help.txt")}, record.Incomplete, "no result"},
		"nothing":             {[]string{good, ""}, record.Incomplete, "no result"},
		"an error":            {[]string{lastRow, "4f2a: Test CUDA failure common.cu:1 'out of memory'\n"}, record.Incomplete, "out of memory"},
	} {
		t.Run(name, func(t *testing.T) {
			r := p.Read(step, []bench.Output{{Stdout: edit(t, good, c.edits...)}})
			expect(t, r, c.status, c.words)
			if got := values(r, "busbw", "size=8589934592"); got != nil {
				t.Errorf("it still gives %v", got)
			}
		})
	}
	for _, c := range [][]string{
		{"validation: 1", "validation: 0", "not checked"}, {"437.25 0 ", "437.25 N/A ", "not checked"},
		{lastRow, lastRow + lastRow, "does not belong"}, {"bandwidth    : ", "bandwidth    : 1", "the rows average"},
	} {
		expect(t, p.Read(step, []bench.Output{{Stdout: edit(t, good, c[:2]...)}}), record.Incomplete, c[2])
	}
	expect(t, p.Read(step, []bench.Output{{Stdout: edit(t, good, "0 OK", "2 FAILED")}}), record.Fail, "2 out of bounds")
}

func TestReadTheTransport(t *testing.T) {
	const channel = "Channel 00/0 : 0[0] -> 1[1] [send] via "
	for _, c := range []struct {
		forced           bool
		debug            []string
		status           record.Status
		words, transport string
	}{
		{false, []string{"Using network Socket", channel + "P2P/CUMEM"}, record.Pass, "", "P2P"},
		{false, []string{channel + "SHM/direct/direct", channel + "NET/Socket/0"}, record.Warn, "TCP sockets", "NET/Socket, SHM"},
		{true, []string{"NET/IB : Using [0]mlx5_4:1/IB [RO]; OOB lo:127.0.0.1<0>", channel + "NET/IBext_v8/1/GDRDMA"}, record.Pass, "", "NET/IBext_v8/GDRDMA"},
		{true, []string{"NET/IB : Using [0]mlx5_9:1/RoCE", channel + "NET/IB/0"}, record.Warn, "port=mlx5_4:1", "NET/IB"},
		{true, []string{"Using network Socket"}, record.Fail, "fell back to TCP sockets", ""},
		{true, []string{channel + "NET/IB/0", channel + "NET/Socket/0"}, record.Fail, "fell back", "NET/IB, NET/Socket"},
		{true, []string{channel + "NET/IB/0", channel + "P2P/IPC"}, record.Incomplete, "used P2P", "NET/IB, P2P"},
		{true, []string{"Using network IB"}, record.Incomplete, "did not say", ""},
	} {
		p := defaults()
		p.ForceNetwork, p.Adapters = c.forced, []string{"mlx5_4"}
		step := p.Plan(hostOf(8), 1).Steps[0]
		stderr := ""
		for _, line := range c.debug {
			stderr += "4f2a:7:9 [0] NCCL INFO " + line + "\n"
		}
		r := p.Read(step, []bench.Output{{Stdout: printed(step), Stderr: stderr}})
		expect(t, r, c.status, c.words)
		if r.Facts["transport"] != c.transport || (len(r.Measurements) == 0) != (c.status.Rank() >= record.Incomplete.Rank()) {
			t.Errorf("%q: %v and %d measurements", c.debug, r.Facts, len(r.Measurements))
		}
	}
}
