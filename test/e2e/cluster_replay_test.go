//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-acceptance/appliance/api/runs"
	gemm "github.com/gpu-acceptance/appliance/bench/gemm/sim"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/compare/replay"
	"github.com/gpu-acceptance/appliance/native"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim/cuda"
)

// delivered runs a suite on the vendor's nodes v1 and v2, into rack.tgz.
// The file "hosts" then lists the customer's, n1 and n2.
// Whoever asks ssh for one of the vendor's names leaves v1.pid or v2.pid.
func delivered(l *lab.Lab, suite string, flags ...string) *lab.Lab {
	localNodes(l, "v1", "v2").Run(suite, append([]string{"--hosts", "hosts"}, flags...)...).Exits(0)
	l.Shell("mv out.tgz rack.tgz; rm out.html v?.pid")
	return localNodes(l, "n1", "n2")
}

func replayArgs(flags ...string) []string {
	return append([]string{"replay", "rack.tgz", "--offline", "--hosts", "hosts", "--bundle", "out.tgz"}, flags...)
}

func plainReplay(flags ...string) []string {
	return replayArgs(append([]string{"--engine", "process", "--suite", "suite.yaml"}, flags...)...)
}

// runOf reads the run of the node at a place in a cluster bundle, and its bundle's ID.
func runOf(t *testing.T, l *lab.Lab, bundle string, place int) (run record.Run, id string) {
	t.Helper()
	var cluster record.Cluster
	decode := func(script string, into any) {
		if err := json.Unmarshal([]byte(l.Shell(script)), into); err != nil {
			t.Fatal(err)
		}
	}
	decode("tar -xOf "+bundle+" cluster.json", &cluster)
	decode("tar -xOf "+bundle+" "+cluster.Nodes[place].Bundle.Member+" >node.bundle; tar -xOf node.bundle run.json",
		&run)
	return run, cluster.Nodes[place].Bundle.ID
}

func repeatsInOrder(t *testing.T, l *lab.Lab) {
	t.Helper()
	for place := range 2 {
		theirs, id := runOf(t, l, "rack.tgz", place)
		if ours, _ := runOf(t, l, "out.tgz", place); ours.Replays == nil || ours.Replays.ID != id ||
			ours.Seed != theirs.Seed {
			t.Errorf("node %d ran %+v, and its original %s has the seed %d", place+1, ours, id, theirs.Seed)
		}
	}
}

func TestReplayOfAClusterComparesEveryNode(t *testing.T) {
	l := delivered(lab.New(t), suite(script("a", "gate; echo score ${SCORE:-100}", "")), "--engine", "process")
	l.Appliance(replayArgs("--engine", "process")...).Exits(2).Says("nothing was run",
		"a custom step is never taken from a bundle")
	l.Appliance(plainReplay("--node", "v1")...).Exits(2).Says("give one")
	l.Appliance(plainReplay("--resume")...).Exits(2).Says("no unfinished run")
	l.Appliance("replay", "rack.tgz", "--node", "v1", "--bundle", "out.tgz", "--resume").Exits(2).
		Says("--resume is for the replay of a cluster")
	l.Appliance("extract", "rack.tgz", "v1", "--bundle", "one.tar.zst").Exits(0)
	l.Appliance("replay", "one.tar.zst", "--hosts", "hosts", "--dry-run").Exits(2).Says("is one server's bundle")
	l.Appliance("keys", "new", "other").Exits(0)
	l.Write("other.pub", l.Appliance("keys", "export", "other").Exits(0).Stdout)
	l.Appliance(plainReplay("--pubkey", "other.pub")...).Exits(4)
	l.Shell("test ! -e n1.pid")
	l.Appliance(plainReplay("--dry-run")...).Exits(0).
		Says("2 nodes by order in the list: n1 (the bundle's v1), n2", "gate; echo score")
	l.Shell("test ! -e n1.ran -a ! -e out.tgz")

	l.Appliance(plainReplay()...).Exits(0).
		Says("2 reproduced", "2 within tolerance", "\nREPRODUCED\n", "The report is in out.html").
		Says("Note           n1, n2: One machine answers")
	if _, run := auditedCluster(t, l, 0); run.Replays == nil ||
		!strings.Contains(l.Appliance("verify", "rack.tgz").Stdout, run.Replays.ID) {
		t.Errorf("the new bundle replays %+v", run.Replays)
	}
	repeatsInOrder(t, l)
	l.Appliance("diff", "rack.tgz", "out.tgz").Exits(0).Says("now n2")
	l.Appliance("diff", "rack.tgz", "out.tgz", "--node", "V2").Exits(0).Says("rack.tgz, node v2", "out.tgz, node n2")
	l.Appliance("diff", "out.tgz", "rack.tgz", "--node", "n2").Exits(0).Says("rack.tgz, node v2", "out.tgz, node n2")
	l.Appliance("diff", "rack.tgz", "out.tgz", "--node", "n2").Exits(2).Says("n2")

	l.Write("n2/sh", "#!/bin/sh\ncase $2 in gate*) echo score 50;; *) exec /bin/sh \"$@\";; esac\n")
	l.Appliance(plainReplay("--force")...).Exits(1).
		Says("-50.0%", "NOT REPRODUCED\n  1 node not reproduced: n2 (the bundle's v2)")
	l.Write("hosts", "n1\n")
	l.Appliance(plainReplay("--force")...).Exits(1).Says("no counterpart", "1 node not reproduced: v2")
	l.Shell("test ! -e v1.pid -a ! -e v2.pid")
}

func TestInterruptedReplayOfAClusterIsResumed(t *testing.T) {
	l := delivered(lab.New(t), gatedSuite(), "--engine", "process")
	l.Write("n2.down", "")
	l.Appliance(plainReplay()...).Exits(3).Says("No route to host",
		"INCOMPLETE: the replay did not finish\n  1 node did not finish: n2", "suite.yaml --resume")
	auditedCluster(t, l, 3)

	l.Shell("rm n2.down; touch n2.shut; mv rack.tgz away.tgz")
	resume := []string{"run", "--offline", "--hosts", "hosts", "--engine", "process", "--bundle", "out.tgz", "--resume"}
	running := l.Start(resume...)
	awaitFile(l, "n2.ran")
	_ = running.Cmd.Process.Signal(syscall.SIGINT)
	running.Wait().Exits(3).Says("This is the replay's own verdict")

	l.Shell("rm n2.shut; cp out.tgz rack.tgz")
	l.Appliance(plainReplay("--resume")...).Exits(2).Says("no replay of this bundle")
	l.Shell("mv away.tgz rack.tgz")
	l.Appliance(plainReplay("--resume")...).Exits(0).Says("2 reproduced", "\nREPRODUCED\n")
	auditedCluster(t, l, 0)
	if repeatsInOrder(t, l); l.Shell("cat n1.ran") != "\n" {
		t.Error("a node that had finished ran again")
	}
}

func TestReplayRepeatsThePairsThatMet(t *testing.T) {
	l := delivered(lab.New(t), gatedSuite()+strings.Replace(tcpAcross, "10ms", "1s", 1), "--engine", "process")
	l.Write("hosts", "v2\nv1\n")
	outcome := func(result lab.Result) *replay.ClusterOutcome {
		var printed struct{ Outcome *replay.ClusterOutcome }
		if err := json.Unmarshal([]byte(result.Stdout), &printed); err != nil || printed.Outcome == nil {
			t.Fatalf("%v: %+v", err, result)
		}
		// No test may depend on this machine's speed, so a slower pair is let through, and nothing else.
		o := printed.Outcome
		o.Unreproduced = slices.DeleteFunc(o.Unreproduced, func(line string) bool {
			return strings.Contains(line, "between nodes worse")
		})
		return o
	}
	running := l.Start(plainReplay("--json")...)
	l.Until("the second round begins", func() bool { return strings.Contains(running.Output(), "round-00002") })
	l.Shell("kill -KILL $(cat v1.pid)")
	if o := outcome(running.Wait()); o.Reproduced || o.Nodes[0].Result != replay.Unfinished ||
		o.Nodes[1].Result == replay.NotReproduced {
		t.Errorf("with a node lost, the outcome is %+v", o)
	}
	o := outcome(l.Appliance(plainReplay("--json", "--resume")...))
	if len(o.Unreproduced) > 0 || o.Within+len(o.Figures) != 2 || o.Nodes[0].By != replay.ByName {
		t.Errorf("the outcome is %+v", o)
	}
	if _, run := auditedCluster(t, l, 0); run.Nodes[0].Name != "v1" {
		t.Errorf("the nodes are not in the bundle's order: %+v", run.Nodes)
	}
	repeatsInOrder(t, l)
}

func TestReplayRunsWhatOnlyChoseInAnySession(t *testing.T) {
	l := localNodes(lab.New(t), "v1", "v2")
	args := onNodes(l, suite(script("one", "echo score 1", ""), script("two", "echo score 2", ""),
		script("gate", "gate; echo score 3", ""))+tcpAcross)
	l.Appliance(append(args, "--only", "one")...).Exits(3)
	l.Appliance(append(args, "--resume", "--only", "two,cluster.tcp")...).Exits(3)
	l.Shell("mv out.tgz rack.tgz; rm out.html")
	for want, where := range map[string][]string{
		"cluster.tcp one two": {"--hosts", "hosts"}, "one two": {"--node", "v2"},
	} {
		var printed struct{ Plan struct{ Only []string } }
		result := l.Appliance(append([]string{
			"replay", "rack.tgz", "--offline", "--engine", "process", "--suite", "suite.yaml", "--dry-run", "--json",
		}, where...)...)
		if err := json.Unmarshal([]byte(result.Stdout), &printed); err != nil ||
			strings.Join(slices.Sorted(slices.Values(printed.Plan.Only)), " ") != want {
			t.Errorf("with %s, the replay runs %q: %v\n%s", where[0], printed.Plan.Only, err, result.Stderr)
		}
	}

	l.Appliance(append(args, "--only", "cluster")...).Exits(3)
	l.Shell("mv out.tgz rack.tgz")
	l.Appliance(plainReplay("--dry-run")...).Exits(0).Says("on the results: tcp")
	l.Appliance("replay", "rack.tgz", "--offline", "--suite", "suite.yaml", "--node", "v1", "--dry-run").Exits(2).
		Says("only tests between nodes")
}

func TestReplayOfAClusterRunsOnlyPinnedImages(t *testing.T) {
	l := packShell(lab.New(t)).StartDocker()
	l.Appliance("images", "lock", "--stored", "shell", "--lock", "own.lock").Exits(0)
	delivered(l, suite(script("a", "echo score 7", "")), "--lock", "own.lock")
	args := replayArgs("--suite", "suite.yaml")
	l.Shell("mv .cache away")
	l.Appliance(args...).Exits(2).Says("node v1: the bundle ran image shell, which you have not pinned")
	l.Appliance(append(args, "--lock", "own.lock")...).Exits(2).Says("nothing was run: step a cannot start on n1")
	l.Shell("rm -rf .cache; mv away .cache; touch n2.down; test ! -e out.tgz")
	l.Appliance(args...).Exits(3)

	l.Shell("rm n2.down")
	resume := []string{"run", "--offline", "--hosts", "hosts", "--bundle", "out.tgz", "--resume", "--lock"}
	l.Appliance("images", "pack", "other", "true").Exits(0)
	l.Appliance("images", "lock", "--stored", "other", "--lock", "other.lock").Exits(0)
	l.Appliance(append(resume, "other.lock")...).Exits(2).Says("which you have not pinned now")
	l.Appliance(resume[:len(resume)-1]...).Exits(0)
	auditedCluster(t, l, 0)
	repeatsInOrder(t, l)

	// A bundle of plain processes names no image, and its replay in containers still takes none that is unpinned.
	l.Shell("rm out.tgz out.html")
	delivered(l, suite(script("a", "echo score 7", "")), "--engine", "process")
	l.Appliance(replayArgs("--suite", "suite.yaml")...).Exits(2).Says("only images that you have pinned")
}

func TestServerReplaysOneNodeOfAClusterOnItsOwnHost(t *testing.T) {
	l := delivered(lab.New(t), suite(script("a", "echo score 7", "")), "--engine", "process")
	s := startRunServer(t, l, "--offline", "--engine", "process", "--offer-suite", "suite.yaml")
	var stored struct{ ID string }
	if err := json.Unmarshal([]byte(s.curl("/v1/bundles", "--data-binary @rack.tgz")), &stored); err != nil {
		t.Fatal(err)
	}
	run := s.ends(s.start(`{"replay": "`+stored.ID+`", "suite": "test", "node": "v2"}`),
		runs.Finished, record.VerdictPass)
	if !strings.Contains(string(run.Comparison), "node v2") ||
		!strings.HasPrefix(run.Caveat, "one node of the cluster") {
		t.Errorf("the run is %+v", run)
	}
	l.Shell("test ! -e v2.pid")
}

func TestNodeOfAReplayGetsItsOriginalsShapes(t *testing.T) {
	host := rig.H100()
	host.RDMA, host.NVIDIA.NVSwitches = nil, 0
	host = rig.Guest(host, 1)
	l := localNodes(withGPUs(t, host).StartDocker(), "n1")
	// The stand-in prints what the program would, and the command that it was given is on record.
	printed := gemm.Print(record.Process{
		Image:   "cuda",
		Devices: record.Devices{GPUs: []record.GPURef{{UUID: host.GPUs[0].UUID, PCI: host.GPUs[0].PCI.Address}}},
		Command: []string{
			"gemm", "--gpu", host.GPUs[0].UUID, "--types", "int8", "--warmup", "0", "--seconds", "1", "--seed", "1",
		},
	}, cuda.Faults{})
	bindOutput := l.Path("bind-output")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", bindOutput, "../sim/bound/bind")
	if said, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	l.Write("gemm", standIn(native.Revision,
		fmt.Sprintf(`sleep %.0f; echo '%s' | bind-output gemm "$@"`, printed.Seconds+1, strings.TrimSpace(printed.Stdout))))
	l.Appliance("images", "pack", "cuda", l.Path("gemm"), bindOutput, "sh", "sleep").Exits(0)
	l.Appliance("images", "lock", "--stored", "cuda", "--lock", "own.lock").Exits(0)
	l.Run("name: one\nbenchmarks: [{use: gemm, with: {types: [int8], warmup: 0s, duration: 1s}}]",
		"--hosts", "hosts", "--lock", "own.lock").Exits(0)
	l.Shell("mv out.tgz rack.tgz; rm out.html")
	l.Appliance(replayArgs("--lock", "own.lock")...).Exits(0).Says("1 node by serial or UUID",
		"1 of 1 equal", "\nREPRODUCED\n")
	auditedCluster(t, l, 0)
	theirs, _ := runOf(t, l, "rack.tgz", 0)
	runOf(t, l, "out.tgz", 0)
	command := l.Shell(`tar -xOf node.bundle steps/gemm/1/step.json | tr -d ' \n'`)
	if !strings.Contains(command, `"--fix","int8=`) ||
		!strings.Contains(command, fmt.Sprintf(`"--seed","%d"`, theirs.Seed)) {
		t.Errorf("the node ran %s", command)
	}
}
