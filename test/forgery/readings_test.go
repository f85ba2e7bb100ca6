package forgery

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const (
	counters     = "host/1/counters.csv"
	doubleBitXid = "NVRM: Xid (PCI:0000:4d:00): 48, An uncorrectable double bit error"
)

type change = func(*testing.T, sim.Members)

// settingColumn gives every row of the CSV members whose names end in suffix the same value.
func settingColumn(suffix, column, value string) change {
	return func(_ *testing.T, m sim.Members) {
		for name, data := range m {
			if strings.HasSuffix(name, suffix) {
				rows := ok(csv.NewReader(bytes.NewReader(data)).ReadAll())
				for _, row := range rows[1:] {
					row[slices.Index(rows[0], column)] = value
				}
				var out bytes.Buffer
				_ = csv.NewWriter(&out).WriteAll(rows) // a buffer takes all
				m[name] = out.Bytes()
			}
		}
	}
}

func onGPU3(set func(*record.GPU)) func(*record.Fingerprint) {
	return func(f *record.Fingerprint) { set(f.GPU(gpu3)) }
}

func replays(n uint64) func(*record.Fingerprint) {
	return onGPU3(func(g *record.GPU) { g.PCIeReplays = &n })
}

func sensing(set func(*record.Sample)) sim.Config {
	return sim.Config{Fault: sim.Fault{Sensors: func(_ record.Step, gpu string, s *record.Sample) {
		if gpu == gpu3 {
			set(s)
		}
	}}}
}

func throttled(reason uint64, celsius int) sim.Config {
	return sensing(func(s *record.Sample) {
		if *s.UtilisationPct > 50 {
			s.Throttle, s.TemperatureC, s.SMClockMHz = new(*s.Throttle|reason), &celsius, new(min(*s.SMClockMHz, 1700))
		}
	})
}

func logging(lines ...string) sim.Config { return sim.Config{Fault: sim.Fault{LogDuring: lines}} }

// withoutXidLines leaves the closing log as if the kernel had never printed them, with its numbers in order.
func withoutXidLines(_ *testing.T, m sim.Members) {
	name := record.KernelLogMember(2)
	old := record.ReadKernelLog(string(m[name]))
	log := record.ReadKernelLog(string(m[record.KernelLogMember(1)]))
	for _, line := range old.LinesFrom(log.Records) {
		if !strings.Contains(line.Text, "Xid") {
			log.Keep(line)
		}
	}
	log.UptimeSeconds = old.UptimeSeconds
	m[name] = log.Bytes()
}

func inBothHosts(set func(*record.Fingerprint)) change { return inTurn(inHost(1, set), inHost(2, set)) }

// asOldDriver takes out the violation times that only newer drivers give.
func asOldDriver(t *testing.T, m sim.Members) {
	inBothHosts(func(f *record.Fingerprint) {
		for i, gpu := range f.GPUs {
			f.GPUs[i].Totals = record.Totals{EnergyJoules: gpu.Totals.EnergyJoules, PowerCapSeconds: gpu.Totals.PowerCapSeconds}
		}
	})(t, m)
	for _, column := range []string{"software_thermal_s", "hardware_thermal_s", "power_brake_s"} {
		settingColumn(counters, column, "")(t, m)
	}
}

func narrowLink() sim.Config {
	return sim.Config{Fault: sim.Fault{
		Host: onGPU3(func(g *record.GPU) { g.PCI.Link.Width = new(8) }), Scale: sim.Slow(gpu3, sim.PCIe, 0.5),
	}}
}

func TestEditsThatTheReadingsContradict(t *testing.T) {
	d := newDeal(t, order)
	rising := func(after func(*record.Fingerprint)) sim.Config { return sim.Config{Fault: sim.Fault{After: after}} }
	uncorrected := onGPU3(func(g *record.GPU) { g.ECC.VolatileUncorrected = new(uint64(1)) })
	recovered := onGPU3(func(g *record.GPU) { g.NVLinks[7].Errors["recovery"] = 3 })
	cleared, widened := settingColumn("telemetry.csv", "throttle", "0"), settingColumn("telemetry.csv", "pcie_width", "16")
	catch(t, d, d.withChallenge(), []forgery{
		{"an Xid line deleted, and the rest renumbered", logging(doubleBitXid), withoutXidLines, "xid-unlogged", "Xid 48"},
		{"or put down as a line about something else", logging(doubleBitXid), inLog(2, disguising("Xid")), "xid-unlogged", "Xid 48"},
		{"an NVLink's fatal Xid deleted", logging("NVRM: Xid (PCI:0000:4d:00): 149, NETIR_LINK_EVT Fatal XC0 i0 Link 00"),
			withoutXidLines, "xid-unlogged", "Xid 149"},
		{"and the event's number too", logging(doubleBitXid), inTurn(withoutXidLines, settingColumn(counters, "xids", "")),
			"readings-missing", "lost its number"},
		{"opening replays raised", rising(replays(52000)), inHost(1, replays(52000)), "counter-falls", "52000 in fingerprint 1"},
		{"closing replays lowered", rising(replays(52000)), inHost(2, replays(0)), "counter-falls", "0 in fingerprint 2"},
		{"opening ECC raised", rising(uncorrected), inHost(1, uncorrected), "counter-falls", "ecc.volatile_uncorrected"},
		{"opening NVLink errors raised", rising(recovered), inHost(1, recovered), "counter-falls", "nvlink7.recovery"},
		{"a pending remap cleared", rising(onGPU3(func(g *record.GPU) { g.Remaps.Pending = true })),
			inHost(2, onGPU3(func(g *record.GPU) { g.Remaps.Pending = false })), "counter-falls", "row_remaps.pending"},
		{"the power cap's bit cleared", sim.Config{}, cleared, "throttle-hidden", "the power cap"},
		{"the thermal bit cleared", throttled(record.ThrottleSoftwareThermal, 86),
			settingColumn("telemetry.csv", "throttle", "4"), "throttle-hidden", "the driver's thermal limit"},
		{"the power brake's bit cleared", throttled(record.ThrottlePowerBrake, 60),
			settingColumn("telemetry.csv", "throttle", "4"), "throttle-hidden", "the power brake"},
		{"the link widened", narrowLink(), widened, "link-disagrees", "readings among them show less"},
		{"in the readings too", narrowLink(), inTurn(widened, settingColumn(counters, "pcie_width", "16")),
			"link-disagrees", "both fingerprints show x8"},
		{"a link that slowed in the run made fast", sensing(func(s *record.Sample) { s.PCIeGeneration = new(3) }),
			settingColumn("telemetry.csv", "pcie_generation", "5"), "link-disagrees", "PCIe 5 x16"},
		{"the readings dropped", sim.Config{}, dropping(counters), "readings-missing", "is gone"},
		{"emptied", sim.Config{}, rewriting(counters, `(?s).+`, ""), "readings-missing", "lacks the opening"},
		{"a column dropped", sim.Config{}, rewriting(counters, `(?m),[^,\n]*$`, ""), "readings-missing", "columns"},
		{"the violation times blanked", sim.Config{}, settingColumn(counters, "power_brake_s", ""),
			"readings-missing", "lack a counter"},
		{"the error counters blanked", sim.Config{}, settingColumn(counters, "counters", "0"),
			"readings-missing", "lack a counter"},
		{"the closing readings dropped", sim.Config{}, rewriting(counters, `.*,close,.*\n`, ""), "readings-missing", "closing"},
	})
}

// What an honest run can leave is graded, and accuses nobody.
func TestReadingsThatAreNoBreach(t *testing.T) {
	d := newDeal(t, order)
	reloads := onGPU3(func(g *record.GPU) { g.Persistence = new(false) })
	unreadLogs := inTurn(dropping("host/1/kernel.log"), dropping("host/2/kernel.log"), inBothHosts(func(f *record.Fingerprint) {
		f.Unread = append(f.Unread, record.Gap{What: record.GapKernelLog, Why: "permission denied"})
	}))
	for _, c := range []struct {
		forgery
		exit int
	}{
		{forgery{"an Xid in both sources", logging(doubleBitXid), nil, "", "Xid 48 during the run: An unc"}, 1},
		{forgery{"no root", logging(doubleBitXid), unreadLogs, "", "Xid 48 during the run, by an event"}, 1},
		{forgery{"a driver that prints no Xids", logging(doubleBitXid), inTurn(withoutXidLines,
			inBothHosts(func(f *record.Fingerprint) { f.NVIDIA.PrintsXids = new(false) })), "", "by an event"}, 1},
		{forgery{"an event with the number of another error", logging(doubleBitXid),
			rewriting(counters, `(?m),48$`, ",94"), "", "Xid 48"}, 1},
		{forgery{"a program's Xid that was not printed", logging("NVRM: Xid (PCI:0000:4d:00): 43, pid=7, name=x, channel 0x1e"),
			withoutXidLines, "", ""}, 0},
		{forgery{"a GPU off the bus", sim.Config{Fault: sim.Fault{
			After:     func(f *record.Fingerprint) { f.GPUs = slices.Delete(f.GPUs, 3, 4) },
			LogDuring: []string{"NVRM: Xid (PCI:0000:4d:00): 79, GPU has fallen off the bus."},
		}}, nil, "", "Xid 79"}, 1},
		{forgery{"the driver starts anew for the closing fingerprint",
			sim.Config{Fault: sim.Fault{Host: reloads, After: replays(52000)}}, inHost(2, replays(0)), "", "rose by 52000"}, 1},
		{forgery{"and for the readings", sim.Config{Fault: sim.Fault{Host: reloads, After: replays(3)}},
			inHost(1, replays(3)), "", ""}, 0},
		{forgery{"a reset before the closing fingerprint", sim.Config{Fault: sim.Fault{After: replays(52000)}},
			inHost(2, onGPU3(func(g *record.GPU) { g.PCIeReplays, g.Totals.EnergyJoules = new(uint64), new(90.0) })),
			"", "rose by 52000"}, 1},
		{forgery{"a counter that wraps", sim.Config{Fault: sim.Fault{After: replays(65500)}}, inHost(2, replays(40)),
			"", "rose by 65500"}, 1},
		{forgery{"a narrow link", narrowLink(), nil, "", "x8"}, 1},
		{forgery{"a link that idles narrow", sim.Config{}, inBothHosts(onGPU3(func(g *record.GPU) { g.PCI.Link.Width = new(8) })),
			"", ""}, 0},
		{forgery{"heat, and no samples", throttled(record.ThrottleHardwareThermal, 90),
			rewriting("telemetry.csv", `(?s)\n.+`, "\n"), "", "by the driver's count"}, 1},
		{forgery{"the driver's thermal limit, and no samples", throttled(record.ThrottleSoftwareThermal, 86),
			rewriting("telemetry.csv", `(?s)\n.+`, "\n"), "", "% of a step"}, 1},
		{forgery{"the power brake, and neither samples nor readings", throttled(record.ThrottlePowerBrake, 60), inTurn(
			rewriting("telemetry.csv", `(?s)\n.+`, "\n"), rewriting(counters, `(?s)\n.+`, "\n1,,unread,NVML crashed,,,,,,,,0,,false,\n")),
			"unwatched", "by the driver's count"}, 1},
		{forgery{"the child died", sim.Config{}, rewriting(counters, `(?s)\n.+`, "\n1,,unread,NVML crashed,,,,,,,,0,,false,\n"),
			"unwatched", "NVML crashed"}, 3},
		{forgery{"and was started again", sim.Config{}, rewriting(counters, `\z`, "1,,unread,NVML crashed,,,,,,,,0,,false,\n"),
			"not-checked", "not heard for a while"}, 0},
		{forgery{"an old driver", sim.Config{}, asOldDriver, "not-checked", "no thermal violation times"}, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			want(t, d.forged(t, c.run, c.forge), c.exit, c.code, c.says)
		})
	}
}

func TestAnXidInBothSourcesIsOneFinding(t *testing.T) {
	c := logging(doubleBitXid)
	c.Suite = orderUpTo("memory")
	_, results := sim.Run(t, c).Grade(t)
	if xids := slices.DeleteFunc(results.Findings, func(f record.Finding) bool { return f.Code != "xid" }); len(xids) != 1 {
		t.Errorf("found %v", xids)
	}
}

func TestAnEventOfAnotherGPUsErrorBlamesNoGoodGPU(t *testing.T) {
	c := logging(doubleBitXid)
	c.Suite = orderUpTo("memory")
	m := sim.Run(t, c)
	settingColumn(counters, "xids", "48")(t, m)
	_, results := m.Grade(t)
	xids := slices.DeleteFunc(results.Findings, func(f record.Finding) bool { return f.Code != "xid" })
	if len(xids) != 1 || xids[0].Labels[record.PartGPU] != gpu3 {
		t.Errorf("found %v", xids)
	}
}

func TestASessionThatWasStoppedBeforeItsFirstTestNeedsNoReadings(t *testing.T) {
	d := newDeal(t, order)
	m := d.run(t, sim.Config{})
	for n := 3; n <= 4; n++ {
		m.CopyHost(2, n)
		m[record.KernelLogMember(n)] = m[record.KernelLogMember(2)]
	}
	m[record.CountersMember(3)] = []byte(strings.Join(record.ReadingHeader(), ",") + "\n1,,unread,killed,,,,,,,,0,,false,\n")
	inRun(func(r *record.Run) {
		later := r.Sessions[0]
		later.Started = read[record.Fingerprint](t, m, record.FingerprintMember(3)).Taken
		later.Seconds, later.Waited, later.Before, later.After, later.Stopped = new(1.0), new(1.0), 3, 4, "terminated"
		r.Sessions = append(r.Sessions, later)
	})(t, m)
	m.Recount(t)
	want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), 0, "")
}

func TestReadingsDuringTheTestsBetweenNodes(t *testing.T) {
	d := newDeal(t, order)
	m := d.run(t, sim.Config{})
	from := read[record.Fingerprint](t, m, record.FingerprintMember(2)).Taken.Add(time.Minute)
	m.Watch(t, record.Across{Cluster: "c", Session: 1, Seconds: new(7200.0)}, from, sim.Fault{After: replays(52000)})
	want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), 1, "")
	inHost(3, replays(52000))(t, m)
	want(t, ok(audit.Assess(d.seal(t, m), d.withChallenge())), audit.ExitBreach, "counter-falls", "fingerprint 3")
}
