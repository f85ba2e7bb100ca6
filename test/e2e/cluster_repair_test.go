//go:build linux

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
)

// scoredSuite fails on a node whose program "score" says 1.
const scoredSuite = `
name: rack
benchmarks:
  - use: custom
    name: score
    with: {image: shell, command: [sh, -c, 'gate; score'], metrics: [{name: score, pattern: 'score (\S+)'}]}
    limits: [{metric: score, min: 5}]
` + tcpAcross

func scores(l *lab.Lab, score string, nodes ...string) {
	for _, node := range nodes {
		l.Write(node+"/score", "#!/bin/sh\necho score "+score+"\n")
	}
}

func repairArgs(from string, flags ...string) []string {
	return append([]string{
		"run", "--offline", "--engine", "process", "--hosts", "hosts", "--repair", from, "--bundle", "out.tgz",
	}, flags...)
}

func TestRepairTestsOnlyWhatDidNotPass(t *testing.T) {
	l := localNodes(lab.New(t), "n1", "n2", "n3", "n4", "n5")
	scores(l, "9", "n1", "n2", "n3", "n5")
	scores(l, "1", "n4")
	l.Appliance(onNodes(l, scoredSuite)...).Exits(1).Says("--repair out.tgz")
	l.Appliance(repairArgs("out.tgz", "--force")...).Exits(2).Says("another file")
	l.Shell("mv out.tgz rack.tgz; rm out.html n?.ran")

	l.Appliance(repairArgs("rack.tgz", "--only", "score")...).Exits(2).Says("leave out --only")
	l.Appliance("run", "--repair", "rack.tgz", "--bundle", "out.tgz").Exits(2).Says("--hosts or --slurm")
	l.Appliance("keys", "new", "other").Exits(0)
	l.Appliance(repairArgs("rack.tgz", "--key", "other")...).Exits(2).Says("is not run unseen")
	l.Appliance(repairArgs("rack.tgz", "--suite", "auto")...).Exits(2).Says("ran another suite")
	l.Appliance(repairArgs("rack.tgz", "--key", "other", "--suite", "suite.yaml", "--dry-run")...).Exits(0)
	for list, says := range map[string]string{
		"n4": "add n3, n5 to the list", "n1\nn2": "add n4", "n4\nn9": "has no node n9",
	} {
		l.Write("hosts", list)
		l.Appliance(repairArgs("rack.tgz")...).Exits(2).Says(says)
	}
	l.Write("hosts", "n[1-5]")
	l.Appliance(repairArgs("rack.tgz", "--dry-run")...).Exits(0).
		Says("Test again", "n4: ", "n3, n5", "The repair takes about")
	l.Shell("test ! -e n4.ran -a ! -e out.tgz")

	// It is still bad, and a partner is down.
	l.Write("n5.down", "")
	l.Appliance(repairArgs("rack.tgz")...).Exits(1).Says("as partners: n2, n3")
	l.Shell("mv out.tgz rack-2.tgz; rm out.html n5.down")

	scores(l, "9", "n4")
	l.Write("n4.shut", "")
	l.Shell("rm n4.ran")
	running := l.Start(repairArgs("rack-2.tgz")...)
	awaitFile(l, "n4.ran")
	_ = running.Cmd.Process.Signal(syscall.SIGINT)
	running.Wait().Exits(3).Says("--resume")
	auditedCluster(t, l, 3)
	l.Shell("rm n4.shut")
	l.Appliance(repairArgs("rack.tgz", "--resume")...).Exits(2).Says("no repair of this bundle")
	l.Appliance("run", "--offline", "--engine", "process", "--hosts", "hosts", "--bundle", "out.tgz", "--resume").
		Exits(0).Says("NO PART with a serial was replaced")
	summary, run := auditedCluster(t, l, 0)
	if len(summary.Repairs) != 2 || !strings.Contains(summary.Repairs[1].Failed, "score") || len(run.Repairs) != 2 {
		t.Errorf("the repairs are %+v", summary.Repairs)
	}
	if ran := l.Shell("ls n?.ran; find shared/.local .local -type f"); ran != "n4.ran\n" {
		t.Errorf("these ran, or were left:\n%s", ran)
	}
	l.Shell("mv out.tgz rack-3.tgz")
	l.Appliance(repairArgs("rack-3.tgz")...).Exits(2).Says("nothing to repair")
}

func TestRepairOfAnUnreachedNodeSurvivesItsCoordinator(t *testing.T) {
	l := localNodes(lab.New(t), "n1", "n2", "n3")
	l.Write("n3.down", "")
	l.Appliance(onNodes(l, slowAcross())...).Exits(3)
	l.Shell("mv out.tgz rack.tgz; rm out.html")
	l.Appliance(repairArgs("rack.tgz")...).Exits(3).Says("no node can take part. n3")
	l.Shell("rm n3.down")
	running := l.Start(repairArgs("rack.tgz")...)
	l.Until("the second round begins", func() bool { return strings.Contains(running.Output(), "repair-1-00002") })
	running.Kill()
	l.Appliance(repairArgs("rack.tgz", "--resume")...).Exits(0)
	if summary, _ := auditedCluster(t, l, 0); len(summary.Repairs) != 1 || l.Shell("cat n?.ran") != "\n\n\n" {
		t.Errorf("the repairs are %+v", summary.Repairs)
	}
}
