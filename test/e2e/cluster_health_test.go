//go:build linux

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// slowAcross makes the rounds between nodes long enough for a test to act during them.
func slowAcross() string { return gatedSuite() + strings.Replace(tcpAcross, "10ms", "1s", 1) }

func inRound(l *lab.Lab, args []string) *lab.Running {
	running := l.Start(args...)
	l.Until("the first round begins", func() bool { return strings.Contains(running.Output(), "round-00001") })
	return running
}

func TestXidBetweenNodesFailsTheNodeThoughTheCoordinatorDies(t *testing.T) {
	for name, dies := range map[string]bool{"it lives": false, "it dies": true} {
		t.Run(name, func(t *testing.T) {
			host := rig.H100()
			l := localNodes(lab.New(t).PlugIn(host).InstallDriver(host, rig.Stub{AllGPUs: true}), "n1", "n2")
			l.Shell("rm -f /dev/kmsg; echo '4,1,9000000,-;nvidia: loading out-of-tree module' >/dev/kmsg")
			args := onNodes(l, slowAcross())
			running := inRound(l, args)
			l.Shell("echo '3,2,99000000,-;NVRM: Xid (PCI:" + strings.TrimSuffix(host.GPUs[2].PCI.Address,
				".0") + "): 74, NVLink error' >>/dev/kmsg")
			if dies {
				running.Kill()
				l.Until("the nodes have left", func() bool {
					return l.Command("pgrep", "-f", l.Path("shared/")).Run() != nil
				})
				// The kernel overwrites it, so only what the nodes kept can show it.
				l.Shell("echo '6,3,99500000,-;docker0: port 1 entered disabled state' >/dev/kmsg")
				running = l.Start(append(args, "--resume")...)
			}
			running.Wait().Exits(1).Says("n1: its health during the tests between nodes makes it FAIL")
			l.Appliance("extract", "out.tgz", "n1", "--bundle", "n1.tgz").Exits(0)
			l.Appliance("audit", "n1.tgz").Exits(1).Says("Xid 74 during the run", host.GPUs[2].PCI.Address)
			if sensors := l.Shell("tar -xzOf n1.tgz " + record.SensorsMember(3)); !strings.Contains(sensors,
				host.GPUs[2].UUID) {
				t.Errorf("the sensors' record is:\n%s", sensors)
			}
		})
	}
}

func TestNodeThatLostItsRunBeginsAnew(t *testing.T) {
	l := localNodes(lab.New(t), "n1", "n2")
	args := onNodes(l, slowAcross())
	running := inRound(l, args)
	_ = running.Cmd.Process.Signal(syscall.SIGINT)
	running.Wait().Exits(3).Says("Collecting the error counters")
	l.Shell("set -- shared/.local/state/appliance/nodes/*; rm -r $1")

	l.Appliance(append(args, "--resume")...).Exits(0)
	if _, run := auditedCluster(t, l, 0); len(run.Series) != 2 || l.Shell("cat n?.ran") != "\n\n\n" {
		t.Errorf("one node and the rounds were to run again: %+v", run)
	}
}

func TestDoctorTellsWhatCouldNotRunBetweenNodes(t *testing.T) {
	l := localNodes(lab.New(t), "n1", "n2")
	text := gatedSuite() + tcpAcross +
		"  - {use: hpl-cpu, with: {p: 1, q: 1, ranks: 1}}\n  - {use: nccl-tests, when: gpu}\n"
	l.Appliance("doctor", "--offline", "--hosts", "hosts", "--engine", "process",
		"--suite", l.Write("suite.yaml", text)).Exits(3).
		Says("hpl-cpu between nodes: p, q and dat fit one number of ranks")
	l.Appliance(onNodes(l, text, "--dry-run")...).Says("on the results: tcp, hpl-cpu\n")
}

func TestOnlyNamesTestsBetweenNodes(t *testing.T) {
	l := localNodes(lab.New(t), "n1", "n2")
	l.Run(gatedSuite()+tcpAcross, "--only", "cluster.tcp").Exits(2)
	args := onNodes(l, gatedSuite()+tcpAcross+"  - {use: tcp, name: one, with: {duration: 10ms}}\n")
	l.Appliance(append(args, "--only", "cluster.tpc")...).Exits(2).Says("cluster.tcp")

	l.Appliance(append(args, "--only", "one")...).Exits(3)
	if _, run := auditedCluster(t, l, 3); len(run.Series) > 0 {
		t.Errorf("an entry between nodes ran for its namesake: %+v", run.Series)
	}
	l.Appliance(append(args, "--resume", "--only", "Cluster.TCP")...).Exits(3)
	if summary, _ := auditedCluster(t, l, 3); len(summary.Steps) != 2 || summary.Steps[1].Benchmark != "tcp" {
		t.Errorf("these ran between nodes: %+v", summary.Steps)
	}
	l.Shell("test ! -e n1.ran")
	l.Appliance(append(args, "--resume")...).Exits(0)
	if summary, _ := auditedCluster(t, l, 0); len(summary.Steps) != 4 {
		t.Errorf("these ran between nodes: %+v", summary.Steps)
	}
}

func TestNodeThatDiedInItsSuiteHandsOverOnlyItsHealth(t *testing.T) {
	l := localNodes(lab.New(t), "n1", "n2")
	args := onNodes(l, suite(script("one", "echo score 1", ""), script("gate", "gate; echo score 2", ""),
		script("last", "echo score 3", ""))+tcpAcross)
	l.Appliance(append(args, "--only", "one")...).Exits(3)
	l.Write("n1.shut", "")
	running := l.Start(append(args, "--resume")...)
	awaitFile(l, "n1.ran")
	l.Shell("kill -STOP $(cat n1.pid)")
	running.Kill()
	l.Shell("kill -KILL $(cat n1.pid); rm n1.shut")

	l.Appliance(append(args, "--resume", "--only", "cluster.tcp")...).Exits(3)
	auditedCluster(t, l, 3)
	l.Appliance(append(args, "--resume")...).Exits(0)
	auditedCluster(t, l, 0)
}

// The nodes that had finished get the amendment only when they begin to record their health.
func TestAClusterIsResumedUnderAnAmendedChallenge(t *testing.T) {
	l := localNodes(packShell(lab.New(t)).StartDocker(), "n1", "n2")
	l.Appliance("images", "lock", "shell", "--lock", "order.lock").Exits(0)
	l.Appliance("keys", "new", "customer").Exits(0)
	orderRun(l, suite(script("a", "echo score 7", ""))+tcpAcross, "--lock", "order.lock", "--key", "customer").Exits(0)
	l.Write("n2.down", "")
	answer(l, "--hosts", "hosts").Exits(3)
	l.Shell("rm n2.down")
	l.Appliance("challenge", "amend", "challenge.json", "--valid-for", "100d", "--key", "customer").Exits(0)
	answer(l, "--hosts", "hosts", "--resume").Exits(0)
	l.Appliance("audit", "out.tgz", "--challenge", "challenge.json").Exits(0)
}
