package compare

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/all"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const suite = "name: short\nbenchmarks: [{use: gemm, with: {types: [bf16]}}, {use: memory}]"

func simulate(t *testing.T, c sim.Config) Run {
	t.Helper()
	c.Noise = 0.002
	ev, results := sim.Run(t, c).Grade(t)
	return Run{Name: "run.tgz", ID: "id", Evidence: ev, Results: results, Odometer: ReadOdometer(ev.Hosts)}
}

func printed(t *testing.T, d Diff, wants ...string) {
	t.Helper()
	var out strings.Builder
	d.WriteText(&out)
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
	if _, err := json.Marshal(d); err != nil || strings.Contains(got, "\x1b") {
		t.Errorf("%v, or an escape code in %q", err, got)
	}
}

func useOf(name string) use {
	list := all.Benchmarks()
	i := slices.IndexFunc(list, func(d bench.Definition) bool { return d.Name == name })
	return use{name, list[i].New().Metrics()}
}

func TestTolerances(t *testing.T) {
	for _, c := range []struct {
		use, metric, unit string
		same              bool
		a, b              float64
		want              Movement
	}{
		{"gemm", "sustained", "TFLOPS", true, 700, 679, Within},
		{"gemm", "sustained", "TFLOPS", true, 700, 678.9, Worse},
		{"gemm", "sustained", "TFLOPS", false, 700, 665, Within},
		{"gemm", "sustained", "TFLOPS", false, 700, 650, Worse},
		{"gemm", "sustained", "TFLOPS", true, 700, 750, Better},
		{"memory", "bandwidth", "GB/s", true, 4390, 4250, Worse},
		{"memory", "transfer", "GB/s", true, 55, 48, Within},
		{"memory", "transfer", "GB/s", false, 55, 27, Worse},
		{"perftest-cuda", "latency", "µs", true, 2, 3, Worse},
		{"perftest", "latency", "µs", true, 2, 1, Better},
		{"dcgm", "passed", "", true, 1, 0, Worse},
		{"custom", "read", "GB/s", true, 5, 7, Better},
		{"custom", "errors", "", true, 0, 1, Worse},
		{"custom", "score", "", true, 5, 4, Worse},
	} {
		tolerance := useOf(c.use).tolerance(record.Measurement{Metric: c.metric, Unit: c.unit}, c.same)
		if got := tolerance.judge(c.a, c.b); got != c.want {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

func TestUnchangedServer(t *testing.T) {
	d := Compare(simulate(t, sim.Config{Suite: suite, Seed: 1}), simulate(t, sim.Config{Suite: suite, Seed: 2}))
	if d.Hardware.Identity != SameHardware || len(d.Hardware.Firmware)+len(d.Software) > 0 || len(d.Figures) == 0 ||
		slices.ContainsFunc(d.Figures, func(f Figure) bool { return f.Movement != Within }) {
		t.Errorf("%+v", d)
	}
}

func TestRepairedServer(t *testing.T) {
	host := rig.HGX()
	old := slices.Clone(host.GPUs)
	host.GPUs[0].Serial, host.GPUs[0].UUID = "NEW\x1b[2J", "GPU-00000000-1111-2222-3333-444444444444"
	host.GPUs[1].Serial, host.GPUs[1].UUID, host.GPUs[2].Serial, host.GPUs[2].UUID = old[2].Serial, old[2].UUID,
		old[1].Serial, old[1].UUID
	host.GPUs[3].VBIOS, host.NVIDIA.Version, host.System.BIOSVersion, host.RDMA[0].Firmware = "99.00", "999.1", "9.9",
		"77.7"
	host.Memory.DIMMs = host.Memory.DIMMs[1:]
	a := simulate(t, sim.Config{Suite: suite})
	b := simulate(t, sim.Config{
		Suite: strings.Replace(suite, "[bf16]", "[fp8]", 1), Host: host,
		Fault: sim.Fault{Scale: sim.Slow(old[2].PCI.Address, sim.HBM, 0.9)},
	})
	b.Evidence.Run.Sessions[0].Images[0].Digest = "sha256:new"
	d := Compare(a, b)
	printed(t, d, "NOT THE SAME: 2 parts", "GPU "+old[0].PCI.Address+" swapped", "GPU "+old[2].PCI.Address+" moved",
		"removed",
		"VBIOS "+old[3].VBIOS+" → 99.00", "→ 999.1", "→ 9.9", "→ 77.7", "→ sha256:new",
		"entry gemm types [bf16] → [fp8]",
		"worse memory bandwidth", "missing gemm sustained", "new gemm sustained")
	// The slow card is known by its place in A.
	for _, f := range d.Figures {
		if f.Metric == "bandwidth" && (f.Movement == Worse) != (f.Labels["gpu"] == old[1].PCI.Address) {
			t.Errorf("%+v", f)
		}
	}
}

func TestIdentity(t *testing.T) {
	bare := func(serial string) *record.Fingerprint {
		return &record.Fingerprint{System: record.System{Serial: serial}}
	}
	edited := func(edit func(*record.Fingerprint)) *record.Fingerprint { host := rig.HGX(); edit(host); return host }
	for name, c := range map[string]struct {
		a, b *record.Fingerprint
		want Identity
	}{
		"no serials":       {bare(""), bare(""), UnknownHardware},
		"filler":           {bare("To Be Filled By O.E.M."), bare("To Be Filled By O.E.M."), UnknownHardware},
		"another serial":   {bare("A1"), bare("A2"), OtherHardware},
		"unread as a user": {rig.HGX(), edited(func(h *record.Fingerprint) { h.System.Serial, h.System.UUID, h.Memory.DIMMs = "", "", nil }), SameHardware},
		"a borrowed serial": {
			rig.HGX(), edited(func(h *record.Fingerprint) { h.GPUs[0].UUID = "GPU-other" }), ChangedHardware,
		},
		"a nameless GPU": {
			rig.HGX(), edited(func(h *record.Fingerprint) { h.GPUs[0].UUID, h.GPUs[0].Serial = "", "" }),
			UnknownHardware,
		},
		"a GPU less": {rig.HGX(), edited(func(h *record.Fingerprint) { h.GPUs = h.GPUs[1:] }), ChangedHardware},
	} {
		if got := Hosts(c.a, c.b).Identity; got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}
