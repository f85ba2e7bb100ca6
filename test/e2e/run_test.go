//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/rig"
)

const quickHostSuite = `
name: quick
benchmarks:
  - {use: host-memory, with: {duration: 10ms, size: 4 MiB}}
  - {use: host-gemm, with: {duration: 10ms, n: 128}}
  - {use: host-tcp, with: {duration: 10ms}}
`

func TestDefaultRunInContainers(t *testing.T) {
	l := lab.New(t).PlugIn(rig.Plain()).StartDocker()
	l.Appliance("run", "--offline", "--bundle", "out.tgz").Exits(0).Says("Made a signing key", "[1/4]",
		"PASS (no GPU was tested")

	report := l.Report()
	session := report.Run.Sessions[0]
	if session.Engine.Kind != record.EngineDocker || len(session.Images) != 1 || session.Images[0].Name != "host" {
		t.Errorf("the session did not run the host image in Docker: %+v", session)
	}
	for _, name := range [][2]string{
		{"host-memory", "bandwidth"}, {"host-gemm", "sustained"}, {"host-tcp", "throughput"},
	} {
		if values := report.Values(name[0], name[1]); len(values) == 0 || slices.Min(values) <= 0 {
			t.Errorf("%s measured %v", name, values)
		}
	}
	noContainers(t, l)
	if runs := l.Shell("ls .local/state/appliance/runs"); runs != "" {
		t.Errorf("a finished run left its journal: %s", runs)
	}
}

func TestWithoutAnEngine(t *testing.T) {
	l := lab.New(t)
	l.Run(quickHostSuite, "--engine", "docker").Exits(2).Says("no container engine was found", "--engine process")
	l.Run(quickHostSuite).Exits(0).Says("plain processes", "no container engine was found")
	l.Report().Finds(record.Note, "plain-processes", "no container engine was found")
}

func TestEngineThatTheUserMayNotReach(t *testing.T) {
	l := lab.New(t).StartDocker()
	l.Shell("chown nobody .")
	args := append([]string{"--reuid=nobody", "--clear-groups", "--regid=65534", lab.Binary()},
		l.RunArgs(quickHostSuite)...)
	l.Begin(l.Command("setpriv", args...)).Wait().Exits(0).Says("this user may not use the engine", "docker group")
	l.Report().Finds(record.Note, "plain-processes", "may not use the engine")
}

func TestRemoteEngineIsNotUsed(t *testing.T) {
	l := lab.New(t)
	l.Env = append(l.Env, "DOCKER_HOST=tcp://127.0.0.1:1")
	l.Run(quickHostSuite, "--engine", "docker").Exits(2).Says("must run on the host that is fingerprinted")
}

func TestPodman(t *testing.T) {
	l := lab.New(t).StartPodman()
	l.Run(quickHostSuite, "--engine", "docker").Exits(0).Says("Podman")
	noContainers(t, l)
}

func TestLimitsDecideTheExitCode(t *testing.T) {
	l := withShell(t)
	limited := func(limit string) string {
		return suite(script("a", "echo score 5", "") + "    limits: [" + limit + "]\n")
	}
	l.Run(limited("{metric: score, min: 5, warn: 6}"), "--force").Exits(0).Says("with warnings")
	l.Report().Finds(record.Warn, "limit", "below the warning level of 6")
	l.Run(limited("{metric: score, min: 5.1}"), "--force").Exits(1).Says("score", "5.1")
	l.Report().Finds(record.Fail, "limit", "score is 5, below the minimum of 5.1")
	l.Run(limited("{metric: score, where: {index: 3}, min: 1}"), "--force").Exits(3).Says("matched no measurement")
}

func TestContainersGetNothingOfTheHost(t *testing.T) {
	l := withShell(t)
	l.Env = append(l.Env, "SECRET_TOKEN=hunter2")
	l.Shell("ip link add left type veth peer name right")
	look := "env; grep -E 'CapEff|NoNewPrivs' /proc/self/status; echo nets $(ls /sys/class/net); echo score 1"
	l.Run(suite(script("closed", look, "env: {GIVEN: yes}"),
		script("open", look+"; cat in.txt", "network: true, shared_memory: true, files: {in.txt: hello}"))).Exits(0)

	closed, open := l.Member("steps/closed/1/main.stdout"), l.Member("steps/open/1/main.stdout")
	for _, want := range []string{"GIVEN=yes\n", "CapEff:\t0000000000000000\n", "NoNewPrivs:\t1\n"} {
		if !strings.Contains(closed, want) {
			t.Errorf("the container's view lacks %q:\n%s", want, closed)
		}
	}
	if strings.Contains(closed+open, "hunter2") || strings.Contains(closed, "left") {
		t.Errorf("the host's environment or network leaked:\n%s\n%s", closed, open)
	}
	// IPC_LOCK is bit 14, and SYS_NICE bit 23.
	for _, want := range []string{"CapEff:\t0000000000804000\n", "left", "hello"} {
		if !strings.Contains(open, want) {
			t.Errorf("the container's view lacks %q:\n%s", want, open)
		}
	}
}

func TestMissingImageLeavesTheRestRunning(t *testing.T) {
	l := withShell(t)
	absent := strings.Replace(script("absent", "echo score 1", ""), "image: shell", "image: elsewhere", 1)
	l.Run(suite(absent, script("present", "echo score 2", ""))).Exits(3).
		Says("appliance images pack elsewhere", "--resume")
	if got := l.Report().Values("present", "score"); !slices.Equal(got, []float64{2}) {
		t.Errorf("the other step measured %v", got)
	}

	l.Appliance("images", "pack", "elsewhere", "sh").Exits(0)
	l.Appliance("run", "--offline", "--bundle", "out.tgz", "--resume").Exits(0).Says("[1/1]")
}

func TestAnotherImageUnderOurNameIsNotRun(t *testing.T) {
	l := withShell(t)
	l.Appliance("images", "pack", "other", "ls").Exits(0)
	both := suite(script("a", "echo score 1", ""),
		strings.Replace(script("b", "", ""), "image: shell", "image: other", 1))
	l.Run(both).Exits(3)
	l.Shell(`name() { docker images --format '{{.Repository}}:{{.Tag}}' localhost/appliance/$1; }; docker tag "$(name other)" "$(name shell)"`)
	l.Run(suite(script("a", "echo score 1", "")), "--force").Exits(0).Says("Loading image shell")
}

func TestOnlyIsNeverAPass(t *testing.T) {
	l := lab.New(t)
	l.Run(quickHostSuite, "--only", "tcp").Exits(2).Says(`unknown suite entry "tcp"`, "host-tcp")
	l.Run(quickHostSuite, "--only", "HOST-TCP").Exits(3).Says("[1/1]", "left out by --only")
}

func TestDryRunWritesNothing(t *testing.T) {
	l := lab.New(t)
	l.Appliance("run", "--dry-run").Exits(0).Says("command  appliance internal hostbench tcp")
	var preview run.Preview
	if err := json.Unmarshal([]byte(l.Appliance("run", "--dry-run", "--json", "--bundle", "out.tgz").Exits(0).Stdout),
		&preview); err != nil || len(preview.Steps) < 3 {
		t.Errorf("the preview is %+v (%v)", preview, err)
	}
	if entries, _ := os.ReadDir(l.Dir); len(entries) > 0 {
		t.Errorf("a dry run left %v", entries)
	}
}

func TestBundlePathIsCheckedFirst(t *testing.T) {
	l := lab.New(t)
	l.Write("out.tgz", "precious")
	for path, want := range map[string]string{
		"out.tgz": "--force", "nowhere/out.tgz": "nowhere", "out.zip": ".tar.zst", "/proc/out.tgz": "/proc",
	} {
		if result := l.Run(quickHostSuite, "--bundle", path).Exits(2).
			Says(want); strings.Contains(result.Stderr, "fingerprint") {
			t.Errorf("the run began before %s was refused:\n%s", path, result.Stderr)
		}
	}
	if kept := l.Shell("cat out.tgz"); kept != "precious" {
		t.Errorf("the file now holds %q", kept)
	}
	l.Run(quickHostSuite, "--force").Exits(0)
	l.Run(quickHostSuite, "--bundle", "out.tar.zst").Exits(0)
	l.Appliance("verify", "out.tar.zst").Exits(0)
}

func TestBadUsage(t *testing.T) {
	l := lab.New(t)
	for want, args := range map[string][]string{
		`unknown command "runn"`:      {"runn"},
		`unknown command "nwe"`:       {"keys", "nwe"},
		"--bundle out.tgz":            {"run"},
		"appliance run --help":        {"run", "--bundel", "x"},
		"usage: appliance verify":     {"verify"},
		"no such file":                {"verify", "absent.tgz"},
		"use one of auto, docker":     {"run", "--dry-run", "--engine", "lxc"},
		"nor a built-in suite":        {"run", "--dry-run", "--suite", "hgx"},
		"no unfinished run":           {"run", "--resume", "--bundle", "out.tgz"},
		"line 2, column 20: unknown ": {"suites", "check", l.Write("bad.yaml", "name: x\nbenchmarks: [{use: gem}]\n")},
	} {
		l.Appliance(args...).Exits(2).Says(want)
	}
}

func TestTerminalGetsABar(t *testing.T) {
	l := lab.New(t)
	command := lab.Binary() + " " + strings.Join(l.RunArgs(suite(script("a", "sleep 1; echo score 1", "duration: 2s"))),
		" ")
	l.Begin(l.Command("script", "--quiet", "--return", "--command", "stty cols 100 rows 24; "+command, "/dev/null")).
		Wait().Exits(0).Says("[==", "of about 2s", "A\x1b[J", "PASS after")
}

// BenchmarkStepOverhead times steps whose program ends at once, so all of it is the appliance's and the engine's.
func BenchmarkStepOverhead(b *testing.B) {
	b.Run("docker", func(b *testing.B) { timeSteps(b, withShell(b)) })
	b.Run("apptainer", func(b *testing.B) { timeSteps(b, apptainerUser(lab.New(b))) })
}

func timeSteps(b *testing.B, l *lab.Lab) {
	const steps = 20
	var entries []string
	for i := range steps {
		entries = append(entries, script(strings.Repeat("s", i+1), "echo score 1", ""))
	}
	l.Run(suite(entries[0])).Exits(0)
	for b.Loop() {
		l.Run(suite(entries...), "--force").Exits(0)
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N*steps), "s/step")
}
