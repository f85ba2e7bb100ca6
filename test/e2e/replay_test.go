//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/sim"
)

func TestReplayComparesWithTheClaim(t *testing.T) {
	l := packShell(lab.New(t)).StartDocker()
	l.Appliance("images", "lock", "--stored", "shell", "--lock", "own.lock").Exits(0)
	l.Run(suite(script("fixed", "echo score 100", "")), "--lock", "own.lock").Exits(0)
	replay := func(bundle string, flags ...string) lab.Result {
		return l.Appliance(append([]string{
			"replay", bundle, "--offline", "--suite", "suite.yaml", "--bundle", "ours.tgz",
		}, flags...)...)
	}
	// The user's own run needs no lock, and leaves none.
	replay("out.tgz").Exits(0).Says("image shell needs no pin", "\nREPRODUCED\n")
	l.Shell("rm ours.tgz ours.html; test ! -e .config/appliance/images.lock")
	replay("out.tgz", "--lock", "own.lock", "--engine", "process").Exits(2).Says("leave out --engine process")
	replay("out.tgz", "--lock", "own.lock", "--bundle", "./out.tgz", "--force").Exits(2).Says("a name of its own")
	replay("out.tgz", "--lock", "own.lock", "--dry-run").Exits(0).Says("Recomputation", "echo score 100")
	l.Shell("test ! -e ours.tgz")
	replay("out.tgz", "--lock", "own.lock").Exits(0).Says("echo score 100", "1 within tolerance", "\nREPRODUCED\n")
	l.Appliance("audit", "out.tgz", "ours.tgz").Exits(0)
	var ours record.Run
	if err := json.Unmarshal([]byte(l.Shell("tar -xOf ours.tgz run.json")), &ours); err != nil {
		t.Fatal(err)
	}
	if theirs := l.Report(); ours.Replays == nil || ours.Replays.ID != theirs.Bundle.ID ||
		ours.Seed != theirs.Run.Seed {
		t.Errorf("the replay's run is %+v", ours)
	}

	// A careful forger: the log says what the result does, so the audit passes.
	forge := forger(t, l)
	forge("careful.tgz", func(m sim.Members) { m["steps/fixed/1/main.stdout"] = []byte("score 150\n") })
	l.Appliance("audit", "careful.tgz", "--suite", "suite.yaml").Exits(0)
	replay("careful.tgz", "--force").Exits(2).Says("nothing was run", "image shell, which you have not pinned")
	replay("careful.tgz", "--lock", "own.lock", "--force").Exits(1).Says("NOT REPRODUCED", "-33.3%")
	replay("careful.tgz", "--lock", "own.lock", "--force", "--json").Exits(1).Says(`"reproduced": false`)
	l.Appliance("diff", "out.tgz", "careful.tgz", "--json").Exits(0).Says(`"movement": "worse"`)
	l.Appliance("diff", "out.tgz", "careful.tgz", "--pubkey", "forger.pub").Exits(4).Says("out.tgz")
	l.Appliance("diff", "out.tgz", "careful.tgz", "--pubkey", "").Exits(2)

	// A bundle that hides its image does not get the one in the store.
	forge("hidden.tgz", func(m sim.Members) {
		ev, _ := m.Grade(t)
		ev.Run.Sessions[0].Images, ev.Run.Sessions[0].Engine.Kind = nil, record.EngineProcess
		m.Put(t, record.RunMember, ev.Run)
	})
	replay("hidden.tgz", "--force").Exits(2).Says("only images that you have pinned")

	// Nor does the user's own run get another image than it ran.
	l.Appliance("images", "pack", "shell", "sh").Exits(0)
	replay("out.tgz", "--force").Exits(2).Says("image shell, which you have not pinned")
}

// forger gives a way to edit out.tgz and seal it again, with a key that the lab trusts.
func forger(t *testing.T, l *lab.Lab) func(name string, edit func(sim.Members)) {
	t.Helper()
	key, err := keys.Generate(keys.Ed25519)
	if err != nil {
		t.Fatal(err)
	}
	l.Appliance("keys", "trust", l.Write("forger.pub", string(key.Public().PEM())), "--name", "forger").Exits(0)
	return func(name string, edit func(sim.Members)) {
		members := sim.Members{}
		for member := range strings.FieldsSeq(
			l.Shell("tar -tf out.tgz | grep -vx -e attestation.json -e signer.pub -e results.json")) {
			members[member] = []byte(l.Member(member))
		}
		edit(members)
		l.Write(name, string(members.Seal(t, key)))
	}
}

func TestHostileBundleMakesReplayRunNothing(t *testing.T) {
	l := lab.New(t)
	sentinel := l.Path("sentinel")
	touch := "{use: custom, name: first, with: {image: host, require: ok, command: [sh, -c, 'touch " +
		sentinel + "; echo ok']}}"
	own := l.Write("own.yaml", "name: own\nbenchmarks:\n  - "+touch+"\n")
	l.Appliance("run", "--offline", "--engine", "process", "--suite", own, "--bundle", "out.tgz").Exits(0)
	forge := forger(t, l)
	// Each bundle starts with a step that the customer allows, so the sentinel shows whether anything ran at all.
	ran := func(code int, says string, flags ...string) bool {
		_ = os.Remove(sentinel)
		l.Appliance(append([]string{"replay", "--offline", "--engine", "process", "--bundle", "ours.tgz"},
			flags...)...).Exits(code).Says(says)
		_, err := os.Stat(sentinel)
		return err == nil
	}
	if ran(2, "a custom step is never taken from a bundle", "out.tgz") {
		t.Error("a custom step ran without the customer's suite")
	}
	for _, c := range []struct {
		entry, says string
		code        int
	}{
		{"{use: gemm, with: {types: ['bf16; touch " + sentinel + "']}}", "does not pass its audit", 4},
		{"{use: dcgm, with: {tests: ['$(touch " + sentinel + ")']}}", "does not pass its audit", 4},
		{"{use: nvbandwidth, with: {tests: [--help]}}", "does not pass its audit", 4},
		{"{use: hpl-cpu, with: {program: /bin/sh}}", "does not pass its audit", 4},
		{"{use: nccl-tests, with: {force_network: true, adapters: [--mca]}}", "its adapters", 2},
		{"{use: gpu-burn, with: {compare: /tmp/evil.ptx}}", "its compare", 2},
		{"{use: perftest-ascend, with: {toolkit: /home/vendor}}", "its toolkit", 2},
		{"{use: custom, when: [npu], with: {image: foreign, require: ok, command: [id]}}", "never taken", 2},
		{"", "image foreign", 2},
	} {
		forge("hostile.tgz", func(m sim.Members) {
			ev, results := m.Grade(t)
			if c.entry == "" {
				ev.Run.Sessions[0].Images = []record.Image{{
					Name: "foreign", Reference: "registry.invalid/foreign", Digest: "sha256:" + strings.Repeat("1", 64),
				}}
				m.Put(t, record.RunMember, ev.Run)
				return
			}
			m[record.SuiteMember] = append(m[record.SuiteMember], "  - "+c.entry+"\n"...)
			if c.code == 4 {
				// Such a suite cannot be graded.
				m.Put(t, record.ResultsMember, results)
			}
		})
		if ran(c.code, c.says, "hostile.tgz", "--suite", own) {
			t.Errorf("something ran of a bundle with %s", c.entry)
		}
	}
	l.Shell("test ! -e ours.tgz")
	if !ran(0, "REPRODUCED", "out.tgz", "--suite", own) {
		t.Error("the sentinel does not show a step that runs")
	}
}
