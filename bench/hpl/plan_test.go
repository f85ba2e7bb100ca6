package hpl

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func cuda(t *testing.T, edit func(*CUDAParams)) *CUDAParams {
	t.Helper()
	p := CUDA().New().(*CUDAParams)
	edit(p)
	if err := p.Check(); err != nil {
		t.Fatal(err)
	}
	return p
}

// dat is a real input file that prints to standard output, with some lines replaced.
func dat(t testing.TB, edits map[int]string) string {
	t.Helper()
	lines := strings.Split(load(t, "testdata/hpccinf.txt"), "\n")
	lines[deviceLine-1] = "6"
	for number, line := range edits {
		lines[number-1] = line
	}
	return strings.Join(lines, "\n")
}

func planned(t *testing.T, b bench.Benchmark, host *record.Fingerprint) (record.Process, []shape) {
	t.Helper()
	plan := b.Plan(host, 0)
	if len(plan.Steps) != 1 || plan.Problems != nil {
		t.Fatalf("the plan is %+v", plan)
	}
	process := plan.Steps[0].Processes[0]
	in, err := parseInput(process.Files[inputFile])
	if err != nil {
		t.Fatal(err)
	}
	return process, in.shapes()
}

func TestProblemFitsTheGPUs(t *testing.T) {
	for _, c := range []struct {
		gpus int
		edit func(*CUDAParams)
		want shape
	}{
		{8, func(*CUDAParams) {}, shape{261120, 1024, 4, 2}},
		{7, func(*CUDAParams) {}, shape{243712, 1024, 7, 1}},
		{4, func(*CUDAParams) {}, shape{184320, 1024, 2, 2}},
		{1, func(*CUDAParams) {}, shape{92160, 1024, 1, 1}},
		{8, func(p *CUDAParams) { p.MemoryPercent, p.NB, p.Q = 20, 1000, 8 }, shape{130000, 1000, 1, 8}},
		{8, func(p *CUDAParams) { p.N, p.P = 500, 2 }, shape{500, 500, 2, 4}},
	} {
		host := rig.H100()
		host.GPUs = host.GPUs[:c.gpus]
		if _, got := planned(t, cuda(t, c.edit), host); !slices.Equal(got, []shape{c.want}) {
			t.Errorf("%d GPUs get %v, want %v", c.gpus, got, c.want)
		}
	}
}

func TestRanksArePlacedBesideTheirGPUs(t *testing.T) {
	host := rig.H100()
	command := func(edit func(*CUDAParams), want string) record.Process {
		t.Helper()
		process, _ := planned(t, cuda(t, edit), host)
		if got := strings.Join(process.Command, " "); !strings.HasSuffix(got, want) || process.Env[emulationSwitch] != "0" {
			t.Errorf("the command is %s in %v, want %s", got, process.Env, want)
		}
		return process
	}
	command(func(*CUDAParams) {}, "-np 8 hpl.sh --dat HPL.dat --gpu-affinity 0:1:2:3:4:5:6:7 --cpu-affinity "+
		"0-7,64-71:8-15,72-79:16-23,80-87:24-31,88-95:32-39,96-103:40-47,104-111:48-55,112-119:56-63,120-127 --mem-affinity 0:0:0:0:1:1:1:1 --no-multinode")
	command(func(p *CUDAParams) { p.Program = "XHPL" }, "-np 8 xhpl")

	var names []string
	for _, adapter := range host.RDMA[:8] {
		names = append(names, adapter.Name)
	}
	rdma := func(p *CUDAParams) { p.RDMA = true }
	if process := command(rdma, "--ucx-affinity "+strings.Join(names, ":")); len(process.Devices.RDMA) != 8 || !process.Network {
		t.Errorf("the process is %+v", process)
	}
	host.RDMA[7].Ports[0].State, names[7] = "down", names[4]
	command(rdma, "--ucx-affinity "+strings.Join(names, ":"))

	host.NUMA[0].CPUs, host.NUMA[1].CPUs, host.NUMA[1].MemoryBytes = "0,2", "1,3", nil
	command(func(*CUDAParams) {}, "--cpu-affinity 0,2:0,2:0,2:0,2:1,3:1,3:1,3:1,3 --no-multinode")
	host.GPUs[3].PCI.NUMA = nil
	command(func(*CUDAParams) {}, "--gpu-affinity 0:1:2:3:4:5:6:7 --no-multinode")
}

func TestCPURanks(t *testing.T) {
	for _, c := range []struct {
		edit func(*CPUParams)
		want shape
	}{
		{func(*CPUParams) {}, shape{23040, 192, 8, 8}},
		{func(p *CPUParams) { p.Ranks = 6 }, shape{6912, 192, 2, 3}},
		{func(p *CPUParams) { p.P, p.Q, p.N = 3, 1, 999 }, shape{999, 192, 3, 1}},
		{func(p *CPUParams) { p.Dat = dat(t, nil) }, shape{1000, 80, 1, 2}},
	} {
		p := CPU().New().(*CPUParams)
		c.edit(p)
		process, got := planned(t, p, rig.Plain())
		if want := fmt.Sprintf("-np %d sh hpcc.sh", c.want.p*c.want.q); !slices.Equal(got, []shape{c.want}) || !strings.HasSuffix(strings.Join(process.Command, " "), want) {
			t.Errorf("%v solves %v, want %v", process.Command, got, c.want)
		}
	}
}

func TestHostsThatCannotRunIt(t *testing.T) {
	unknown, unplugged, huge := rig.H100(), rig.H100(), CPU().New().(*CPUParams)
	unknown.GPUs[2].MemoryBytes, unknown.CPU.Cores, unplugged.RDMA, huge.N = nil, nil, nil, 1e6
	for says, plan := range map[string]bench.Plan{
		"no NVIDIA GPU":            CUDA().New().Plan(rig.Plain(), 0),
		"memory is unknown":        CUDA().New().Plan(unknown, 0),
		"cores is unknown":         CPU().New().Plan(unknown, 0),
		"does not fit":             huge.Plan(rig.Plain(), 0),
		"no RDMA adapter":          cuda(t, func(p *CUDAParams) { p.RDMA = true }).Plan(unplugged, 0),
		"3×2 does not match the 8": cuda(t, func(p *CUDAParams) { p.P = 3 }).Plan(rig.H100(), 0),
		"1×2 does not match the 8": cuda(t, func(p *CUDAParams) { p.Dat = dat(t, nil) }).Plan(rig.H100(), 0),
	} {
		if plan.Steps != nil || !strings.Contains(fmt.Sprint(plan.Problems), says) {
			t.Errorf("want %q, got %+v", says, plan)
		}
	}
}

func TestBadParameters(t *testing.T) {
	with := func(edits map[int]string) func(*CPUParams) { return func(p *CPUParams) { p.Dat = dat(t, edits) } }
	for says, edit := range map[string]func(*CPUParams){
		"program":                      func(p *CPUParams) { p.Program = "xhpl; reboot" },
		"n: -1":                        func(p *CPUParams) { p.N = -1 },
		"less than one block":          func(p *CPUParams) { p.N, p.NB = 10, 20 },
		"threshold: a threshold of 0":  func(p *CPUParams) { p.Threshold = 0 },
		"2×2 does not match the 3":     func(p *CPUParams) { p.P, p.Q, p.Ranks = 2, 2, 3 },
		"take those keys out":          func(p *CPUParams) { p.Dat, p.N = dat(t, nil), 5000 },
		"this has 1":                   func(p *CPUParams) { p.Dat = "/etc/HPL.dat" },
		"results to a file":            with(map[int]string{4: "8"}),
		"-16 would let a wrong":        with(map[int]string{13: "-16.0"}),
		"1e+30 would let a wrong":      with(map[int]string{13: "1e30"}),
		`"nan" is not a number`:        with(map[int]string{13: "nan"}),
		`line 6 (N): "Ns" is not a`:    with(map[int]string{5: "2"}),
		"line 6 (N) needs 3 values":    with(map[int]string{5: "3"}),
		"1.5 is out of range":          with(map[int]string{11: "1.5"}),
		"1×1 does not match the 2":     with(map[int]string{10: "2", 11: "1 1", 12: "2 1"}),
		"ranks, over the limit of 409": with(map[int]string{11: "4000", 12: "4000"}),
	} {
		p := CPU().New().(*CPUParams)
		edit(p)
		if err := p.Check(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("want %q, got %v", says, err)
		}
	}
}

func FuzzInput(f *testing.F) {
	f.Add(dat(f, nil))
	f.Add("\ufeff" + strings.ReplaceAll(dat(f, map[int]string{4: "7", 5: "2", 6: "100\t  200", 13: "1e-3"}), "\n", "\r\n"))
	f.Fuzz(func(t *testing.T, file string) {
		in, err := parseInput(file)
		if err != nil {
			return
		}
		if again, err := parseInput(in.String()); err != nil || !reflect.DeepEqual(in, again) {
			t.Errorf("%v reads back as %v (%v)", in, again, err)
		}
	})
}
