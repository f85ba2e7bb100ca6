//go:build linux

package e2e

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-acceptance/appliance/api/runs"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// runServer is `appliance serve --allow-runs` in a lab, with curl as its client.
type runServer struct {
	*lab.Running
	t   *testing.T
	l   *lab.Lab
	url string
}

// serveRuns offers the suite "quick", and "held", whose second step takes long.
func serveRuns(t *testing.T, l *lab.Lab, flags ...string) *runServer {
	t.Helper()
	named := func(name, text string) string {
		return l.Write(name+".yaml", strings.Replace(text, "name: test", "name: "+name, 1))
	}
	first := script("first", "echo score 100", "")
	return startRunServer(t, l, append(flags, "--offline", "--offer-suite", named("quick", suite(first)),
		"--offer-suite", named("held", suite(first, script("second", "sleep 100; echo score 1", ""))))...)
}

func startRunServer(t *testing.T, l *lab.Lab, flags ...string) *runServer {
	t.Helper()
	s := &runServer{t: t, l: l, Running: l.Start(append([]string{
		"serve", "--listen", "127.0.0.1:0", "--store", "store", "--allow-runs",
	}, flags...)...)}
	l.Until("the server listens", func() bool {
		s.url = regexp.MustCompile(`http://127\S+`).FindString(s.Output())
		return s.url != "" || strings.Contains(s.Output(), "appliance: ")
	})
	if s.url == "" {
		t.Fatal(s.Output())
	}
	return s
}

func (s *runServer) curl(path, flags string) string {
	s.t.Helper()
	return s.l.Shell(`curl -sS --max-time 90 -H "Authorization: Bearer $(cat .config/appliance/tokens/run.token)" ` +
		flags + " " + s.url + path)
}

func (s *runServer) run(path, flags string) (run runs.Run) {
	s.t.Helper()
	answer := s.curl("/v1/runs"+path, flags)
	if err := json.Unmarshal([]byte(answer), &run); err != nil || run.ID == "" {
		s.t.Fatalf("%s: %v", answer, err)
	}
	return run
}

func (s *runServer) start(request string) string { return s.run("", "-d '"+request+"'").ID }

// hold starts the suite "held", and returns once its second container runs.
func (s *runServer) hold() string {
	id := s.start(`{"suite": "held"}`)
	s.l.Until("the second step runs", func() bool {
		step := s.run("/"+id, "").Step
		return step != nil && step.Number == 2 && len(s.l.Containers()) == 1
	})
	return id
}

// ends follows a run's events to their end.
func (s *runServer) ends(id string, state runs.State, verdict record.Verdict, says ...string) runs.Run {
	s.t.Helper()
	events, run := s.curl("/v1/runs/"+id+"/events", ""), s.run("/"+id, "")
	if run.State != state || run.Verdict != verdict {
		s.t.Fatalf("want %s and %q: %+v\n%s", state, verdict, run, events)
	}
	for _, want := range says {
		if !strings.Contains(events, want) {
			s.t.Errorf("%q is not in:\n%s", want, events)
		}
	}
	return run
}

func (s *runServer) leftNoContainer() {
	s.t.Helper()
	if left := s.l.Containers("--all"); len(left) > 0 {
		s.t.Fatalf("containers are left: %v", left)
	}
}

// followManual runs the manual's set-up and its examples of a run and a replay, and wants what their "#>" lines show.
func (s *runServer) followManual() {
	s.t.Helper()
	manual := pages(s.t)[filepath.Join(tier.Repository(s.t), "docs/reference/api.md")]
	before, after, _ := strings.Cut(manual, "\n## Runs")
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```")
	var source, want string
	for _, block := range append(blocks.FindAllStringSubmatch(before, 1), blocks.FindAllStringSubmatch(after, -1)...) {
		source += block[1]
	}
	for _, shown := range regexp.MustCompile(`#> (.*\n)`).FindAllStringSubmatch(source, -1) {
		want += shown[1]
	}
	if got := s.l.Shell(strings.ReplaceAll(source, "http://127.0.0.1:8080", s.url)); got != want || want == "" {
		s.t.Errorf("the manual shows:\n%s\nbut its examples print:\n%s", want, got)
	}
}

func TestServerRunsReplaysAndCancels(t *testing.T) {
	l := withShell(t)
	l.Appliance("images", "lock", "--stored", "shell", "--lock", "own.lock").Exits(0)
	s := serveRuns(t, l, "--lock", "own.lock")
	// The server keeps the suite that it started with.
	l.Shell("rm quick.yaml")
	first := s.ends(s.start(`{"suite": "quick"}`), runs.Finished, record.VerdictPass, "[1/1] sh in image shell: PASS")
	l.Write("server.json", s.curl("/v1/key", ""))
	l.Appliance("keys", "export", "--json").Exits(0).
		Says(regexp.MustCompile(`"fingerprint":"(.*?)"`).FindStringSubmatch(l.Shell("cat server.json"))[1])
	l.Appliance("audit", "store/"+first.Bundle+".tgz").Exits(0)

	s.ends(s.start(`{"replay": "`+first.Bundle+`"}`), runs.Failed, "", "nothing was run")
	s.followManual()

	held := s.hold()
	if host := s.curl("/v1/fingerprint", ""); !strings.Contains(host, `"hostname"`) {
		t.Errorf("the fingerprint during a run: %s", host)
	}
	s.run("/"+held+"/cancel", "-X POST")
	s.ends(held, runs.Cancelled, record.VerdictIncomplete, "cancelled by run")
	s.leftNoContainer()
}

func TestServerRunsOnlyItsKitsSuite(t *testing.T) {
	l := withShell(t)
	createKit(l, suite(script("one", "echo score 7", "")), "--offline").Exits(0)
	l.Shell("rm -rf .cache")
	s := startRunServer(t, l, "--kit", "kit.tar")
	if answer := s.curl("/v1/runs", `-d '{"suite": "auto"}'`); !strings.Contains(answer, `name one of test"`) {
		t.Errorf("a suite that is not the kit's: %s", answer)
	}
	first := s.ends(s.start(`{}`), runs.Finished, record.VerdictPass, "Checking the kit")
	s.ends(s.start(`{"replay": "`+first.Bundle+`", "suite": "test"}`), runs.Finished, record.VerdictPass)
}

func TestServerThatStopsOrDiesLosesNoRun(t *testing.T) {
	l := withShell(t)
	s := serveRuns(t, l)
	stop := func(signal syscall.Signal) lab.Result {
		if err := s.Cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		return s.Wait()
	}

	held, queued := s.hold(), s.start(`{"suite": "quick"}`)
	stop(syscall.SIGTERM).Exits(0)
	s.leftNoContainer()
	l.Shell("ls store/*.tgz")
	s = serveRuns(t, l)
	s.ends(held, runs.Interrupted, record.VerdictIncomplete, "the server was stopped")
	s.ends(queued, runs.Finished, record.VerdictPass)

	// The run outlives the server for long enough to clear up and seal.
	held = s.hold()
	stop(syscall.SIGKILL)
	l.Until("the container is gone", func() bool { return len(l.Containers("--all")) == 0 })
	s = serveRuns(t, l)
	l.Until("the bundle is stored", func() bool { return s.run("/"+held, "").Bundle != "" })
	s.ends(held, runs.Interrupted, record.VerdictIncomplete, "the server died", "[1/2] sh in image shell: PASS")

	// Both die, as when a service's whole group is killed.
	held = s.hold()
	child, err := strconv.Atoi(
		strings.TrimSpace(l.Shell("cat /proc/" + strconv.Itoa(s.Cmd.Process.Pid) + "/task/*/children")))
	if err != nil || syscall.Kill(child, syscall.SIGSTOP) != nil {
		t.Fatalf("the run's process is %d: %v", child, err)
	}
	stop(syscall.SIGKILL)
	_ = syscall.Kill(child, syscall.SIGKILL)
	s = serveRuns(t, l)
	l.Until("the server has cleared up", func() bool {
		return strings.Contains(s.run("/"+held, "").Recovery, "--resume")
	})
	s.leftNoContainer()

	// The advice works: here the operator lets the resumed run seal early.
	resume := strings.Fields(strings.Split(s.ends(held, runs.Interrupted, "").Recovery, "`")[1])
	l.Appliance(append(resume[1:], "--only", "first")...).Exits(3).Says("Resuming run")
	stop(syscall.SIGTERM).Exits(0)
	s = serveRuns(t, l)
	l.Until("the bundle is stored", func() bool { return s.run("/"+held, "").Bundle != "" })
}

func TestServerRefusesRunsThatCouldNotWork(t *testing.T) {
	l := lab.New(t)
	serve := func(flags ...string) lab.Result {
		return l.Appliance(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...).Exits(2)
	}
	serve("--offline").Says("add --allow-runs")
	serve("--allow-runs", "--lock", "none.lock").Says("there is no lock none.lock")
	serve("--allow-runs", "--offer-suite", l.Write("auto.yaml", "name: auto\nbenchmarks: [{use: host-tcp}]")).
		Says("a name of its own")
	l.Shell("openssl genpkey -algorithm ed25519 -out own.pem; chmod 600 own.pem")
	serve("--allow-runs", "--key", "own.pem").Says("not trusted here")

	s := serveRuns(t, l, "--engine", "docker")
	if run := s.ends(s.start(`{"suite": "quick"}`), runs.Failed, ""); !strings.Contains(run.Problem,
		"--engine process") || run.Recovery != "" {
		t.Errorf("with no engine: %+v", run)
	}
}
