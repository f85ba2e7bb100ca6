package app

import (
	"os"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// decide has the customer wang sign a decision.
func (u *user) decide(path, decision, out string, exceptions ...string) string {
	made, err := u.Countersign(
		CountersignRequest{Bundle: path, Key: "wang", Decision: &decision, Exceptions: exceptions, Out: out})
	u.must(err)
	return made.Path
}

func (u *user) audited(path string, c Countersignatures) (*audit.Assessment, string) {
	all, err := u.Audit(AuditRequest{Countersignatures: c}, path)
	u.must(err)
	var out strings.Builder
	report.WriteAudit(&out, all.Bundles[0])
	return all.Bundles[0], out.String()
}

func TestARejectionIsAlwaysShownAndNeverCounts(t *testing.T) {
	u := newUser(t)
	path := u.bundle("out.tgz", u.ownKey(), sim.Fault{})
	for name, role := range map[string]string{"wang": "customer", "lin": "witness"} {
		_, err := u.NewKey(NewKeyRequest{Name: name, Algorithm: keys.Ed25519, Role: role})
		u.must(err)
	}
	seen, err := u.Countersign(CountersignRequest{Bundle: path, Role: "witness", Key: "lin"})
	u.must(err)
	accepted := u.decide(path, "accept", path+".first.countersig")
	rejected := u.decide(path, " Reject", "", "the rail kit\x1b[2J is missing")

	for _, c := range []struct {
		Countersignatures
		exit int
	}{
		{Countersignatures{}, 0},
		{Countersignatures{Roles: []string{"witness"}}, 0},
		{Countersignatures{Files: []string{seen.Path}}, 0},
		{Countersignatures{Roles: []string{"customer"}}, 4},
		{Countersignatures{Files: []string{accepted}}, 4},
		{Countersignatures{Files: []string{rejected}}, 4},
	} {
		a, printed := u.audited(path, c.Countersignatures)
		headline, _, _ := strings.Cut(printed, "\n")
		if a.Exit != c.exit || a.Decision != countersign.Reject || !strings.Contains(headline, "customer has REJECTED") ||
			strings.Count(printed, "exception 1: the rail kit") != 1 || strings.Contains(printed, "\x1b") {
			t.Errorf("%+v: exit %d:\n%s", c, a.Exit, printed)
		}
		v, err := u.Verify(VerifyRequest{Bundle: path, Countersignatures: c.Countersignatures})
		if v == nil || v.Decision != countersign.Reject || (err == nil) != (c.exit == 0) {
			t.Errorf("%+v: verify gives %+v, %v", c, v, err)
		}
		r, _ := u.Report(ReportRequest{Bundle: path, AuditRequest: AuditRequest{Countersignatures: c.Countersignatures}})
		for _, format := range []string{report.Text, report.JSON} {
			var out strings.Builder
			if u.must(r.Render(&out, format, report.English)); !strings.Contains(out.String(), "the rail kit") {
				t.Errorf("%+v: the %s report lacks the rejection", c, format)
			}
		}
	}

	u.must(os.WriteFile(rejected, []byte("{"), 0o600))
	if a, printed := u.audited(path, Countersignatures{}); a.Exit != 0 || !strings.Contains(printed, "may be a rejection") {
		t.Errorf("a damaged file gives exit %d:\n%s", a.Exit, printed)
	}
	_, err = u.Audit(AuditRequest{Countersignatures: Countersignatures{Roles: []string{"customer"}}}, path)
	u.refused(err, BadEvidence, "damaged")
}

func TestAnExceptionNeverChangesTheVerdict(t *testing.T) {
	u := newUser(t)
	path := u.bundle("out.tgz", u.ownKey(), sim.Fault{Scale: sim.Slow("0000:4d:00.0", sim.Compute, 0.2)})
	_, err := u.NewKey(NewKeyRequest{Name: "wang", Algorithm: keys.Ed25519, Role: "customer"})
	u.must(err)
	_, err = u.Countersign(CountersignRequest{Bundle: path, Key: "wang", Role: "customer", Exceptions: []string{"a"}})
	u.refused(err, Invalid, "add --decision")
	_, err = u.Countersign(CountersignRequest{Bundle: path, Key: "wang", Role: "customer", Decision: new("")})
	u.refused(err, Invalid, "is no decision")

	u.decide(path, "accept", "", "GPU 3 is slow", "it is replaced in March")
	a, printed := u.audited(path, Countersignatures{Roles: []string{"customer"}})
	if a.Verdict != record.VerdictFail || a.Exit != 1 || a.Decision != countersign.Accept ||
		!strings.Contains(printed, "exception 2: it is replaced in March") {
		t.Errorf("exit %d:\n%s", a.Exit, printed)
	}
}
