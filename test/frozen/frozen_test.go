// Package frozen opens samples that an earlier release stored.
package frozen

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/report"
)

const (
	samples = "testdata/v1/"
	store   = "../../bundles/testdata/v1/config"
)

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// outcome says in a line what an audit came to.
func outcome(r *audit.Assessment) string {
	words := []string{fmt.Sprintf("%.12s exit %d", r.ID, r.Exit)}
	for _, check := range r.Checks {
		if check.Status == audit.Breached {
			words = append(words, "breach of "+check.Name)
		}
	}
	if r.Exit == audit.ExitBreach {
		return strings.Join(words, ", ")
	}
	words = append(words, fmt.Sprintf("%d steps, %d figures", len(r.Results.Steps), len(r.Results.Measurements)))
	for _, node := range r.Nodes {
		words = append(words, node.Name+" "+string(node.Verdict))
	}
	if r.Summary != nil {
		for _, blame := range r.Summary.Blamed {
			words = append(words, "blames "+blame.String())
		}
	}
	return strings.Join(words, ", ")
}

// The false claims are of gemm, whose revision has risen. So they are no breach, and the raw output fails them.
func TestBundlesAuditAsTheyDid(t *testing.T) {
	want := map[string]string{
		"cluster-changed.tgz":      "0ac6effa211d exit 4, breach of integrity",
		"cluster-fail.tgz":         "910934aa1cec exit 1, 21 steps, 101 figures, gpu0001 PASS, gpu0002 FAIL, gpu0003 PASS, gpu0004 INCOMPLETE, gpu0005 FAIL, blames gpu0005 mlx5_0:1",
		"cluster-false-claim.tgz":  "634109482af5 exit 1, 19 steps, 80 figures, gpu0001 PASS, gpu0002 FAIL",
		"cluster-pass.tgz":         "7c81a6195070 exit 0, 28 steps, 89 figures, gpu0001 PASS, gpu0002 PASS, gpu0003 PASS",
		"cluster-repaired.tar.zst": "28b5e07fa3f5 exit 3, 28 steps, 89 figures, gpu0001 PASS, gpu0002 INCOMPLETE, gpu0003 PASS",
		"cluster-watched-fail.tgz": "6c5222e6b8a4 exit 1, 19 steps, 80 figures, gpu0001 PASS, gpu0002 FAIL",
		"cluster-watched-pass.tgz": "e03c95b439b2 exit 0, 19 steps, 80 figures, gpu0001 PASS, gpu0002 PASS",
		"node-fail.tgz":            "2f8a61af0a5d exit 1, 1 steps, 72 figures",
		"node-false-claim.tgz":     "0ac5e3d1d8f2 exit 1, 1 steps, 72 figures",
	}
	trusted, order := ok(keys.Store{Dir: store}.Trusted()), ok(plan.Load(ok(os.ReadFile(samples+"suite.yaml"))))
	for _, suite := range []*plan.Suite{nil, order} {
		if suite != nil {
			// These ran NCCL between nodes without a ring, which the customer's suite now plans: older-command.
			for _, name := range []string{"cluster-pass.tgz", "cluster-watched-pass.tgz"} {
				want[name] = strings.Replace(want[name], "exit 0", "exit 3", 1)
			}
		}
		got := map[string]string{}
		for _, path := range ok(filepath.Glob(samples + "*.t*")) {
			bundle := ok(bundles.Open(bytes.NewReader(ok(os.ReadFile(path)))))
			result := ok(audit.Assess(bundle, audit.Options{Trusted: trusted, Suite: suite}))
			if got[filepath.Base(path)] = outcome(result); result.Exit != audit.ExitBreach {
				render(t, result)
			}
			bundle.Close()
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with the customer's suite %t:\n%s", suite != nil, diff)
		}
	}
}

func TestAFalseClaimAtAnOlderRevisionIsTold(t *testing.T) {
	trusted := ok(keys.Store{Dir: store}.Trusted())
	for name, told := range map[string]bool{"node-false-claim.tgz": true, "node-fail.tgz": false} {
		bundle := ok(bundles.Open(bytes.NewReader(ok(os.ReadFile(samples + name)))))
		result := ok(audit.Assess(bundle, audit.Options{Trusted: trusted}))
		bundle.Close()
		headline, remarks := report.AuditHeadline(result), fmt.Sprint(result.Check(audit.Recomputation).Remarks)
		if strings.Contains(headline, "sealed as PASS under older rules; today FAIL") != told ||
			strings.Contains(remarks, "its raw output gives 493.55") != told {
			t.Errorf("%s: %s\n%s", name, headline, remarks)
		}
		for _, source := range []string{"bmc", "cables", "nvme"} {
			if !slices.Contains(result.Older.Lacking, "the raw output of "+source+" was not recorded") {
				t.Errorf("%s does not lack %s: %q", name, source, result.Older.Lacking)
			}
		}
	}
}

func render(t *testing.T, r *audit.Assessment) {
	t.Helper()
	page := report.New(r)
	for _, format := range report.Formats() {
		if err := page.Render(io.Discard, format, report.English); err != nil {
			t.Errorf("%.12s as %s: %v", r.ID, format, err)
		}
	}
}
