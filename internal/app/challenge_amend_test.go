//go:build linux

package app

import (
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestAmend(t *testing.T) {
	u := newUser(t)
	suite := u.write("host.yaml", "name: test\nbenchmarks: [{use: host-tcp}]\n")
	first, err := u.Challenge(t.Context(), ChallengeRequest{Suite: &suite, Serials: []string{"S1,S2"}, Out: "c.json"})
	u.must(err)
	for want, r := range map[string]AmendRequest{
		"say what changes": {}, "as OLD=NEW": {Swaps: []string{"S1"}}, "holds no serial": {Swaps: []string{"S1="}},
		"a spreadsheet": {Swaps: []string{"S1=1.65292E+12"}}, "does not list": {Swaps: []string{"S9=N1"}},
		"can only extend": {ValidFor: new("1d")}, "already exists": {ValidFor: new("30d"), Out: &suite},
	} {
		r.Challenge = "c.json"
		_, err := u.Amend(r)
		u.refused(err, Invalid, want)
	}
	_, err = u.Amend(AmendRequest{Challenge: "c.json", Swaps: []string{"s1 = N1"}})
	u.must(err)
	third, err := u.Amend(AmendRequest{
		Challenge: "c.json", Swaps: []string{"S2=N2,N1=N3"}, ValidFor: new("30d"), Out: new("d.json"),
	})
	u.must(err)
	if third.ID != first.ID || !slices.Equal(third.Serials, []string{"N3", "N2"}) ||
		third.CheckTime(time.Now().AddDate(0, 0, 29)) != nil {
		t.Errorf("got %v within %s", third.Serials, third.Window())
	}
	if second, err := u.ShowChallenge("c.json"); err != nil || len(second.Amendments) != 1 {
		t.Errorf("--out changed the challenge's own file: %v", err)
	}

	o, err := u.AuditOptions(Order{Challenge: new("c.json"), Amendments: []string{"d.json", "c.json"}})
	if u.must(err); !slices.Equal(o.Challenge.Serials, third.Serials) {
		t.Errorf("--amendment gave the serials %v", o.Challenge.Serials)
	}
	_, err = u.AuditOptions(Order{Amendments: []string{"d.json"}})
	u.refused(err, Invalid, "name that with --challenge")
	_, err = u.Challenge(t.Context(), ChallengeRequest{Suite: &suite, Serials: []string{"S1,S2"}, Out: "other.json"})
	u.must(err)
	_, err = u.AuditOptions(Order{Challenge: new("other.json"), Amendments: []string{"d.json"}})
	u.refused(err, BadEvidence, "two different challenges")
	_, err = u.AuditOptions(Order{Challenge: new("c.json"), Amendments: []string{"other.json"}})
	u.refused(err, Invalid, "holds no amendment")

	path, err := filepath.Abs("c.json")
	u.must(err)
	_, err = newUser(t).Amend(AmendRequest{Challenge: path, ValidFor: new("30d")})
	u.refused(err, Invalid, "not among your keys")
}
