//go:build linux

package cluster

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport/kubernetes"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// podSuite times nothing on a node, so that its replay agrees on a busy machine.
const podSuite = `
name: pods
benchmarks:
  - use: custom
    name: first
    with: {image: shell, command: [sh, -c, 'echo score 1'], metrics: [{name: score, pattern: 'score (\S+)'}]}
  - use: custom
    name: gate
    with: {image: shell, command: [sh, -c, 'sleep 900; echo score 1'], metrics: [{name: score, pattern: 'score (\S+)'}]}
cluster:
  - {use: tcp, with: {duration: 10ms}}
`

// site is a Kubernetes cluster whose nodes have no Docker, and offer eight GPUs each that are not there.
type site struct {
	*lab.Kubernetes
	t testing.TB
}

func newSite(t testing.TB, suite string) site {
	tier.Need(t, tier.Docker)
	k := lab.NewKubernetes(t, func(l *lab.Lab) {
		l.Appliance("images", "pack", "shell", "sh", "sleep").Exits(0)
		l.Appliance("images", "export-pod", "pod.tar").Exits(0).Says(kubernetes.OwnImage)
		l.Shell(`mkdir docker; for p in dockerd containerd containerd-shim-runc-v2 runc; do ln -s $(command -v $p) docker/; done
			tar -chf docker.tar docker`)
		l.Appliance("kit", "create", "--suite", l.Write("order.yaml", suite), "--offline", "--with-engine", "docker.tar", "kit.tar").Exits(0)
	})
	k.Import("pod.tar")
	k.Shell(`for node in n1 n2; do
			kubectl patch node $node --subresource status --type merge --patch '{"status": {"capacity": {"nvidia.com/gpu": "8"}}}'
		done
		for name in test locked limited; do kubectl create namespace $name; done
		kubectl label namespace locked pod-security.kubernetes.io/enforce=baseline
		kubectl wait nodes --all --for 'jsonpath={.status.allocatable.nvidia\.com/gpu}=8' --timeout 2m`)
	return site{k, t}
}

// asOperator has only the rights that the dry run prints.
func asOperator(args ...string) []string {
	return append(args, "--kubernetes", "--context", "operator", "--namespace", "test", "--kit", "kit.tar")
}

// tenant starts a pod that wants one of a node's GPUs, and that any other pod could preempt.
func (s site) tenant(node string) {
	s.t.Helper()
	s.Shell("kubectl apply --validate=false -f " + s.Write("tenant.yaml", `
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: -10}
---
apiVersion: v1
kind: Pod
metadata: {name: tenant}
spec:
  priorityClassName: low
  terminationGracePeriodSeconds: 0
  nodeSelector: {kubernetes.io/hostname: `+node+`}
  containers: [{name: c, image: "localhost/busybox:1", resources: {limits: {nvidia.com/gpu: 1}}}]
`))
}

func (s site) find(node, command string) (lab.NodeProcess, bool) {
	all := s.Running(node)
	if i := slices.IndexFunc(all, func(p lab.NodeProcess) bool { return strings.HasSuffix(p.Line, command) }); i >= 0 {
		return all[i], true
	}
	return lab.NodeProcess{}, false
}

// gate waits until a node runs the gate step, which must be within its pod.
func (s site) gate(run *lab.Running, node string) (found lab.NodeProcess) {
	s.t.Helper()
	s.Until("the gate runs on "+node, func() (runs bool) {
		if run.Ended() {
			s.t.Fatalf("the run ended before the gate:\n%s", run.Output())
		}
		found, runs = s.find(node, "sleep 900")
		return runs
	})
	if !found.InPod {
		s.t.Errorf("the container on %s is outside the pod's cgroup", node)
	}
	return found
}

func (s site) signal(p lab.NodeProcess, signal syscall.Signal) {
	s.t.Helper()
	if p.PID == 0 || syscall.Kill(p.PID, signal) != nil {
		s.t.Fatalf("cannot signal %+v", p)
	}
}

// becomesIdle waits until the nodes run only Kubernetes, and the cluster has no Job and no pod.
func (s site) becomesIdle() {
	s.t.Helper()
	ours := func(p lab.NodeProcess) bool {
		return p.InPod || strings.Contains(p.Line, "appliance") || strings.Contains(p.Line, "sleep 900")
	}
	s.Until("nothing of ours runs", func() bool { return !slices.ContainsFunc(append(s.Running("n1"), s.Running("n2")...), ours) })
	s.Until("the objects are gone", func() bool {
		time.Sleep(300 * time.Millisecond)
		return s.Shell("kubectl get jobs,pods --all-namespaces --output name") == ""
	})
}

// The cases share one cluster, and each begins where the one before has ended.
func TestKubernetes(t *testing.T) {
	s := newSite(t, podSuite)
	for _, step := range []struct {
		name string
		run  func(site)
	}{
		{"each refusal names its fix", site.refusals},
		{"busy, cordoned and tainted nodes are left alone", site.occupied},
		{"kill -9 leaves nothing", site.killed},
		{"a deleted pod is INCOMPLETE until resumed", site.deletedPod},
		{"Ctrl-C in a replay leaves nothing", site.interrupted},
	} {
		start := time.Now()
		step.run(s)
		t.Logf("%s: %s", step.name, time.Since(start).Round(time.Second))
	}
}

func (s site) refusals() {
	doctor := func(flags ...string) lab.Result {
		return s.Appliance(append([]string{"doctor", "--kubernetes", "--offline", "--suite", "order.yaml"}, flags...)...)
	}
	doctor("--context", "staging").Exits(2).Says("staging", "kubectl config get-contexts")
	s.Shell(`sed s/:6443/:1/ "$KUBECONFIG" >closed.yaml`)
	doctor("--kubeconfig", "closed.yaml").Exits(2).Says("https://10.200.0.254:1", "refused", "choose another with --context")

	s.Appliance(asOperator("doctor")...).Exits(2).Says("may not list nodes", "create pods/exec", "--dry-run")
	s.Write("rights.yaml", s.Appliance(asOperator("run", "--dry-run")...).Exits(0).Stdout)
	s.Shell("kubectl apply --selector app.kubernetes.io/component=rights -f rights.yaml")
	objects := s.Appliance(asOperator("run", "--dry-run")...).Exits(0).Says("kind: Job", "nvidia.com/gpu: ", "- n2").Stdout
	s.Shell("kubectl create --dry-run=server --selector app.kubernetes.io/component=agent -f " + s.Write("jobs.yaml", objects))
	s.becomesIdle()

	doctor("--namespace", "locked").Exits(3).Says("n1, n2: ", "Pod Security", "pod-security.kubernetes.io/enforce=privileged")
	doctor("--namespace", "absent").Exits(3).Says("check that namespace absent exists")
	doctor("--namespace", "test", "--scheduler", "absent", "--node-timeout", "5s").Exits(3).Says("did not start within 5s", "--node-timeout")
	doctor("--namespace", "test", "--pod-image", "localhost/absent:1").Exits(3).Says("cannot get the image localhost/absent:1", "images export-pod")
	s.Shell("kubectl create -n limited -f " + s.Write("limits.yaml",
		"---\n{apiVersion: v1, kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, default: {cpu: 100m}}]}}"))
	doctor("--namespace", "limited").Exits(3).Says("would lower every figure")
	s.becomesIdle()
}

func (s site) occupied() {
	s.tenant("n1")
	s.Shell("kubectl wait pod/tenant --for condition=Ready --timeout 2m; kubectl cordon n2; kubectl taint node n2 burn-in=new:NoSchedule")
	s.Appliance(asOperator("doctor")...).Exits(3).Says("held by default/tenant", "n2: It cannot be reached: it is cordoned")
	s.Appliance(asOperator("doctor", "--selector", "kubernetes.io/hostname=n2", "--tolerations", "node.kubernetes.io/unschedulable")...).
		Exits(3).Says("--tolerations burn-in=new:NoSchedule")
	s.Shell(`test -z "$(kubectl get pod/tenant -o 'jsonpath={.metadata.deletionTimestamp}')"; kubectl delete pod/tenant`)
}

// podRun tests n2 although it is cordoned and tainted.
func podRun(flags ...string) []string {
	return asOperator(append([]string{
		"run", "--bundle", "out.tgz", "--pod-labels", "runai/queue=acceptance",
		"--tolerations", "node.kubernetes.io/unschedulable", "--tolerations", "burn-in=new",
	}, flags...)...)
}

func (s site) killed() {
	run := s.Start(podRun()...)
	s.gate(run, "n1")
	s.gate(run, "n2")
	s.tenant("n1")
	s.Shell(`kubectl wait pod/tenant --for 'jsonpath={.status.conditions[0].reason}=Unschedulable' --timeout 2m; kubectl delete pod/tenant`)
	claims := s.Shell(`kubectl get pods -n test -l runai/queue=acceptance -o 'jsonpath={.items[*].spec.containers[0].resources.limits}'`)
	if strings.Count(claims, `{"nvidia.com/gpu":"8"}`) != 2 {
		s.t.Errorf("the pods claim %s", claims)
	}
	// On n2 not even the agent and its engine are left to clean up.
	engine := slices.DeleteFunc(s.Running("n2"), func(p lab.NodeProcess) bool {
		return !strings.Contains(p.Line, "/bin/dockerd") && !strings.Contains(p.Line, "appliance internal node")
	})
	if len(engine) != 2 {
		s.t.Fatalf("n2 runs %+v", s.Running("n2"))
	}
	s.signal(engine[1], syscall.SIGKILL)
	s.signal(engine[0], syscall.SIGKILL)
	run.Kill()
	s.becomesIdle()
}

func (s site) deletedPod() {
	nodes := rack{&lab.Cluster{Lab: s.Lab, Nodes: make([]*lab.Lab, 2)}, s.t.(*testing.T)}
	run := s.Start(podRun("--resume")...)
	first := s.gate(run, "n1")
	s.gate(run, "n2")
	s.Shell("kubectl delete pods -n test --field-selector spec.nodeName=n2 --wait=false")
	s.signal(first, syscall.SIGTERM)
	if why := nodes.lostLast(run).Nodes[1].Why; !strings.Contains(why+run.Output(), "deleted or evicted its pod") {
		s.t.Errorf("n2 was lost since %s", why)
	}
	if kept, _ := os.ReadDir(s.NodePath("n2", kubernetes.JournalDir+"/appliance/nodes")); len(kept) != 1 {
		s.t.Errorf("n2's journal has %v", kept)
	}

	run = s.Start(podRun("--resume")...)
	s.signal(s.gate(run, "n2"), syscall.SIGTERM)
	run.Wait().Exits(0)
	nodes.audited(record.VerdictPass)
	var report struct{ Measurements []record.Measurement }
	nodes.decode(s.Appliance("report", "out.tgz", "--json").Exits(0).Stdout, &report)
	if !slices.ContainsFunc(report.Measurements, func(m record.Measurement) bool { return m.Benchmark == "tcp" && m.Value > 0 }) {
		s.t.Errorf("nothing was measured between the nodes: %+v", report.Measurements)
	}
	s.becomesIdle()
	for _, node := range []string{"n1", "n2"} {
		s.Until("the node holds no file of ours", func() bool {
			return s.Shell("find "+s.NodePath(node, "var/lib")+" "+s.NodePath(node, "run")+
				" -path '*/containerd' -prune -o -type f -path '*appliance*' -print 2>/dev/null || true") == ""
		})
	}
}

func (s site) interrupted() {
	run := s.Start(asOperator("replay", "out.tgz", "--suite", "order.yaml", "--bundle", "again.tgz",
		"--tolerations", "node.kubernetes.io/unschedulable,burn-in")...)
	s.gate(run, "n1")
	s.gate(run, "n2")
	s.signal(lab.NodeProcess{PID: run.Cmd.Process.Pid}, syscall.SIGINT)
	run.Wait().Exits(3).Says("--kubernetes --context operator --namespace test", "--resume")
	if jobs := s.Shell("kubectl get jobs -n test --output name"); jobs != "" {
		s.t.Errorf("Ctrl-C left %s", jobs)
	}
	s.becomesIdle()
}

// BenchmarkKubernetesStep gives the time that one more step adds to a run in a pod, when its program does nothing.
func BenchmarkKubernetesStep(b *testing.B) {
	const steps = 21
	suite := "name: steps\nbenchmarks:\n"
	for i := range steps {
		suite += fmt.Sprintf("  - {use: custom, name: s%d, with: {image: shell, command: [sh, -c, echo score 1], "+
			"metrics: [{name: score, pattern: 'score (\\S+)'}]}}\n", i)
	}
	s := newSite(b, suite)
	timed := func(code int, flags ...string) float64 {
		defer s.becomesIdle()
		start := time.Now()
		s.Appliance(append([]string{
			"run", "--kubernetes", "--selector", "kubernetes.io/hostname=n1", "--kit", "kit.tar", "--bundle", "out.tgz", "--force",
		}, flags...)...).Exits(code)
		return time.Since(start).Seconds()
	}
	var one, all float64
	for b.Loop() {
		one += timed(3, "--only", "s0")
		all += timed(0)
	}
	b.ReportMetric((all-one)/float64(b.N)/(steps-1), "s/step")
	b.ReportMetric(one/float64(b.N), "s/one-step-run")
}
