//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func TestTheCertificateTakesOnlyAReplayOfItsOwnBundle(t *testing.T) {
	l := lab.New(t)
	l.Write("own.yaml", "name: own\nbenchmarks:\n"+
		"  - {use: custom, name: first, with: {image: host, require: ok, command: [echo, ok]}}\n")
	here := []string{"--offline", "--engine", "process", "--suite", "own.yaml", "--bundle"}
	for _, bundle := range []string{"out.tgz", "other.tgz"} {
		l.Appliance(append(append([]string{"run"}, here...), bundle)...).Exits(0)
	}
	l.Write("out.tgz.customer.countersig", "cut short")
	l.Appliance(append(append([]string{"replay", "out.tgz"}, here...), "again.tgz")...).Exits(0)
	for _, want := range []string{"Replay certificate", "✓ REPRODUCED", "no independent check", "may be a rejection"} {
		if page, _, _ := strings.Cut(l.Shell("cat again.html"), "</article>"); !strings.Contains(page, want) {
			t.Errorf("the replay's certificate lacks %q", want)
		}
	}
	report := func(bundle string, flags ...string) lab.Result {
		return l.Appliance(append([]string{"report", bundle, "--suite", "own.yaml", "--format", "html"}, flags...)...)
	}
	report("out.tgz", "--replay", "again.tgz").Exits(0).Says("Acceptance certificate", "✓ REPRODUCED")
	report("other.tgz", "--replay", "again.tgz").Exits(2).Says("it replays the bundle")
	report("out.tgz", "--replay", "other.tgz").Exits(2).Says("it is no replay")

	forger(t, l)("stranger.tgz", func(sim.Members) {})
	l.Shell("find .config -name 'forger*' -delete")
	report("out.tgz", "--replay", "stranger.tgz").Exits(4)
	report("stranger.tgz").Exits(4)
}
