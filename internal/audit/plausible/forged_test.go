package plausible_test

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit/plausible"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
	"github.com/gpu-acceptance/appliance/test/sim/bound"
)

func editJSON[T any](t testing.TB, m sim.Members, name string, change func(*T)) {
	t.Helper()
	var value T
	must(t, json.Unmarshal(m[name], &value))
	change(&value)
	m.Put(t, name, value)
}

func editHosts(t testing.TB, m sim.Members, change func(*record.Fingerprint)) {
	t.Helper()
	editJSON(t, m, record.FingerprintMember(1), change)
	editJSON(t, m, record.FingerprintMember(2), change)
}

func TestRatesAboveTheCeiling(t *testing.T) {
	narrow := sim.Fault{Host: func(f *record.Fingerprint) { f.GPUs[0].PCI.Link.Width = new(8) }}
	fewLinks := sim.Fault{Host: func(f *record.Fingerprint) {
		for i := range 9 {
			f.GPUs[0].NVLinks[i].Active = false
		}
	}}
	fastDrives := scaled(30, "appliance", "")
	fastDrives.Host = func(f *record.Fingerprint) { rig.WithDrives(f) }
	overclocked := scaled(2, "linpack", "")
	overclocked.Host = func(f *record.Fingerprint) { f.GPUs[0].MaxSMClockMHz = new(9000) }
	for _, c := range []struct {
		use   string
		fault sim.Fault
		says  string
	}{
		{"gemm", scaled(1.7, "gemm", "bf16"), "GPU 0000:1a:00.0: bf16 sustained"},
		{"gemm", scaled(1.3, "gemm", "bf16"), "bf16 peak"},
		{"soak", scaled(1.8, "soak", ""), "at 1980 MHz"},
		{"linpack", scaled(1.6, "linpack", ""), "above the 66.908"},
		{"linpack", overclocked, "GPU 0000:1a:00.0: fp64 solve"},
		{"hpl-cuda", scaled(1.8, "hpl.sh", ""), "HPL"},
		{"memory", scaled(1.3, "memory", "triad"), "triad"},
		{"memory", scaled(1.3, "memory", "h2d"), "PCIe 5 x16"},
		{"memory", narrow, "PCIe 5 x8"},
		{"nvbandwidth", scaled(1.3, "nvbandwidth", "host_to_device_memcpy"), "PCIe 5 x16"},
		{"nvbandwidth", scaled(1.5, "nvbandwidth", "device_to_device_memcpy"), "18 NVLinks"},
		{"nvbandwidth", fewLinks, "9 NVLinks"},
		{"nccl-tests", scaled(1.6, "all_gather_perf", ""), "all_gather busbw"},
		{"nccl-tests", scaled(2.2, "all_reduce_perf", ""), "sums in the switch"},
		{"host-gemm", scaled(8, "appliance", ""), "the host's CPUs"},
		{"host-memory", scaled(4000, "appliance", ""), "the host's CPUs"},
		{"disk-read", fastDrives, "PCIe 6 x16"},
		{"perftest", scaled(1.12, "ib_write_bw", ""), "of port mlx5_"},
		{"perftest", scaled(1.5, "ib_write_bw", ""), "its PCIe 5 x16"},
	} {
		t.Run(c.use+" "+c.says, func(t *testing.T) {
			report, _ := examine(t, sim.Run(t, sim.Config{Suite: suiteOf("{use: " + c.use + "}"), Fault: c.fault}))
			want(t, report.Breaches, plausible.ImpossibleRate, c.use, c.says)
		})
	}
}

func TestEdits(t *testing.T) {
	const first, second = "/1/gpu-0000-1a-00-0.stdout", "/1/gpu-0000-2b-00-0.stdout"
	honest := sim.Run(t, sim.Config{SampleSeconds: 1, Suite: suiteOf("{use: gemm, with: {types: [bf16, int8]}}, {use: memory}, {use: linpack}, {use: hpl-cuda}, " +
		"{use: nvbandwidth}, {use: nccl-tests, with: {collectives: [all_reduce]}}, {use: perftest, with: {tests: [write_bw]}}")})
	type edit = func(*testing.T, sim.Members)
	// replace edits the members whose names match.
	replace := func(names, pattern, with string) edit {
		return func(_ *testing.T, m sim.Members) {
			named, form := regexp.MustCompile(names), regexp.MustCompile(pattern)
			for name, data := range m {
				if named.MatchString(name) {
					m[name] = form.ReplaceAll(data, []byte(with))
				}
			}
		}
	}
	step := func(id string, change func(*record.Attempt)) edit {
		return func(t *testing.T, m sim.Members) { editJSON(t, m, record.DirOf(id, 1).Record(), change) }
	}
	hurried := func(names string) edit { return replace(names+".*step.json", `"seconds": ?[\d.]+`, `"seconds":0.1`) }
	gpus := rig.HGX().GPUs
	copied := func(id string, onto ...int) edit {
		return func(_ *testing.T, m sim.Members) {
			for _, i := range onto {
				name := "steps/" + id + "/1/gpu-" + strings.NewReplacer(":", "-", ".", "-").Replace(gpus[i].PCI.Address) + ".stdout"
				m[name] = []byte(strings.ReplaceAll(string(m["steps/"+id+first]), gpus[0].UUID, gpus[i].UUID))
			}
		}
	}
	for _, c := range []struct {
		name, code, says string
		edit
	}{
		{"a lower clock", plausible.ImpossibleRate, "at 900 MHz", replace("gemm"+first, `"clock_mhz":[\d.]+`, `"clock_mhz":900`)},
		{"a clock above the GPU's", plausible.ImpossibleClock, "at most 1980", replace("gemm"+first, `"clock_mhz":[\d.]+`, `"clock_mhz":2500`)},
		{"a clock above the sensors'", plausible.ImpossibleClock, "under load", replace("gemm"+first, `"clock_mhz":[\d.]+`, `"clock_mhz":1900`)},
		{"gemm's rate", plausible.RateDisagrees, "given as 750", replace("gemm"+first, `"tflops":[\d.]+`, `"tflops":750`)},
		{"gemm's samples", plausible.RateDisagrees, "samples", replace("gemm"+first, `"samples":\[.*?\]`, `"samples":[500,501]`)},
		{"linpack's rate", plausible.RateDisagrees, "the solve", replace("linpack"+first, `"tflops":[\d.]+`, `"tflops":55`)},
		{"memory's rate", plausible.RateDisagrees, "given as 3333", replace("memory"+first, `"passes"`, `"gbps":3333,"passes"`)},
		{"nccl's rate", plausible.RateDisagrees, "does not follow", replace("nccl.*stdout", ` 4[67]\d\.\d\d `, ` 499.00 `)},
		{"HPL's rate", plausible.RateDisagrees, "does not agree", replace("hpl.*stdout", `3\.\d+e\+05`, `3.999e+05`)},
		{"perftest's rate", plausible.RateDisagrees, "messages", replace("perftest.*stdout", `0\.04\d{4}\n`, "0.020000\n")},
		{"a short gemm", plausible.WorkOutlasts, "gemm", hurried("gemm")},
		{"a short HPL", plausible.WorkOutlasts, "hpl", hurried("hpl")},
		{"a short nccl", plausible.WorkOutlasts, "nccl", hurried("nccl")},
		{"a short perftest", plausible.WorkOutlasts, "perftest", hurried("perftest")},
		{"a short attempt", plausible.Timeline, "its attempt after 1.0 s", step("gemm", func(a *record.Attempt) { a.Seconds = new(1.0) })},
		{"no length", plausible.Timeline, "no length", step("gemm", func(a *record.Attempt) { a.Exits[0].Seconds = nil })},
		{"a short session", plausible.Timeline, "session 1 take", replace("^run.json", `"seconds": ?[\d.]+`, `"seconds":20`)},
		{"no such session", plausible.Timeline, "session 2", step("gemm", func(a *record.Attempt) { a.Session = 2 })},
		{"last year's step", plausible.Timeline, "outside its session", step("memory", func(a *record.Attempt) { a.Started = a.Started.AddDate(-1, 0, 0) })},
		{"steps at once", plausible.Timeline, "before the end of gemm", step("memory", func(a *record.Attempt) { a.Started = a.Started.Add(-12 * time.Second) })},
		{"idle sensors", plausible.NoLoad, "linpack: GPU 0000:2b:00.0", replace("linpack.*csv", `(`+gpus[1].UUID+`),[\d.]+((,\d+){4}),100,`, `$1,110$2,0,`)},
		{"a UUID", plausible.ForeignDevice, "GPU-0", replace("gemm"+first, gpus[0].UUID, "GPU-0")},
		{"a container's UUID", plausible.ForeignDevice, "container", replace("gemm.*stderr", gpus[0].UUID, "GPU-0")},
		{"the sensors' UUID", plausible.ForeignDevice, "telemetry", replace("gemm.*csv", gpus[0].UUID, "GPU-0")},
		{"a model", plausible.ForeignDevice, "H200", replace("memory"+second, "H100 80GB HBM3", "H200")},
		{"SMs", plausible.ForeignDevice, "148 SMs", replace("memory"+second, `"sms":132`, `"sms":148`)},
		{"an address", plausible.ForeignDevice, "0000:1b:00.0", replace("nvbandwidth.*stdout", ":1a:00", ":1b:00")},
		{"nccl's host", plausible.ForeignDevice, "hgx-02", replace("nccl.*stdout", "hgx-01", "hgx-02")},
		{"nvbandwidth's host", plausible.ForeignDevice, "hgx-02", replace("nvbandwidth.*stdout", "hgx-01", "hgx-02")},
		{"an adapter", plausible.ForeignDevice, "mlx5_77", replace("perftest.*stdout", `: mlx5_0\n`, ": mlx5_77\n")},
		{"a copy", plausible.CopiedLog, "gemm: GPU 0000:2b:00.0", copied("gemm", 1)},
		{"two copies of one figure", plausible.CopiedLog, "linpack", copied("linpack", 1, 2)},
		{"a port's copy", plausible.CopiedLog, "(client)", func(_ *testing.T, m sim.Members) {
			clients := slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(name string) bool { return !strings.HasSuffix(name, "client.stdout") })
			m[clients[1]] = m[clients[0]]
		}},
		{"a digest under a PASS", plausible.DigestHidden, "0000000000000000", func(t *testing.T, m sim.Members) {
			replace("gemm"+second, `"digest":"\w+"`, `"digest":"0000000000000000"`)(t, m)
			m["steps/gemm"+second] = []byte(bound.Rechecked(string(m["steps/gemm"+second])))
			_, results := m.Grade(t)
			m.Put(t, record.ResultsMember, results)
			report, _ := examine(t, m)
			wantClean(t, report)
			results.Verdict = record.VerdictPass
			m.Put(t, record.ResultsMember, results)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := maps.Clone(honest)
			c.edit(t, m)
			report, _ := examine(t, m)
			want(t, report.Breaches, c.code, c.says)
		})
	}
}

func TestAcross(t *testing.T) {
	s := sim.New(t, sim.Config{Suite: suiteOf("{use: memory}")})
	marks := func(seed uint64, server int, change func(*record.Fingerprint)) plausible.Marks {
		m := s.Run(t, seed, server)
		if change != nil {
			editHosts(t, m, change)
		}
		_, marks := examine(t, m)
		return marks
	}
	one := marks(1, 1, nil)
	one.Name = "a.tgz"
	moved := marks(2, 2, func(f *record.Fingerprint) { f.GPUs[3].Serial = one.Parts[1].Value })
	renamed, borrowed, again, disk := one, marks(2, 2, nil), marks(2, 1, nil), marks(2, 2, nil)
	renamed.Hostname, borrowed.Logs, disk.Minor = "other", one.Logs[:1], one.Minor
	stale, serial := again, marks(2, 2, func(f *record.Fingerprint) { f.System.Serial = one.System[0].Value })
	stale.Logs = one.Logs
	for name, c := range map[string]struct {
		other        plausible.Marks
		breach, note string
	}{
		"twice":             {one, "", plausible.SameRun},
		"a replay":          {again, "", plausible.SameServer},
		"a new board":       {marks(2, 1, func(f *record.Fingerprint) { f.System.BoardSerial = "NEW77881" }), "", plausible.SameServer},
		"without DMI":       {marks(2, 1, func(f *record.Fingerprint) { f.System = record.System{} }), "", plausible.SameServer},
		"a disk":            {disk, "", plausible.SharedPart},
		"a GPU":             {moved, plausible.SharedIdentity, ""},
		"a system serial":   {serial, plausible.SharedIdentity, ""},
		"a renamed copy":    {renamed, plausible.SharedIdentity, ""},
		"another's log":     {borrowed, plausible.SharedLog, ""},
		"last run's output": {stale, plausible.SharedLog, plausible.SameServer},
	} {
		t.Run(name, func(t *testing.T) {
			report := plausible.Across([]plausible.Marks{one, marks(3, 3, nil), c.other})
			if c.breach == "" {
				wantClean(t, report)
			} else {
				want(t, report.Breaches, c.breach, "a.tgz")
			}
			if c.note != "" {
				want(t, report.Notes, c.note, "a.tgz")
			}
		})
	}
}
