// Package sim simulates whole runs on the rig's hosts: all that `appliance run` would record, with
// each tool's output in its real layout. Its figures are those of the GPU's model in package kit.
package sim

//go:generate go run ./generate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/revision"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Config describes a run. The zero value is `auto` on a healthy rig.HGX.
type Config struct {
	// Suite is a built-in suite's name, or the text of a suite.
	Suite string
	// Host is copied, never changed.
	Host *record.Fingerprint
	// Seed decides the noise and the run's own seed.
	Seed uint64
	// RunSeed, unless 0, is the run's own seed, as a challenge gives one.
	RunSeed uint64
	// Noise is how far, at most, each figure is off, spread uniformly. Zero means 0.015.
	Noise float64
	// SampleSeconds is the time between the sensors' samples. Zero means 0.5, as in a real run.
	// Up to 9 is enough for a soak, and makes a run much quicker to make and to grade.
	SampleSeconds float64
	// Server, unless 0, makes it another server of the same build, with its own name, serials, UUIDs and addresses.
	Server int
	Fault  Fault
	// Probe has the real prober take the fingerprints and kernel logs from the rig's sysfs tree and
	// NVML library. It needs Main, cgo and gcc, and takes about half a second.
	Probe bool
}

// Simulator makes many runs of one suite on one build of server. It is safe for concurrent use.
type Simulator struct {
	config   Config
	suite    *plan.Suite
	resolved []byte
	// The fingerprints and kernel logs before and after a run.
	hosts [2]*record.Fingerprint
	logs  [2]*record.KernelLog
}

// Run simulates one run.
func Run(t testing.TB, c Config) Members {
	t.Helper()
	return New(t, c).Run(t, c.Seed, c.Server)
}

// New does the slow part once: it takes the fingerprints and resolves the suite. It ignores Seed and Server.
func New(t testing.TB, c Config) *Simulator {
	t.Helper()
	s := &Simulator{config: c}
	s.hosts, s.logs = observe(t, cmp.Or(c.Host, rig.HGX()), c.Fault, c.Probe)
	text, builtIn := manifests.BuiltIn(cmp.Or(c.Suite, "auto"))
	if !builtIn {
		text = []byte(c.Suite)
	}
	suite, err := plan.Load(text)
	must(t, err)
	table, err := manifests.BuiltInHardware()
	must(t, err)
	s.suite, err = suite.For(s.hosts[0], table)
	must(t, err)
	s.resolved = s.suite.Resolved()
	return s
}

// run is one run in the making.
type run struct {
	Fault
	t       testing.TB
	host    *record.Fingerprint
	suite   *plan.Suite
	random  *rand.Rand
	noise   float64
	sample  float64
	members Members
	now     time.Time
	// started is the start of the session.
	started time.Time
	journal numbering
	driver  *driver
	// carried counts the bytes that went through each port.
	carried map[string]float64
}

// Run simulates a run on one server. The same arguments give the same bytes.
func (s *Simulator) Run(t testing.TB, seed uint64, server int) Members {
	t.Helper()
	before, after := asServer(s.hosts[0], server), asServer(s.hosts[1], server)
	r := &run{
		Fault: s.config.Fault, t: t, host: before, noise: cmp.Or(s.config.Noise, 0.015), carried: map[string]float64{},
		sample:  cmp.Or(s.config.SampleSeconds, 0.5),
		suite:   s.suite,
		random:  rand.New(rand.NewPCG(seed, uint64(server))), //nolint:gosec // noise, and no secret
		members: Members{record.SuiteMember: slices.Clone(s.resolved)},
	}
	started := time.Date(2026, 3, 2, 9, 30, 0, 0, time.UTC).Add(time.Duration(r.random.Int64N(int64(time.Minute))))
	before.Taken, r.now = started.Add(kit.Span(0.1)), started.Add(kit.Span(8))
	r.started, r.driver = started, newDriver(before, seed)
	whole := record.Run{
		ID: fmt.Sprintf("%012x", r.random.Uint64()>>16), Seed: cmp.Or(s.config.RunSeed, r.random.Uint64()),
	}
	session := record.Session{
		Appliance: record.Build{Version: "v1.0.0", Commit: digest("commit")[7:47], Revisions: revision.Today()},
		Started:   started, Offline: true, Before: 1, After: 2,
		Engine: record.Engine{Kind: record.EngineDocker, Product: "Docker", Version: "28.3.3", API: "1.51"},
	}
	for _, step := range plan.Build(s.suite, before, whole.Seed).Steps {
		for n := range max(r.Attempts[step.ID], 1) {
			r.attempt(step, n+1)
			whole.Options.Retries = max(whole.Options.Retries, n)
		}
		for _, process := range step.Processes {
			if !slices.ContainsFunc(session.Images,
				func(image record.Image) bool { return image.Name == process.Image }) {
				session.Images = append(session.Images, image(process.Image))
			}
			if len(process.Devices.GPUs) > 0 {
				session.Passthrough = "cdi"
			}
		}
	}
	after.Taken = r.now
	// The run starts between the kernel's messages from before the run and those from its course.
	before.UptimeSeconds = cmp.Or(before.UptimeSeconds, new(1800.0))
	after.UptimeSeconds = cmp.Or(after.UptimeSeconds,
		new(*before.UptimeSeconds+after.Taken.Sub(before.Taken).Round(time.Second).Seconds()))
	r.countTraffic(after)
	r.driver.close(t, r.members, 1, r.now.Sub(started).Seconds(), after, r.LogDuring)
	session.Seconds = milliseconds(r.now.Sub(started).Seconds() + 1.2)
	whole.Sessions = []record.Session{session}
	whole.Closing = r.journal.close(whole.Sessions)
	r.members.Put(t, record.RunMember, whole)
	for i, host := range []*record.Fingerprint{before, after} {
		r.members.PutHost(t, i+1, host)
		r.members[record.KernelLogMember(i+1)] = logOf(host, *s.logs[i])
	}
	return r.members
}

// image is pinned, and the same in every run.
func image(name string) record.Image {
	config := digest(name + " config")
	return record.Image{
		Name: name, Digest: digest(name), Config: config, EngineID: config, Origin: "imported", Pinned: true,
		Layers: []string{digest(name + " base"), digest(name + " programs")},
	}
}

func digest(of string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(of))) }

// countTraffic moves the ports' data counters, which count in words of four bytes.
func (r *run) countTraffic(host *record.Fingerprint) {
	for _, adapter := range host.RDMA {
		for _, port := range adapter.Ports {
			for _, name := range []string{"port_xmit_data", "port_rcv_data"} {
				if _, has := port.Counters[name]; has {
					port.Counters[name] += uint64(r.carried[fmt.Sprint(adapter.Name, ":", port.Number)] / 4)
				}
			}
		}
	}
}

func milliseconds(seconds float64) *float64 {
	return new(float64(kit.Span(seconds).Milliseconds()) / 1000)
}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("simulate a run: %v", err)
	}
}
