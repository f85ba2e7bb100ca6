package countersign_test

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/keys"
)

const bundleID = "436102cf6f3cc4d8675d9ef585820d1b1915b019811234615d3f98f43eb07d7c"

func frozen(t testing.TB) ([]byte, *countersign.Signed) {
	t.Helper()
	data, _ := os.ReadFile("testdata/v1.countersig")
	s, err := countersign.Open(data)
	if err != nil {
		t.Fatal(err)
	}
	return data, s
}

func TestVersion1StillOpens(t *testing.T) {
	_, s := frozen(t)
	if s.Bundle != bundleID || s.Role != keys.Witness || s.Remark != "Watched the run" || s.Time.IsZero() ||
		s.Signer.Fingerprint() != "SHA256:Lmgf/qQqEclmQESK0hD0Ea3N4dbC+asrgQ69SRuhNxo" {
		t.Errorf("it reads as %+v", s)
	}
}

func TestSignRefuses(t *testing.T) {
	key, _ := keys.Generate("")
	for want, corrupt := range map[string]func(*countersign.Statement){
		"role":   func(s *countersign.Statement) { s.Role = keys.Vendor },
		"ID":     func(s *countersign.Statement) { s.Bundle = "out.tgz" },
		"UTF-8":  func(s *countersign.Statement) { s.Remark = "\xff" },
		"remark": func(s *countersign.Statement) { s.Remark = strings.Repeat("x", countersign.MaxRemark+1) },
	} {
		_, s := frozen(t)
		corrupt(&s.Statement)
		if _, err := countersign.Sign(s.Statement, key); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWhatCounts(t *testing.T) {
	_, s := frozen(t)
	key, _ := keys.Generate("")
	vendor := key.Public()
	as := func(role keys.Role) []keys.Trusted { return []keys.Trusted{{Name: "lin", Role: role, Key: s.Signer}} }
	for _, c := range []struct {
		id       string
		signer   keys.Public
		trusted  []keys.Trusted
		required keys.Role
		says     string
	}{
		{bundleID, vendor, as(keys.Witness), keys.Witness, ""},
		{bundleID, vendor, as(keys.Witness), keys.Customer, "no trusted customer"},
		{bundleID, vendor, as(keys.Customer), keys.Customer, "trusted as customer, not as witness"},
		{bundleID, vendor, as(keys.Vendor), keys.Witness, "trusted as vendor"},
		{bundleID, vendor, nil, keys.Witness, "not trusted"},
		{bundleID, s.Signer, as(keys.Witness), keys.Witness, "the one that signed the bundle"},
		{strings.Repeat("0", 64), vendor, as(keys.Witness), keys.Witness, "another bundle"},
	} {
		_, err := countersign.Check(c.id, c.signer.Fingerprint(), []*countersign.Signed{s}, c.trusted, c.required)
		if (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want %q", err, c.says)
		}
	}
}

func FuzzOpen(f *testing.F) {
	data, want := frozen(f)
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := countersign.Open(data); err == nil && !reflect.DeepEqual(s.Statement, want.Statement) {
			t.Errorf("an altered file opened as %+v", s)
		}
	})
}
