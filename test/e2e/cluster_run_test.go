//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/cluster"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// localSSH runs a node's script on this host. The nodes share a home that is not the coordinator's,
// and each has the programs in a folder of its name.
const localSSH = `#!/bin/sh
while [ "$1" != -- ]; do shift; done
if [ -e "$2.down" ]; then echo "ssh: connect to host $2 port 22: No route to host" >&2; exit 255; fi
echo $$ >"$2.pid"
printf 'Welcome to %s' "$2"
export PATH="$PWD/$2:$PATH" HOME="$PWD/shared"
exec sh -c "$3"
`

// localNodes lists nodes in the file "hosts".
// Each has a program "gate", which waits for as long as the file NODE.shut is there.
func localNodes(l *lab.Lab, names ...string) *lab.Lab {
	l.Write("path/ssh", localSSH)
	l.Env = append(l.Env, "PATH="+l.Path("path")+":"+os.Getenv("PATH")+":/usr/sbin:/sbin:"+filepath.Dir(lab.Binary()))
	l.Write("hosts", strings.Join(names, "\r\n"))
	for _, name := range names {
		l.Write(name+"/gate",
			"#!/bin/sh\ncd "+l.Dir+"; echo >>"+name+".ran; while [ -e "+name+".shut ]; do sleep 0.05; done\n")
	}
	return l
}

const tcpAcross = "cluster:\n  - {use: tcp, with: {duration: 10ms}}\n"

func gatedSuite() string {
	return suite(script("one", "echo score 1", ""), script("gate", "gate; echo score 2", ""))
}

func onNodes(l *lab.Lab, suite string, flags ...string) []string {
	return l.RunArgs(suite, append([]string{"--hosts", "hosts", "--engine", "process"}, flags...)...)
}

func awaitFile(l *lab.Lab, name string) {
	l.Until(name+" is there", func() bool { _, err := os.Stat(l.Path(name)); return err == nil })
}

// auditedCluster checks that out.tgz audits with this exit code, and reads it.
func auditedCluster(t *testing.T, l *lab.Lab, code int) (summary delivery.Summary, run record.Cluster) {
	t.Helper()
	l.Appliance("audit", "out.tgz").Exits(code)
	for member, into := range map[string]any{record.ResultsMember: &summary, record.ClusterMember: &run} {
		if err := json.Unmarshal([]byte(l.Shell("tar -xOf out.tgz "+member)), into); err != nil {
			t.Fatal(err)
		}
	}
	return summary, run
}

func TestUnreachableNodeIsNamedAndResumedAlone(t *testing.T) {
	l := localNodes(lab.New(t), "n1", "n2", "n3")
	l.Write("n3.down", "")
	args := onNodes(l, gatedSuite()+tcpAcross)
	l.Appliance(append(args, "--dry-run")...).Exits(0).Says("On 2 nodes (n1, n2)", "gate; echo score 2",
		"across nodes", "n3: It cannot be reached")
	l.Shell("test ! -e n1.ran -a ! -e out.tgz -a ! -e .local")

	// A damaged copy of the binary is replaced.
	l.Shell("echo >>$(echo shared/.cache/appliance/bin/*/appliance)")
	l.Appliance(args...).Exits(3).Says("n3: cannot be reached", "No route to host", "--hosts hosts --offline --resume")
	l.Shell("cmp shared/.cache/appliance/bin/*/* " + lab.Binary())
	before, _ := auditedCluster(t, l, 3)
	if n := before.Nodes; n[0].Verdict != record.VerdictPass || n[1].Verdict != record.VerdictPass ||
		!strings.Contains(n[2].Why, "No route to host") {
		t.Fatalf("the nodes are %+v", n)
	}

	l.Write("hosts", "n1\nn2\nn4\n")
	l.Appliance(append(args, "--resume")...).Exits(2).Says("other nodes, by n3, n4")
	l.Appliance("run", "--offline", "--bundle", "out.tgz", "--resume").Exits(2).Says("--hosts or --slurm")
	l.Write("hosts", "N3\nn2\nn1\n")
	l.Shell("rm n3.down")
	l.Appliance(append(args, "--resume")...).Exits(0).Says("The report is in out.html")
	after, _ := auditedCluster(t, l, 0)
	if ran := l.Shell("cat n1.ran n2.ran n3.ran"); ran != "\n\n\n" || len(after.Nodes[0].Earlier) > 0 ||
		len(after.Uncovered) > 0 {
		t.Errorf("the gates ran %q, and the nodes are %+v", ran, after.Nodes)
	}
	if left := l.Shell("find shared/.local .local -type f; grep -rlI 'PRIVATE KEY' shared || true"); left != "" {
		t.Errorf("the run left:\n%s", left)
	}
}

func TestNodeThatHangsOrDiesIsIncompleteAndKeepsItsSteps(t *testing.T) {
	for signal, says := range map[string]string{
		"STOP": "no sign of life came for 5s", "KILL": "the connection was closed",
	} {
		t.Run(signal, func(t *testing.T) {
			l := localNodes(lab.New(t), "n1", "n2")
			l.Write("n2.shut", "")
			args := onNodes(l, gatedSuite(), "--node-timeout", "5s")
			running := l.Start(args...)
			awaitFile(l, "n2.ran")
			l.Shell("kill -" + signal + " $(cat n2.pid)")
			running.Wait().Exits(3).Says("n2: did not finish its suite: " + says)
			if summary, _ := auditedCluster(t, l, 3); summary.Nodes[0].Verdict != record.VerdictPass ||
				summary.Nodes[1].Verdict != record.VerdictIncomplete {
				t.Fatalf("the nodes are %+v", summary.Nodes)
			}
			l.Shell("rm n2.shut")
			if resumed := l.Appliance(append(args, "--resume")...).Exits(0).Says("Reaching 1 node",
				"n2: [1/1]"); strings.Contains(resumed.Stderr, "n1:") {
				t.Errorf("n1 was visited again:\n%s", resumed.Stderr)
			}
			auditedCluster(t, l, 0)
		})
	}
}

func TestStoppedCoordinatorStopsItsNodesAndLosesNoStep(t *testing.T) {
	l := localNodes(lab.New(t), "n1")
	l.Write("n1.shut", "")
	args := onNodes(l, gatedSuite())
	running := l.Start(args...)
	awaitFile(l, "n1.ran")
	l.Appliance(append(args, "--resume")...).Exits(2).Says("still going on")
	l.Appliance("run", "--offline", "--bundle", "other.tgz", "--suite", "suite.yaml").Exits(2).Says("another run")
	running.Kill()
	l.Until("the node has left", func() bool { return l.Command("pgrep", "-f", l.Path("(shared|n1)/")).Run() != nil })

	l.Shell("rm n1.ran")
	running = l.Start(append(args, "--resume")...)
	awaitFile(l, "n1.ran")
	_ = running.Cmd.Process.Signal(syscall.SIGINT)
	running.Wait().Exits(3).Says("n1: [1/1]", "--resume")
	if summary, run := auditedCluster(t, l, 3); summary.Nodes[0].ID == "" ||
		run.Sessions[1].Stopped != "Ctrl-C was pressed" {
		t.Errorf("Ctrl-C sealed %+v in %+v", summary.Nodes, run.Sessions)
	}

	l.Shell("rm n1.shut")
	l.Appliance(append(args, "--resume")...).Exits(0)
	if summary, _ := auditedCluster(t, l, 0); len(summary.Nodes[0].Earlier) != 1 {
		t.Errorf("the earlier bundle is not kept: %+v", summary.Nodes)
	}
}

func TestNodeLostBetweenNodesComesBackToTheSameSeries(t *testing.T) {
	l := localNodes(lab.New(t), "n1", "n2", "n3")
	args := onNodes(l, gatedSuite()+strings.Replace(tcpAcross, "10ms", "1s", 1))
	running := l.Start(args...)
	l.Until("the second round begins", func() bool { return strings.Contains(running.Output(), "round-00002") })
	l.Shell("kill -KILL $(cat n1.pid) $(cat n2.pid)")
	running.Wait().Exits(3).Says("was lost", "--resume")
	l.Appliance(append(args, "--resume", "--only", "one")...).Exits(2).Says("--only cannot change")

	if resumed := l.Appliance(append(args, "--resume")...).Exits(0); strings.Contains(resumed.Stderr, "round-00001") {
		t.Errorf("a finished round ran again:\n%s", resumed.Stderr)
	}
	if _, run := auditedCluster(t, l, 0); len(run.Series) != 1 || l.Shell("cat n?.ran") != "\n\n\n" {
		t.Errorf("more than what was missing ran: %+v", run)
	}
	// A node's own bundle names its delivery, so it cannot pass alone.
	l.Appliance("extract", "out.tgz", "n1", "--bundle", "n1.tgz").Exits(0)
	l.Shell(`tar -xOf n1.tgz run.json | grep -q '^  "cluster": "'`)
	l.Appliance("audit", "n1.tgz").Exits(3).Says("tested as part of delivery")
}

func TestDoctorVisitsEveryNode(t *testing.T) {
	l := localNodes(lab.New(t), "n1", "n2", "n3", "n4")
	l.Write("n2/uname", "#!/bin/sh\n[ $1 = -s ] && echo Linux || echo riscv64\n")
	l.Write("n3.down", "")
	l.Write("n4.down", "")
	args := []string{"doctor", "--offline", "--hosts", "hosts", "--suite", l.Write("suite.yaml", gatedSuite())}
	l.Appliance(args...).Exits(3).Says("1 of 4 ready", "it is linux/riscv64", "appliance merge",
		"n3, n4: It cannot be reached", "Clocks")
	var survey cluster.Survey
	if err := json.Unmarshal([]byte(l.Appliance(append(args, "--json")...).Stdout), &survey); err != nil {
		t.Fatal(err)
	}
	if n := survey.Nodes; survey.Ready || n[0].Verdict != record.VerdictPass || n[0].SkewSeconds == nil ||
		n[2].SkewSeconds != nil {
		t.Errorf("the survey is %+v", survey)
	}

	for says, flags := range map[string][]string{
		"give one":               {"--hosts", "hosts", "--slurm"},
		"sbatch":                 {"--slurm"},
		"cannot read the host":   {"--hosts", ""},
		"are for clusters":       {"--parallel", "2"},
		"--parallel is 0":        {"--hosts", "hosts", "--parallel", "0"},
		"--node-timeout is 10ms": {"--hosts", "hosts", "--node-timeout", "10ms"},
	} {
		l.Run(gatedSuite(), flags...).Exits(2).Says(says)
	}
	l.Write("hosts", "n3\nn4\n")
	l.Appliance(onNodes(l, gatedSuite())...).Exits(3).Says("no node can take part")
	l.Shell("test ! -e out.tgz -a ! -e n1.ran")
}

func TestNodesGetTheChallengesImagesOnlyIfTheyLackThem(t *testing.T) {
	l := localNodes(packShell(lab.New(t)).StartDocker(), "n1", "n2")
	l.Appliance("images", "lock", "shell", "--lock", "order.lock").Exits(0)
	text := suite(script("a", "echo score 7", "")) + tcpAcross
	orderRun(l, text, "--lock", "order.lock", "--serial", "ELSEWHERE").Exits(0)
	answer(l, "--hosts", "hosts").Exits(2).Says("not the ordered servers", "ELSEWHERE")

	l.Appliance("keys", "new", "customer").Exits(0)
	orderRun(l, text, "--lock", "order.lock", "--binary", lab.Binary(), "--key", "customer").Exits(0)
	answer(l, "--hosts", "hosts", "--lock", "order.lock").Exits(0).Says("Loading image shell")
	l.Appliance("audit", "out.tgz", "--challenge", "challenge.json").Exits(0)
	if again := answer(l, "--hosts", "hosts", "--force").Exits(0); strings.Contains(again.Stderr, "Loading image") {
		t.Errorf("an image was sent twice:\n%s", again.Stderr)
	}
}

func TestNodesWithNoEngineGetTheKits(t *testing.T) {
	tier.Need(t, tier.Docker)
	l := localNodes(packShell(lab.New(t)), "n1")
	l.Shell(`mkdir docker place; for p in dockerd containerd containerd-shim-runc-v2 runc; do ln -s $(command -v $p) docker/; done; tar -chf docker.tar docker`)
	createKit(l, suite(script("a", "echo score 7", "")), "--offline", "--with-engine", "docker.tar").Exits(0)
	l.Shell("rm -r .cache")
	l.Env = append(l.Env, "APPLIANCE_ENGINE_DIR="+l.Path("place"))
	l.Appliance("run", "--kit", "kit.tar", "--hosts", "hosts", "--bundle", "out.tgz").Exits(0)
	if _, run := auditedCluster(t, l, 0); run.Sessions[0].Kit == nil || !run.Sessions[0].Engine.Private ||
		l.Shell("ls -A place") != "" {
		t.Errorf("the session is %+v", run.Sessions[0])
	}
}
