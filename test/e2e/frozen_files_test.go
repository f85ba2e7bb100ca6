//go:build linux

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// withFrozen makes a host that has the published test keys, and the samples of format 1 in the folder "v1".
func withFrozen(t *testing.T) *lab.Lab {
	t.Helper()
	l := lab.New(t)
	l.Shell(fmt.Sprintf(`
		cp -r %[1]s/test/frozen/testdata/v1 .
		mkdir .config
		cp -r %[1]s/bundles/testdata/v1/config .config/appliance
		chmod -R go-rwx .config`, tier.Repository(t)))
	return l
}

func TestFrozenChallengeIsStillAnswered(t *testing.T) {
	l := withFrozen(t)
	l.Shell("cp v1/challenged/* .")
	const id = "e31c8cd4f94f73565a65635c13d5415119b9495321c7e6505f3d7d223448f144"
	l.Appliance("challenge", "show", "challenge.json").Exits(0).Says(id, "host-tcp, host-gemm")
	l.Appliance("audit", "challenged.tgz", "--challenge", "challenge.json").Exits(0).Says(id[:12])
	l.Appliance("audit", "challenged.tgz", "--suite", "order.yaml").Exits(0)
	l.Appliance("audit", "challenged.tgz", "--require", "witness").Exits(0).Says("Watched the run")

	l.Appliance("audit", "v1/node-fail.tgz", "--challenge", "challenge.json").Exits(4)
	l.Appliance("audit", "challenged.tgz", "--require", "customer").Exits(4)
}

func TestFrozenStoreIsStillServed(t *testing.T) {
	l := withFrozen(t)
	l.Shell("tar --no-same-owner -xf v1/store/home.tar.gz")
	_, url := listening(t, l)
	as := func(token, path, more string) string {
		return l.Shell(fmt.Sprintf(`curl -sS --fail-with-body --noproxy '*' %s '%s%s' \
			-H "Authorization: Bearer $(cat .config/appliance/tokens/%s.token)"`, more, url, path, token))
	}
	get := func(path string, into any) {
		if err := json.Unmarshal([]byte(as("read", path, "")), into); err != nil {
			t.Fatal(err)
		}
	}

	var list struct {
		Bundles []struct{ ID, Verdict, SHA256 string }
		Pending int
	}
	// Another release made the index, so the server audits each bundle again in the background.
	l.Until("all bundles are audited", func() bool {
		get("/v1/bundles", &list)
		return len(list.Bundles) == 3 && list.Pending == 0
	})
	verdicts := map[string]string{}
	for _, bundle := range list.Bundles {
		verdicts[bundle.ID[:12]] = bundle.Verdict
		download := as("read", "/v1/bundles/"+bundle.ID+"/download", "")
		if sum := fmt.Sprintf("%x", sha256.Sum256([]byte(download))); sum != bundle.SHA256 {
			t.Errorf("%s is served with the hash %s, want %s", bundle.ID, sum, bundle.SHA256)
		}
		var report struct{ Verdict string }
		get("/v1/bundles/"+bundle.ID+"/report", &report)
		if report.Verdict != bundle.Verdict {
			t.Errorf("%s is listed as %s, and its report says %s", bundle.ID, bundle.Verdict, report.Verdict)
		}
	}
	want := map[string]string{"364cae06ffba": "PASS", "9477ffc8263d": "PASS", "2f8a61af0a5d": "FAIL"}
	if diff := cmp.Diff(want, verdicts); diff != "" {
		t.Error(diff)
	}

	var run struct{ State, Bundle string }
	get("/v1/runs/v46uerygpoa3", &run)
	if run.State != "finished" || !strings.HasPrefix(run.Bundle, "9477ffc8263d") {
		t.Errorf("the run is %+v", run)
	}
	events := as("read", "/v1/runs/v46uerygpoa3/events", "")
	if !strings.Contains(events, "Host TCP loopback") || !strings.Contains(events, "event: end") {
		t.Errorf("the run's events are:\n%s", events)
	}
	if answer := as("vendor", "/v1/bundles",
		"--data-binary @v1/cluster-pass.tgz"); !strings.Contains(answer, "7c81a6195070") {
		t.Errorf("the vendor's upload is answered with %s", answer)
	}
}

// resumeFrozen finishes a frozen run on the hardware that it began on, and returns what that printed.
func resumeFrozen(t *testing.T, l *lab.Lab, state string, flags ...string) lab.Result {
	t.Helper()
	tier.Need(t, tier.Root)
	l.Shell("sh v1/host.sh; echo server1 >/proc/sys/kernel/hostname; tar -xf v1/unfinished/" + state)
	args := []string{"run", "--resume", "--offline", "--engine", "process", "--bundle", "out.tgz"}
	resumed := l.Appliance(append(args, flags...)...).Exits(0)
	// A finished step does not run again, and the interrupted one does.
	if began := l.Shell("cat /run/began"); began != "\n" || strings.Contains(resumed.Stderr, "Host TCP loopback") {
		t.Errorf("the interrupted step began %d times, in:\n%s", len(began), resumed.Stderr)
	}
	l.Appliance("audit", "out.tgz").Exits(0)
	l.Appliance("audit", "out.tgz", "--suite", "v1/unfinished/suite.yaml").Exits(0)
	return resumed
}

func TestFrozenRunResumes(t *testing.T) {
	l := withFrozen(t)
	resumeFrozen(t, l, "node.tar.gz", "--suite", "v1/unfinished/suite.yaml")
	if sessions := l.Report().Run.Sessions; len(sessions) != 2 ||
		!strings.HasPrefix(sessions[0].Appliance.Commit, "a861641") {
		t.Errorf("the sessions are %+v", sessions)
	}
}

func TestFrozenClusterRunResumes(t *testing.T) {
	l := withFrozen(t)
	l.Write("path/ssh", "#!/bin/sh\nwhile [ \"$1\" != -- ]; do shift; done\nHOME=$PWD/nodes exec sh -c \"$3\"\n")
	l.Env = append(l.Env, "PATH="+l.Path("path")+":"+os.Getenv("PATH")+":/usr/sbin:/sbin:"+filepath.Dir(lab.Binary()))
	hosts := l.Write("hosts", "n1\nn2\n")
	resumeFrozen(t, l, "cluster.tar.gz", "--hosts", hosts, "--suite", "v1/unfinished/suite.yaml").Says("8ce04935f218")
}
