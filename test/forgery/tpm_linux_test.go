package forgery

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
	"github.com/gpu-acceptance/appliance/internal/collect/tpm"
	"github.com/gpu-acceptance/appliance/test/sim"
	"github.com/gpu-acceptance/appliance/test/swtpm"
)

// requiringTPM makes the deal's challenge require quotes.
func (d *deal) requiringTPM() *deal {
	terms := d.challenge.Challenge
	terms.RequireTPM = true
	d.challenge = signed(terms, d.customer)
	return d
}

// quoteAt gives the nth fingerprint a TPM, and has that quote what a run would have written by then.
func quoteAt(t testing.TB, m sim.Members, n int, chip *swtpm.TPM) {
	t.Helper()
	prober := probe.Prober{Root: chip.Root}
	found := prober.Fingerprint(t.Context())
	edit(t, m, record.FingerprintMember(n), func(host *record.Fingerprint) {
		if host.Facts == nil {
			host.Facts = map[string]json.RawMessage{}
		}
		host.Facts["tpm"] = found.Facts["tpm"]
	})
	for name, data := range found.Raw {
		if strings.HasPrefix(name, "tpm/") {
			m[record.RawMember(n, name)] = data
		}
	}
	run, soFar := read[record.Run](t, m, record.RunMember), maps.Clone(m)
	run.Sessions = slices.DeleteFunc(run.Sessions, func(s record.Session) bool { return s.Before > n })
	for later := n + 1; m[record.FingerprintMember(later)] != nil; later++ {
		drop(soFar, record.RawMember(later, ""))
	}
	drop(soFar, record.RawMember(n, "quote"))
	if n == 1 {
		drop(soFar, "steps/")
	}
	statement := ok(tpm.Describe(soFar, run, n, func(member string) (string, error) {
		return fmt.Sprintf("%x", sha256.Sum256(m[member])), nil
	}))
	m[tpm.StatementMember(n)] = statement
	m.Put(t, tpm.QuoteMember(n), ok(prober.Quote(t.Context(), tpm.Of(found).Key, statement)))
}

func quoteAll(t testing.TB, m sim.Members, chip *swtpm.TPM) sim.Members {
	t.Helper()
	for n := 1; m[record.FingerprintMember(n)] != nil; n++ {
		quoteAt(t, m, n, chip)
	}
	return m
}

// stripTPM leaves no trace of one, from the nth fingerprint on.
func stripTPM(t testing.TB, m sim.Members, n int) {
	for ; m[record.FingerprintMember(n)] != nil; n++ {
		drop(m, record.RawMember(n, "quote"))
		drop(m, record.RawMember(n, "tpm/"))
		edit(t, m, record.FingerprintMember(n), func(host *record.Fingerprint) { delete(host.Facts, "tpm") })
	}
}

func TestQuotes(t *testing.T) {
	chip, another := swtpm.Start(t), swtpm.Start(t)
	lenient := newDeal(t, orderUpTo("nvbandwidth"))
	d, config := newDeal(t, orderUpTo("nvbandwidth")).requiringTPM(), sim.Config{SampleSeconds: 9}
	honest := quoteAll(t, d.run(t, config), chip)
	assess := func(t *testing.T, d *deal, m sim.Members) *audit.Assessment {
		return ok(audit.Assess(d.seal(t, m), d.withChallenge()))
	}
	r := assess(t, d, maps.Clone(honest))
	want(t, r, 0, "", "at the start and the end of each session", "could come from a software TPM")
	if r.TPM.Tied != 1 || r.TPM.Quotes != 2 || len(r.TPM.ID) != 32 || !r.TPM.Required {
		t.Errorf("the audit says %+v", r.TPM)
	}
	want(t, assess(t, lenient, lenient.run(t, config)), 0, "", "No TPM quote ties", "has no TPM 2.0")

	takeQuotes := func(m, from sim.Members) {
		for n := 1; n <= 2; n++ {
			m[tpm.QuoteMember(n)], m[tpm.StatementMember(n)] = from[tpm.QuoteMember(n)], from[tpm.StatementMember(n)]
		}
	}
	for _, c := range []struct {
		name  string
		exit  int
		code  string
		forge func(*testing.T, sim.Members)
	}{
		{"the quotes of another TPM", 4, "quote-invalid", func(t *testing.T, m sim.Members) {
			takeQuotes(m, quoteAll(t, d.run(t, config), another))
		}},
		{"the quotes of another run", 4, "quote-foreign", func(t *testing.T, m sim.Members) {
			takeQuotes(m, quoteAll(t, d.run(t, sim.Config{SampleSeconds: 9, Seed: 7}), chip))
		}},
		{"the quotes of another challenge", 4, "quote-foreign", func(t *testing.T, m sim.Members) {
			old, terms := d.run(t, config), d.challenge.Challenge
			terms.Nonce = challenge.NewNonce()
			old[bundles.ChallengeMember] = signed(terms, d.customer).File
			takeQuotes(m, quoteAll(t, old, chip))
		}},
		{"the opening quote twice", 4, "quote-foreign", func(_ *testing.T, m sim.Members) {
			m[tpm.QuoteMember(2)], m[tpm.StatementMember(2)] = m[tpm.QuoteMember(1)], m[tpm.StatementMember(1)]
		}},
		{"a statement made to agree", 4, "quote-invalid", func(t *testing.T, m sim.Members) {
			was := sha256.Sum256(m[log2])
			m[log2] = append(slices.Clone(m[log2]), '\n')
			replace(t, m, tpm.StatementMember(2), fmt.Sprintf("%x", was), fmt.Sprintf("%x", sha256.Sum256(m[log2])))
		}},
		{"a member removed", 4, "quote-differs", func(_ *testing.T, m sim.Members) { delete(m, log2) }},
		{"a member added", 4, "quote-differs", func(_ *testing.T, m sim.Members) { m["steps/memory/1/more"] = nil }},
		{"a longer session", 4, "quote-differs", func(t *testing.T, m sim.Members) {
			edit(t, m, record.RunMember, func(run *record.Run) { *run.Sessions[0].Seconds++ })
		}},
		{"another TPM at the end", 4, "tpm-differs", func(t *testing.T, m sim.Members) { quoteAt(t, m, 2, another) }},
		{"the quotes deleted", 4, "quote-missing", func(_ *testing.T, m sim.Members) {
			drop(m, "host/1/quote")
			drop(m, "host/2/quote")
		}},
		{"the TPM stripped", 3, "tpm-required", func(t *testing.T, m sim.Members) { stripTPM(t, m, 1) }},
		{"the TPM stripped at the end", 3, "tpm-required", func(t *testing.T, m sim.Members) { stripTPM(t, m, 2) }},
		{"the TPM stripped, and an older release claimed", 3, "tpm-required", func(t *testing.T, m sim.Members) {
			stripTPM(t, m, 1)
			edit(t, m, record.RunMember, func(run *record.Run) { run.Sessions[0].Appliance.Revisions.Rules = 2 })
		}},
		{"a TPM said to be silent", 3, "tpm-required", func(t *testing.T, m sim.Members) {
			delete(m, tpm.StatementMember(2))
			m.Put(t, tpm.QuoteMember(2), tpm.Quote{Why: "no answer within 30s"})
		}},
		// From here on the TPM's own counts change, so the order matters.
		{"a clock that runs ahead", 0, "tpm-drift", func(t *testing.T, m sim.Members) {
			chip.Tools("tpm2_setclock 86400000")
			quoteAt(t, m, 2, chip)
		}},
		{"a quote taken again after a reboot", 4, "tpm-reboot", func(t *testing.T, m sim.Members) {
			chip.Reboot()
			quoteAt(t, m, 2, chip)
		}},
		{"a host that hibernated", 3, "tpm-restart", func(t *testing.T, m sim.Members) {
			chip.Reboot()
			inHost(2, func(f *record.Fingerprint) { f.Taken, *f.UptimeSeconds = f.Taken.Add(time.Minute), *f.UptimeSeconds+60 })(t, m)
			rewriting(record.KernelLogMember(2), `uptime of \d+`, "uptime of 0")(t, m)
			quoteAt(t, m, 2, chip)
		}},
		{"a TPM cleared during the run", 3, "tpm-cleared", func(t *testing.T, m sim.Members) {
			chip.Tools("tpm2_clear -c p")
			quoteAt(t, m, 2, chip)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := maps.Clone(honest)
			c.forge(t, m)
			want(t, assess(t, d, m), c.exit, c.code)
		})
	}

	t.Run("one byte more in any member", func(t *testing.T) {
		// An edit of a quote, or of its key, is another breach.
		names := slices.DeleteFunc(honest.Names(), func(name string) bool {
			return !tpm.Lists(name) || strings.Contains(name, "/quote") || strings.HasSuffix(name, "tpm/key.out")
		})
		for some := range slices.Chunk(names, 90) { // an audit lists no more than 100
			m := maps.Clone(honest)
			for _, name := range some {
				m[name] = append(slices.Clone(m[name]), '\n')
			}
			remarks := string(ok(json.Marshal(assess(t, d, m).Check(audit.Plausibility))))
			for _, name := range some {
				if !strings.Contains(remarks, name+" was changed") {
					t.Errorf("the edit of %s went unseen", name)
				}
			}
		}
	})
}

func TestOneTPMInTwoServers(t *testing.T) {
	chips := []*swtpm.TPM{swtpm.Start(t), swtpm.Start(t)}
	d := newDeal(t, orderUpTo("memory"))
	for _, c := range []struct {
		name         string
		server, chip int
		exit         int
		code         string
	}{
		{"each has its own", 2, 1, 0, ""},
		{"both have the same", 2, 0, 4, "shared-identity"},
		{"one server twice", 1, 0, 0, "same-server"},
		{"one server, whose TPM has a new key", 1, 1, 0, "same-server"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var both []*audit.Assessment
			for i, at := range [][2]int{{1, 0}, {c.server, c.chip}} {
				m := d.run(t, sim.Config{SampleSeconds: 9, Server: at[0], Seed: uint64(i)})
				both = append(both, ok(audit.Assess(d.seal(t, quoteAll(t, m, chips[at[1]])), d.withNothing())))
			}
			audit.Across(both)
			want(t, both[1], c.exit, c.code)
		})
	}

	rack := newRack(t).requiringTPM()
	deliver := func(chipOf func(node int) *swtpm.TPM) *audit.Assessment {
		m := rack.deliver(t, sim.Delivery{Nodes: 4, Finish: func(node int, m sim.Members) {
			if chip := chipOf(node); chip != nil {
				quoteAll(t, m, chip)
			}
		}})
		return ok(audit.Assess(rack.sealCluster(t, m), rack.withChallenge()))
	}
	chips = append(chips, swtpm.Start(t), swtpm.Start(t), nil)
	want(t, deliver(func(node int) *swtpm.TPM { return chips[node-1] }), 0, "", "On 4 of 4 nodes")
	want(t, deliver(func(node int) *swtpm.TPM { return chips[node] }), 3, "tpm-required", "On 3 of 4 nodes", "gpu0004: the host")
	want(t, deliver(func(node int) *swtpm.TPM { return chips[node%3] }), 4, "shared-identity", "the same TPM")
}
