package countersign_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/internal/signed"
	"github.com/gpu-acceptance/appliance/bundles/keys"
)

func decision(d countersign.Decision, minute int, exceptions ...string) countersign.Statement {
	return countersign.Statement{
		Bundle: bundleID, Role: keys.Customer, Decision: d, Exceptions: exceptions,
		Time: time.Date(2026, 3, 2, 9, minute, 0, 0, time.UTC),
	}
}

func TestAReaderOfFormat1RefusesOnlyDecisions(t *testing.T) {
	key, _ := keys.Generate("")
	older := signed.Kind[json.RawMessage]{
		Name: "countersign", Format: 1, Damaged: countersign.ErrDamaged, Newer: countersign.ErrNewer,
		Check: func(*json.RawMessage) error { return nil },
	}
	for d, want := range map[countersign.Decision]error{
		"": nil, countersign.Accept: countersign.ErrNewer, countersign.Reject: countersign.ErrNewer,
	} {
		data, err := countersign.Sign(decision(d, 0), key)
		if err != nil {
			t.Fatal(err)
		}
		file, err := older.Open(data)
		if !errors.Is(err, want) || err == nil && strings.Contains(string(file.Content), "decision") {
			t.Errorf("%q: got %v, want %v", d, err, want)
		}
	}
}

func TestSignRefusesABadDecision(t *testing.T) {
	key, _ := keys.Generate("")
	witness := decision(countersign.Reject, 0)
	witness.Role = keys.Witness
	for want, s := range map[string]countersign.Statement{
		"neither accept":    decision("maybe", 0),
		"needs a decision":  decision("", 0, "a rail kit"),
		"only the customer": witness,
		"exception 1":       decision(countersign.Accept, 0, " "),
		"exception 2":       decision(countersign.Accept, 0, "a", strings.Repeat("x", countersign.MaxException+1)),
		"UTF-8":             decision(countersign.Accept, 0, "\xff"),
		"at most":           decision(countersign.Accept, 0, make([]string, countersign.MaxExceptions+1)...),
	} {
		if _, err := countersign.Sign(s, key); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzDecision checks that whatever can be signed reads back as it was given.
func FuzzDecision(f *testing.F) {
	key, _ := keys.Generate("")
	f.Add(" Reject", "导轨缺失\u2028<b>")
	f.Add("accept", "\xff")
	f.Fuzz(func(t *testing.T, word, exception string) {
		d, err := countersign.ParseDecision(word)
		if err != nil {
			return
		}
		data, err := countersign.Sign(decision(d, 0, exception), key)
		if err != nil {
			return
		}
		s, err := countersign.Open(data)
		if err != nil || s.Decision != d || !slices.Equal(s.Exceptions, []string{exception}) {
			t.Errorf("%q with %q reads as %+v, %v", word, exception, s, err)
		}
	})
}

func TestWhichDecisionStands(t *testing.T) {
	const accept, reject = countersign.Accept, countersign.Reject
	public := map[string]keys.Public{}
	for _, name := range []string{"wang", "li", "stranger"} {
		key, _ := keys.Generate("")
		public[name] = key.Public()
	}
	trusted := []keys.Trusted{
		{Name: "wang", Role: keys.Customer, Key: public["wang"]}, {Name: "li", Role: keys.Customer, Key: public["li"]},
	}
	by := func(name string, d countersign.Decision, minute int) *countersign.Signed {
		return &countersign.Signed{Statement: decision(d, minute), Signer: public[name]}
	}
	elsewhere := by("wang", accept, 9)
	elsewhere.Bundle = strings.Repeat("0", 64)
	for _, c := range []struct {
		all       []*countersign.Signed
		standings string
		want      countersign.Decision
	}{
		{[]*countersign.Signed{by("wang", "", 0)}, "counts", ""},
		{[]*countersign.Signed{by("wang", accept, 0)}, "counts", accept},
		{[]*countersign.Signed{by("wang", reject, 0)}, "rejects", reject},
		{[]*countersign.Signed{by("wang", accept, 0), by("wang", reject, 1)}, "replaced rejects", reject},
		{[]*countersign.Signed{by("wang", reject, 0), by("wang", accept, 1)}, "replaced counts", accept},
		{[]*countersign.Signed{by("wang", reject, 0), by("wang", accept, 0)}, "rejects replaced", reject},
		{[]*countersign.Signed{by("wang", reject, 0), by("wang", "", 1)}, "rejects overruled", reject},
		{[]*countersign.Signed{by("wang", reject, 0), by("li", accept, 1)}, "rejects overruled", reject},
		{[]*countersign.Signed{by("wang", reject, 0), elsewhere}, "rejects other-bundle", reject},
		{[]*countersign.Signed{by("wang", accept, 0), by("stranger", reject, 1)}, "counts untrusted", accept},
	} {
		want := strings.Fields(c.standings)
		for range 2 { // in either order
			all, err := countersign.Check(bundleID, "vendor", c.all, trusted, keys.Customer)
			same := slices.EqualFunc(all, want, func(e countersign.Evaluated, standing string) bool {
				return string(e.Standing) == standing && e.Counts == (standing == "counts")
			})
			if !same || countersign.Decided(all) != c.want || (err != nil) != (c.want == reject) {
				t.Errorf("got %+v, %v; want %v and %q", all, err, want, c.want)
			}
			slices.Reverse(c.all)
			slices.Reverse(want)
		}
	}
}
