// Package forgery audits simulated runs, both honest ones and those that a vendor has edited and signed again.
package forgery

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/internal/revision"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
)

const order = `
name: order
expect: {gpu: {model: H100 SXM, count: 8}}
benchmarks:
  - use: gemm
    with: {types: [bf16], duration: 6s}
    limits: [{metric: sustained, min: 600 TFLOPS}]
  - use: memory
    with: {tests: [bandwidth, pattern]}
    limits: [{metric: bandwidth, share: 70%}]
  - use: nvbandwidth
    with: {tests: [host_to_device_memcpy_ce]}
  - use: nccl-tests
    with: {collectives: [all_reduce]}
`

const (
	gpu2, gpu3 = "0000:3c:00.0", "0000:4d:00.0"
	log2, log3 = "steps/memory/1/gpu-0000-3c-00-0.stdout", "steps/memory/1/gpu-0000-4d-00-0.stdout"
	lastStep   = "nccl-tests.all_reduce"
)

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// deal is one order, with the keys of its three parties.
type deal struct {
	vendor, customer, witness keys.Private
	trusted                   []keys.Trusted
	suite                     *plan.Suite
	challenge                 *challenge.Signed
	hardware                  manifests.Hardware
	// suites saves loading the suite again for each of many gradings.
	suites *evidence.Suites
}

func newDeal(t testing.TB, suite string) *deal {
	return newDealWith(t, suite, rig.HGX(), ok(manifests.BuiltInHardware()))
}

// newSmallDeal orders with only the host's own rows of the hardware table, which makes each audit much quicker.
func newSmallDeal(t testing.TB, suite string, host *record.Fingerprint) *deal {
	table := ok(manifests.BuiltInHardware())
	small := manifests.Hardware{InfiniBand: table.InfiniBand, PCIe: table.PCIe}
	if len(host.GPUs) > 0 {
		small.GPUs = []manifests.GPU{*table.GPU(host.GPUs[0].PCI)}
	}
	if len(host.NPUs) > 0 {
		small.NPUs = table.NPUs
	}
	return newDealWith(t, suite, host, small)
}

func newDealWith(t testing.TB, suite string, host *record.Fingerprint, table manifests.Hardware) *deal {
	d := &deal{vendor: ok(keys.Generate("")), customer: ok(keys.Generate("")), witness: ok(keys.Generate("")),
		suite: ok(plan.Load([]byte(suite))), hardware: table, suites: &evidence.Suites{}}
	d.trusted = []keys.Trusted{
		{Name: "acme", Role: keys.Vendor, Key: d.vendor.Public()},
		{Name: "us", Role: keys.Customer, Key: d.customer.Public()},
		{Name: "lin", Role: keys.Witness, Key: d.witness.Public()},
	}
	day := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	c := challenge.Challenge{
		Revisions: revision.Today(),
		Nonce:     strings.Repeat("5a", 32), NotBefore: day, NotAfter: day.AddDate(0, 0, 7),
		Serials: []string{host.System.Serial},
		Suite:   string(ok(d.suite.Ordered(d.hardware, nil)).Resolved()),
		Images:  map[string]challenge.Image{},
	}
	for _, image := range read[record.Run](t, sim.Run(t, sim.Config{Suite: suite, Host: host, SampleSeconds: 9}),
		record.RunMember).Sessions[0].Images {
		if image.Name != "host" {
			c.Images[image.Name] = challenge.Image{Platforms: map[string]string{"linux/amd64": image.Digest}}
		}
	}
	d.challenge = signed(c, d.customer)
	return d
}

func signed(c challenge.Challenge, key keys.Private) *challenge.Signed {
	return ok(challenge.Open(ok(challenge.Sign(c, key))))
}

// run answers the challenge. Its results are worked out when it is sealed, unless claim has fixed them.
func (d *deal) run(t testing.TB, c sim.Config) sim.Members {
	c.Suite, c.RunSeed = cmp.Or(c.Suite, d.challenge.Suite), cmp.Or(c.RunSeed, d.challenge.Seed())
	m := sim.Run(t, c)
	m[bundles.ChallengeMember] = d.challenge.File
	return m
}

// seal signs with the vendor's trusted key.
func (d *deal) seal(t testing.TB, m sim.Members) *bundles.Bundle {
	bundle := ok(bundles.Open(bytes.NewReader(m.Seal(t, d.vendor))))
	t.Cleanup(func() { _ = bundle.Close() })
	return bundle
}

// forged is the whole life of a forgery. A simulated server answers the challenge, and the vendor edits the members,
// makes results.json agree and signs again. The customer then audits with the challenge. forge may be nil.
func (d *deal) forged(t *testing.T, run sim.Config, forge func(*testing.T, sim.Members)) *audit.Assessment {
	t.Helper()
	m := d.run(t, run)
	if forge != nil {
		forge(t, m)
	}
	return ok(audit.Assess(d.seal(t, m), d.withChallenge()))
}

// audit is for a test of many bundles. It keeps none open, and reads the hardware table once.
func (d *deal) audit(sealed []byte) (*audit.Assessment, error) {
	bundle := ok(bundles.Open(bytes.NewReader(sealed)))
	defer bundle.Close()
	o := d.withChallenge()
	o.Hardware = &d.hardware
	return audit.Assess(bundle, o)
}

func (d *deal) withChallenge() audit.Options {
	return audit.Options{Trusted: d.trusted, Challenge: d.challenge}
}

func (d *deal) withSuite() audit.Options { return audit.Options{Trusted: d.trusted, Suite: d.suite} }

// withNothing knows only the vendor, so that the challenge inside counts for nothing.
func (d *deal) withNothing() audit.Options { return audit.Options{Trusted: d.trusted[:1]} }

func claim(t testing.TB, m sim.Members) {
	_, results := m.Grade(t)
	m.Put(t, record.ResultsMember, results)
}

func read[T any](t testing.TB, m sim.Members, name string) (value T) {
	t.Helper()
	if err := json.Unmarshal(m[name], &value); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return value
}

func edit[T any](t testing.TB, m sim.Members, name string, change func(*T)) {
	t.Helper()
	value := read[T](t, m, name)
	change(&value)
	m.Put(t, name, value)
}

func replace(t testing.TB, m sim.Members, name, old, with string) {
	t.Helper()
	if !bytes.Contains(m[name], []byte(old)) {
		t.Fatalf("%s does not hold %q", name, old)
	}
	m[name] = bytes.ReplaceAll(m[name], []byte(old), []byte(with))
}

func drop(m sim.Members, prefix string) {
	maps.DeleteFunc(m, func(name string, _ []byte) bool { return strings.HasPrefix(name, prefix) })
}

func move(m sim.Members, from, to string) {
	for _, name := range m.Names() {
		if rest, found := strings.CutPrefix(name, from); found {
			m[to+rest] = m[name]
			delete(m, name)
		}
	}
}

// want checks the exit status, a remark's code unless that is empty, and words of the printed audit.
func want(t testing.TB, r *audit.Assessment, exit int, code string, words ...string) {
	t.Helper()
	var printed strings.Builder
	report.WriteAudit(&printed, r)
	good := r.Exit == exit && (code == "" || bytes.Contains(ok(json.Marshal(r.Checks)), []byte(`"code":"`+code+`"`)))
	for _, word := range words {
		good = good && strings.Contains(printed.String(), word)
	}
	if !good {
		t.Errorf("want exit %d, the code %q and the words %q; the audit exits %d:\n%s", exit,
			code, words, r.Exit, &printed)
	} else {
		t.Log("\n" + printed.String())
	}
}

// orderUpTo is the order without the entry of this benchmark, and those after it.
func orderUpTo(benchmark string) string {
	before, _, _ := strings.Cut(order, "  - use: "+benchmark)
	return before
}
