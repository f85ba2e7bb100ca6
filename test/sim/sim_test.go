//go:build linux && cgo

package sim

import (
	"bytes"
	"maps"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func TestMain(m *testing.M) { Main(m) }

func wantVerdict(t testing.TB, results record.Results, want record.Verdict) {
	t.Helper()
	if results.Verdict == want {
		return
	}
	t.Errorf("the verdict is %s, want %s", results.Verdict, want)
	logFindings(t, results)
}

func logFindings(t testing.TB, results record.Results) {
	t.Helper()
	for _, f := range results.Findings[:min(12, len(results.Findings))] {
		if f.Status.Rank() > record.Pass.Rank() {
			t.Logf("%s %s %s %s [%s] %s", f.Status, f.Code, f.Cause, f.Step, f.Labels, f.Message)
		}
	}
}

func TestHealthyHostsPassTheirSuites(t *testing.T) {
	hosts := map[string]*record.Fingerprint{"auto": rig.H100(), "ascend-910b": rig.Ascend(), "smoke": rig.HGX(), "hgx-h100": rig.HGX(), "burn-in": rig.HGX()}
	for _, suite := range manifests.BuiltInNames() {
		if hosts[suite] == nil {
			continue
		}
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			_, results := Run(t, Config{Suite: suite, Host: hosts[suite], Probe: true}).Grade(t)
			wantVerdict(t, results, record.VerdictPass)
			if len(results.Parts) > 0 {
				t.Errorf("parts are blamed: %+v", results.Parts)
			}
		})
	}
}

func TestRunsRepeatAndServersDiffer(t *testing.T) {
	s := New(t, Config{Host: rig.H100(), Suite: "{name: short, benchmarks: [{use: memory}, {use: dcgm}, {use: nccl-tests}]}"})
	one, other := s.Run(t, 1, 1), s.Run(t, 1, 2)
	if !maps.EqualFunc(one, s.Run(t, 1, 1), bytes.Equal) {
		t.Error("the same seed and server gave another run")
	}
	for name, data := range one {
		// Two servers may hang on the same switches, and ask them the same questions.
		ofSwitches := strings.Contains(name, "/cables/name_") || strings.HasSuffix(name, "/cables/index.json")
		ofNoErrors := strings.HasSuffix(name, "kernel.log") || strings.HasSuffix(name, "recount.json")
		if bytes.Equal(data, other[name]) && name != record.SuiteMember && !ofNoErrors && !ofSwitches {
			t.Errorf("two servers have the same %s", name)
		}
	}
	_, results := other.Grade(t)
	wantVerdict(t, results, record.VerdictPass)
	key, err := keys.Generate("ed25519")
	must(t, err)
	_, err = bundles.Verify(bytes.NewReader(one.Seal(t, key)))
	must(t, err)
}

func BenchmarkRun(b *testing.B) {
	s := New(b, Config{Suite: "hgx-h100"})
	for b.Loop() {
		s.Run(b, 1, 1)
	}
}

func BenchmarkGrade(b *testing.B) {
	members := Run(b, Config{Suite: "hgx-h100"})
	for b.Loop() {
		members.Grade(b)
	}
}
