//go:build unix

package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
)

// fakeKubectl answers from files that are named after the command, and keeps its calls and its input.
const fakeKubectl = `#!/bin/sh
cd "${0%/*}"; echo "$*" >>calls
case "$*" in
*" config "* | config*) name=config ;; *allowed*) name=rights ;; *whoami*) name=user ;; *"get nodes"*) name=nodes ;;
*--all-namespaces*) name=tenants ;; *"get pods"*) name=pods ;; *"get events"*) name=events ;;
*" create "*) name=job; cat >created ;; *" patch "*) name=patch ;; *) name=delete ;;
esac
[ ! -e $name.err ] || { cat $name.err >&2; exit 1; }
[ ! -e $name ] || cat $name
`

type answers map[string]string

func itemsOf(objects ...string) string { return `{"items": [` + strings.Join(objects, ",") + `]}` }

func readyNode(name, allocatable, spec string) string {
	return fmt.Sprintf(`{"metadata": {"name": %q}, "spec": {%s}, "status": {"allocatable": {%s},
		"conditions": [{"type": "Ready", "status": "True"}]}}`, name, spec, allocatable)
}

const eightGPUs = `"cpu": "64", "nvidia.com/gpu": "8"`

type fake struct {
	dir   string
	way   transport.Transport
	hosts []transport.Host
	notes string
	// args are the flags of the command that resumes.
	args []string
}

// openFake opens a cluster of one idle node whose pod runs, unless the answers say otherwise.
func openFake(t *testing.T, r transport.Request, given answers) (*fake, error) {
	f := &fake{dir: t.TempDir()}
	for _, files := range []answers{{
		"kubectl": fakeKubectl, "rights": strings.Repeat("true\n", len(rights())),
		"config": `{"contexts": [{"name": "site", "context": {"namespace": "team"}}], "clusters": [{"cluster": {"server": "https://api"}}]}`,
		"nodes":  itemsOf(readyNode("n1", eightGPUs, "")), "tenants": itemsOf(), "events": itemsOf(),
		"job":  `{"metadata": {"name": "job", "uid": "1"}}`,
		"pods": itemsOf(`{"metadata": {"name": "job-x"}, "status": {"phase": "Running"}}`),
	}, given} {
		for name, content := range files {
			if err := os.WriteFile(filepath.Join(f.dir, name), []byte(content), 0o700); err != nil {
				t.Fatal(err)
			}
		}
	}
	t.Setenv("PATH", f.dir+":/usr/bin:/bin")
	r.Note = func(note string) { f.notes += note + "\n" }
	flags := transport.Values{"kubernetes": "true"}
	maps.Copy(flags, r.Given)
	r.Given = flags
	nodes, err := transport.List{Kind()}.Open(t.Context(), r)
	if err == nil {
		f.way, f.hosts, f.args = nodes.Transport, nodes.Hosts, nodes.Args
	}
	return f, err
}

func (f *fake) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(f.dir, name))
	return string(data)
}

func wantIn(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("want %q in: %v", part, got)
		}
	}
}

func TestWhatStopsARunBeforeAnyPod(t *testing.T) {
	for want, c := range map[string]struct {
		flags   transport.Values
		answers answers
	}{
		"--selector is empty":              {flags: transport.Values{"selector": " "}},
		"--context is empty":               {flags: transport.Values{"context": ""}},
		`"queue" is no label`:              {flags: transport.Values{"pod-labels": "a=b,queue"}},
		"sets app.kubernetes.io/name":      {flags: transport.Values{"pod-labels": nameLabel + "=x"}},
		`"a:Never" is no taint`:            {flags: transport.Values{"tolerations": "a:Never"}},
		"matches --selector rack=7":        {transport.Values{"selector": "rack=7"}, answers{"nodes": itemsOf()}},
		"offers a GPU or an NPU":           {nil, answers{"nodes": itemsOf(readyNode("n1", "", ""))}},
		"(no context x): give":             {nil, answers{"config.err": "noise\nerror: no context x\n"}},
		"https://api, which cannot be":     {nil, answers{"rights.err": "You must be logged in"}},
		"0 answers came":                   {nil, answers{"rights": ""}},
		"may not list nodes of the whole":  {nil, answers{"rights": "false\n" + strings.Repeat("true\n", len(rights())-1)}},
		"nodes: kubectl's answer cannot b": {nil, answers{"nodes": `{"items": [`}},
	} {
		f, err := openFake(t, transport.Request{Given: c.flags}, c.answers)
		if wantIn(t, err, want); f.read("created") != "" {
			t.Errorf("%s: a Job was created", want)
		}
	}
}

func TestANodeWhoseAcceleratorsAreAllGoneIsStillTested(t *testing.T) {
	f, err := openFake(t, transport.Request{}, answers{"nodes": itemsOf(
		readyNode("npu", `"huawei.com/Ascend910": "8"`, ""), readyNode("master", `"nvidia.com/hostdev": "1"`, ""),
		readyNode("broken", `"nvidia.com/gpu": "0"`, ""),
		`{"metadata": {"name": "driverless", "labels": {"nvidia.com/gpu.present": "true"}}}`,
	)})
	wantIn(t, fmt.Sprint(f.hosts, err), "[broken driverless npu] <nil>")
	wantIn(t, f.notes, "context site (https://api), namespace team", "no accelerator: master", "to claim on broken, driverless")
}

func TestThePodClaimsAllAndTakesTheSitesSettings(t *testing.T) {
	const image = "registry/x:1\"\nprivileged: $(false)"
	f, err := openFake(t, transport.Request{Given: transport.Values{
		"pod-image": image, "scheduler": "runai-scheduler", "pod-labels": "runai/queue=qa, empty=", "tolerations": "new=yes:NoSchedule,",
	}}, answers{"nodes": itemsOf(readyNode("n1",
		eightGPUs+`, "nvidia.com/mig-1g.10gb": "7", "nvidia.com/gpu.shared": "0", "huawei.com/npu": "2", "rdma/hca": "1k"`,
		`"taints": [{"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}, {"key": "new", "value": "yes", "effect": "NoSchedule"},
			{"key": "soft", "effect": "PreferNoSchedule"}]`))})
	if err := cmp.Or(err, f.way.Prepare(t.Context(), f.hosts[0], time.Minute)); err != nil {
		t.Fatal(err)
	}
	var created job
	if err := json.Unmarshal([]byte(f.read("created")), &created); err != nil || created.Spec.Template.Spec.Containers[0].Image != image {
		t.Fatalf("%v: %s", err, f.read("created"))
	}
	wantIn(t, f.read("created"), `"limits":{"huawei.com/npu":"2","nvidia.com/gpu":"8","nvidia.com/mig-1g.10gb":"7"}`,
		`"schedulerName":"runai-scheduler"`, `"empty":"","runai/queue":"qa"`, `"automountServiceAccountToken":false`,
		`{"key":"new","value":"yes","effect":"NoSchedule","operator":"Equal"},{"key":"nvidia.com/gpu","effect":"NoSchedule","operator":"Exists"}`,
		`"backoffLimit":0,"activeDeadlineSeconds":900,"ttlSecondsAfterFinished":10`)
	wantIn(t, f.read("calls"), `--context=site --namespace=team patch job job --type=merge --patch={"spec":{"activeDeadlineSeconds":5184000}}`)

	t.Setenv("APPLIANCE_KEY_PASSWORD", "unwanted")
	cmd := f.way.Command(t.Context(), f.hosts[0], "echo 'a b'")
	if !slices.Contains(cmd.Args, "pod/job-x") || cmd.Args[len(cmd.Args)-1] != "echo 'a b'" || strings.Contains(fmt.Sprint(cmd.Env), "unwanted") {
		t.Errorf("the command is %q", cmd.Args)
	}
	// A cancelled run still cleans up, and only once.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := cmp.Or(f.way.Close(ctx), f.way.Close(ctx)); err != nil || strings.Count(f.read("calls"), "--ignore-not-found "+created.Metadata.Name) != 1 {
		t.Errorf("%v:\n%s", err, f.read("calls"))
	}
}

func TestResumingStaysWithTheContextThatWasCurrent(t *testing.T) {
	f, err := openFake(t, transport.Request{}, nil)
	wantIn(t, fmt.Sprint(f.args, err), "[--kubernetes --context site --namespace team] <nil>")
}

func TestARepairReachesANodeThatTheDeliveryWroteInCapitals(t *testing.T) {
	f, err := openFake(t, transport.Request{}, nil)
	host := transport.Host{Name: "N1"}
	if err := cmp.Or(err, f.way.Prepare(t.Context(), host, time.Minute)); err != nil {
		t.Fatal(err)
	}
	wantIn(t, f.way.Command(t.Context(), host, "true").Args, " pod/job-x ")
}

func TestANodeThatCannotTakePartGetsNoJob(t *testing.T) {
	tenant := func(spec string) answers {
		return answers{"tenants": itemsOf(`{"metadata": {"name": "dns"}, "spec": {"containers": [{"resources": {"limits": {"cpu": "1"}}}]}}`,
			`{"metadata": {"namespace": "ml", "name": "train"}, "spec": {`+spec+`}}`)}
	}
	for want, given := range map[string]answers{
		"not Ready": {"nodes": itemsOf(strings.Replace(readyNode("n1", eightGPUs, ""), "True", "Unknown", 1))},
		"cordoned":  {"nodes": itemsOf(readyNode("n1", eightGPUs, `"unschedulable": true`))},
		"--tolerations nvidia.com/gpu:NoExecute,a=2:NoSchedule": {"nodes": itemsOf(readyNode("n1", eightGPUs,
			`"taints": [{"key": "nvidia.com/gpu", "effect": "NoExecute"}, {"key": "a", "value": "2", "effect": "NoSchedule"}]`))},
		"held by ml/train:":   tenant(`"initContainers": [{"resources": {"limits": {"huawei.com/Ascend910": "1"}}}]`),
		"nothing was evicted": tenant(`"resourceClaims": [{"name": "gpu"}]`),
		"cannot list pods":    {"tenants.err": "too many requests"},
	} {
		f, err := openFake(t, transport.Request{Given: transport.Values{"tolerations": "a=1"}}, given)
		if err != nil {
			t.Fatal(err)
		}
		if wantIn(t, f.way.Prepare(t.Context(), f.hosts[0], time.Hour), want); f.read("created") != "" {
			t.Errorf("%s: a Job was created", want)
		}
	}
}

func TestAPodThatNeverStartsSaysWhyAndIsRemoved(t *testing.T) {
	status := func(status string) string { return itemsOf(`{"metadata": {"uid": "2"}, "status": {` + status + `}}`) }
	const scheduled = `"conditions": [{"type": "PodScheduled", "status": "True"}], `
	for want, given := range map[string]answers{
		"(Insufficient nvidia.com/gpu): fix that": {"pods": status(`"conditions": [{"type": "PodScheduled", "status": "False", "message": "Insufficient nvidia.com/gpu"}]`)},
		"(no sandbox)": {
			"pods":   status(scheduled + `"containerStatuses": [{"state": {"waiting": {"reason": "ContainerCreating"}}}]`),
			"events": itemsOf(`{"message": "old"}`, `{"message": "no sandbox"}`),
		},
		"--pod-image must have chroot": {"pods": status(`"phase": "Failed", "containerStatuses": [{"state": {"terminated": {"reason": "StartError"}}}]`)},
		"(Evicted: low on disk)":       {"pods": status(`"phase": "Failed", "reason": "Evicted", "message": "low on disk"`)},
		"team refuses its pod (exceeded quota: gpus)": {
			"pods": itemsOf(), "events": itemsOf(`{"reason": "FailedCreate", "message": "pods \"job-x\" is forbidden: exceeded quota: gpus"}`),
		},
		"not accepted (timed out)":    {"job.err": "timed out"},
		"deadline cannot be extended": {"patch.err": "conflict"},
	} {
		f, err := openFake(t, transport.Request{}, given)
		if err != nil {
			t.Fatal(err)
		}
		wantIn(t, f.way.Prepare(t.Context(), f.hosts[0], 0), want)
		wantIn(t, f.read("calls"), "delete jobs")
	}
}

func TestAnAbsentSchedulerIsWaitedForOnce(t *testing.T) {
	f, err := openFake(t, transport.Request{}, answers{
		"nodes": itemsOf(readyNode("n1", eightGPUs, ""), readyNode("n2", eightGPUs, "")),
		"pods":  itemsOf(`{"metadata": {"uid": "2"}, "spec": {"schedulerName": "runai"}, "status": {"phase": "Pending"}}`),
	})
	if err != nil {
		t.Fatal(err)
	}
	wantIn(t, f.way.Prepare(t.Context(), f.hosts[0], 0), "no scheduler named runai", "--scheduler")
	wantIn(t, f.way.Prepare(t.Context(), f.hosts[1], time.Hour), "no scheduler named runai")
}

func TestTheEndOfAnEarlierSessionsPodIsAwaited(t *testing.T) {
	f, err := openFake(t, transport.Request{}, answers{"tenants": itemsOf(`{"metadata": {"labels": {"app.kubernetes.io/name": "appliance"}},
		"spec": {"containers": [{"resources": {"limits": {"nvidia.com/gpu": "8"}}}]}}`)})
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error, 1)
	go func() { done <- f.way.Prepare(t.Context(), f.hosts[0], time.Minute) }()
	for strings.Count(f.read("calls"), "--all-namespaces") < 2 && len(done) == 0 {
		time.Sleep(10 * time.Millisecond)
	}
	// A rename, so that no call reads half of it.
	if err := cmp.Or(os.Rename(filepath.Join(f.dir, "events"), filepath.Join(f.dir, "tenants")), <-done); err != nil {
		t.Error(err)
	}
}

func TestADryRunNeedsNoRightAndCreatesNothing(t *testing.T) {
	f, err := openFake(t, transport.Request{DryRun: true}, answers{
		"rights": strings.Repeat("false\n", len(rights())), "nodes.err": "forbidden", "user.err": "no such command",
	})
	if err != nil || f.read("created") != "" {
		t.Fatal(err, f.read("calls"))
	}
	printed, _ := json.Marshal(f.way.Objects())
	wantIn(t, string(printed), `"resources":["jobs"],"verbs":["create","get","patch","delete"]`, `"kind":"User","name":"YOUR-USER"`)
	wantIn(t, f.notes, "A run would stop")
}

func TestARefusedExecIsExplainedWhateverTheExitCode(t *testing.T) {
	way := &Transport{}
	wantIn(t, way.Refusal(0, "a warning\nError from server: error dialing backend: i/o timeout\n"), "i/o timeout; the API server must reach")
	if err := way.Refusal(1, "it has no sha256sum"); err != nil {
		t.Error(err)
	}
}

// FuzzTaints checks that a taint is accepted in the form in which a message suggests it.
func FuzzTaints(f *testing.F) {
	f.Add("nvidia.com/gpu=present:NoSchedule, a=,b")
	f.Fuzz(func(t *testing.T, list string) {
		parsed, err := parseFlags(transport.Values{"tolerations": list, "pod-labels": "a=b"})
		_, _ = parseFlags(transport.Values{"pod-labels": list})
		if err != nil {
			return
		}
		for _, given := range parsed.tolerations {
			again, err := parseFlags(transport.Values{"tolerations": given.String()})
			if err != nil || !again.tolerations[0].covers(given.taint) {
				t.Errorf("%q gives %v, %v", given, again.tolerations, err)
			}
		}
	})
}
