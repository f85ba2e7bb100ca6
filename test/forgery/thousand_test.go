package forgery

import (
	"flag"
	"fmt"
	"runtime"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/test/sim"
	"github.com/gpu-acceptance/appliance/test/tier"
)

var servers = flag.Int("servers", 10, "how many honest servers are audited")

// Each server has its own identities and noise, and goes through the whole audit under a challenge.
func TestHonestServersAuditClean(t *testing.T) {
	tier.Slow(t)
	type build struct {
		*deal
		*sim.Simulator
	}
	newBuild := func(suite string, sampleSeconds float64) build {
		d := newDeal(t, builtIn(suite))
		d.challenge.Serials = nil
		d.challenge = signed(d.challenge.Challenge, d.customer)
		return build{d, sim.New(t, sim.Config{Suite: d.challenge.Suite, RunSeed: d.challenge.Seed(), SampleSeconds: sampleSeconds})}
	}
	// Samples at the real rate take most of a run's time, so eight runs in ten have fewer.
	builds := []build{newBuild("hgx-h100", 0.5), newBuild("workloads", 0.5), newBuild("hgx-h100", 2)}
	workers := runtime.GOMAXPROCS(0)
	for worker := range workers {
		t.Run(fmt.Sprint(worker), func(t *testing.T) {
			t.Parallel()
			for n := worker; n < *servers && !t.Failed(); n += workers {
				b := builds[min(n%10, 2)]
				m := b.Run(t, uint64(n), n+1)
				m[bundles.ChallengeMember] = b.challenge.File
				if r := ok(b.audit(m.Seal(t, b.vendor))); r.Exit != 0 || r.Older != nil {
					want(t, r, 0, "")
					t.Errorf("server %d is not clean", n+1)
				}
			}
		})
	}
}
