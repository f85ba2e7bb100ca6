//go:build linux

package cluster

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/compare/replay"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

const (
	tiny = "device: cpu, duration: 100ms, digest_steps: 4"
	soak = "{use: collective-soak, with: {device: cpu, duration: 100ms}}"
)

// plant puts a python3 before all others of a host, which gives the real one these variables.
func plant(l *lab.Lab, variables string) {
	l.Write("planted/python3", "#!/bin/sh\n"+variables+" exec "+tier.Python()+` "$@"`+"\n")
	l.Shell("chmod +x planted/python3; mountpoint -q /usr/local/bin || mount --bind planted /usr/local/bin")
	l.Env = append(l.Env, "PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin")
}

// failures lists the labels of the findings that fail.
func failures(findings []record.Finding) (labels []string) {
	for _, f := range findings {
		if f.Status == record.Fail {
			labels = append(labels, f.Labels.String())
		}
	}
	slices.Sort(labels)
	return labels
}

func TestTwoRanksTrainInAPackedImageAndAReplayHasTheirDigests(t *testing.T) {
	tier.Need(t, tier.PyTorch)
	l := lab.New(t).StartDocker()
	const suite = "name: two\nbenchmarks: [{use: train, with: {ranks: 2, " + tiny + "}}]"
	l.Run(suite).Exits(3).Says("image missing: pytorch", "images pack pytorch python3")
	l.Appliance("images", "pack", "pytorch", "sh").Exits(2).Says("cannot import torch")
	l.Appliance("images", "pack", "pytorch", tier.Python()).Exits(0)

	l.Run(suite, "--force").Exits(0)
	// Two models, each on two ranks alone and on both together.
	if r := l.Report(); len(r.Values("train", "tokens")) != 6 || len(r.Values("train", "scaling")) != 2 {
		t.Errorf("it measured %+v", r.Measurements)
	}
	l.Appliance("images", "lock", "--stored", "pytorch", "--lock", "own.lock").Exits(0)
	again := l.Appliance("replay", "out.tgz", "--lock", "own.lock", "--offline", "--bundle", "again.tgz", "--json").Exits(0)
	var printed struct{ Outcome replay.Outcome }
	if err := json.Unmarshal([]byte(again.Stdout), &printed); err != nil {
		t.Fatal(err)
	}
	if d := printed.Outcome.Digests; len(d) != 2 || d[0].A != d[0].B || d[1].B != d[0].A {
		t.Errorf("the replay's digests are %+v", d)
	}
}

func TestACorruptRankAndASlowRankAreNamed(t *testing.T) {
	tier.Need(t, tier.PyTorch, tier.Root)
	l := lab.New(t)
	plant(l, "PLANT_STUCK_BIT=2 PLANT_SLOW=1")
	l.Run(`
name: faults
benchmarks:
  - {use: train, name: corrupt, with: {ranks: 3, phases: [digest], `+tiny+`}}
  - use: train
    with: {ranks: 2, phases: [sharded], models: [tiny], `+tiny+`}
    limits: [{metric: rank_speed, min: 80%}]
`, "--engine", "process", "--retries", "0").Exits(1)
	r := l.Report().Finds(record.Fail, "output", "silent corruption")
	if got := failures(r.Findings); !slices.Equal(got, []string{"layers=2 model=tiny phase=sharded rank=1", "rank=2"}) {
		t.Errorf("the failures are of %q", got)
	}
}

func TestTwoNodesTrainTogether(t *testing.T) {
	tier.Need(t, tier.PyTorch)
	d := rack{lab.NewCluster(t, 2).StartSSH(), t}
	hosts := d.Write("hosts", "n1\nn2\n")
	run := func(own, across string) lab.Result {
		return d.Run("name: two\nbenchmarks: ["+own+"]\ncluster: ["+across+"]",
			"--hosts", hosts, "--engine", "process", "--retries", "0", "--force")
	}
	plant(d.Nodes[0], "")
	plant(d.Nodes[1], "")
	run("{use: train, with: {phases: [digest], "+tiny+"}}", "{use: train, with: {phases: [alone, sharded], "+tiny+"}}, "+soak).Exits(0)
	if s := d.audited(record.VerdictPass); slices.ContainsFunc(s.Findings, func(f record.Finding) bool {
		return strings.HasPrefix(f.Code, "digest")
	}) {
		t.Errorf("the findings are %+v", s.Findings)
	}
	d.Appliance("report", "out.tgz", "--json").Says(`"metric": "scaling"`, `"model": "tiny-moe"`, `"metric": "busbw"`)

	plant(d.Nodes[0], "PLANT_BIT_FLIP=0")
	plant(d.Nodes[1], "PLANT_SLOW=1")
	run("{use: host-gemm, with: {duration: 10ms, n: 128}}",
		"{use: train, with: {phases: [digest, sharded], models: [tiny], "+tiny+"}, limits: [{metric: rank_speed, min: 80%}]}",
	).Exits(1)
	var results record.Results
	d.decode(d.Member(record.ResultsMember), &results)
	want := []string{"layers=2 model=tiny node=n2 nodes=2 phase=sharded", "node=n1 nodes=2 rank=0"}
	if got := failures(results.Findings); !slices.Equal(got, want) {
		t.Errorf("the failures are of %q, among %+v", got, results.Findings)
	}
}
