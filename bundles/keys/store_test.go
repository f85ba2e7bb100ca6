package keys

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func newStore(t *testing.T) Store { return Store{filepath.Join(t.TempDir(), "config", "appliance")} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantList(t *testing.T, s Store, want ...Entry) {
	t.Helper()
	if diff := cmp.Diff(append([]Entry{}, want...), ok(s.List())); diff != "" {
		t.Error(diff)
	}
}

func TestFrozenStore(t *testing.T) {
	wantList(t, Store{frozen},
		Entry{"ed25519", "vendor", "SHA256:OEiP0y4XjkAB3WeX+yzxv/TzcvK49w6GjzOn/43AA+c", Ed25519, true},
		Entry{"p256", "witness", "SHA256:iJL1ewWV8ziEWZ04amWkePOPepst5wrw7XIm6bNH2VE", P256, true})

	s, key := newStore(t), ok(LoadPrivate(frozen+"/keys/p256.key"))
	must(t, s.Trust(key.Public(), "p256", Witness))
	if diff := cmp.Diff(ok(os.ReadFile(frozen+"/trusted/p256.pub")), ok(os.ReadFile(s.Dir+"/trusted/p256.pub"))); diff != "" {
		t.Error(diff)
	}
}

func TestNewNeverOverwrites(t *testing.T) {
	s := newStore(t)
	wantList(t, s)
	key := ok(s.New("Acme", P256))
	if _, err := s.New("acme", Ed25519); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
	if mode := ok(os.Stat(s.Dir + "/keys/Acme.key")).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("mode %v", mode)
	}
	wantList(t, s, Entry{"Acme", "vendor", key.Public().Fingerprint(), P256, true})

	must(t, os.Remove(s.Dir+"/trusted/Acme.pub"))
	wantList(t, s, Entry{"Acme", "", key.Public().Fingerprint(), P256, true})
	wantError(t, s.Trust(ok(Generate("")).Public(), "acme", Vendor), "is taken")
	if !ok(s.Export("ACME")).Equal(key.Public()) {
		t.Error("exported another key")
	}
}

func TestFirstRunsAgreeOnOneKey(t *testing.T) {
	for range 10 {
		s := newStore(t)
		var got [8]Private
		var created [8]bool
		var errs [8]error
		var wg sync.WaitGroup
		for i := range got {
			wg.Go(func() { got[i], created[i], errs[i] = s.Signer("") })
		}
		wg.Wait()
		must(t, errors.Join(errs[:]...))
		makers := 0
		for i, key := range got {
			wantList(t, s, Entry{DefaultName, "vendor", key.Public().Fingerprint(), Ed25519, true})
			if created[i] {
				makers++
			}
		}
		if makers != 1 {
			t.Fatalf("%d runs made the key", makers)
		}
	}
}

func TestSignerTakesANameBeforeAFile(t *testing.T) {
	s := newStore(t)
	t.Chdir(t.TempDir())
	stored, inFile := ok(s.New("acme", "")), ok(Generate(P256))
	must(t, os.WriteFile("acme", ok(inFile.pem()), 0o600))
	must(t, os.WriteFile("other.key", ok(inFile.pem()), 0o600))
	for name, want := range map[string]Private{"acme": stored, "./acme": inFile, "other.key": inFile} {
		if key, created, err := s.Signer(name); created || !key.Public().Equal(want.Public()) {
			t.Errorf("%s: got %v, %v, %v", name, key, created, err)
		}
	}
	_, _, err := s.Signer("acne")
	wantError(t, err, `no private key named "acne"`)
	_, err = s.Export("")
	wantError(t, err, `no key named "default"`)
}

func TestDamagedDefaultKeyIsKept(t *testing.T) {
	s := newStore(t)
	ok(s.New("", ""))
	must(t, os.WriteFile(s.Dir+"/keys/default.key", []byte("junk"), 0o600))
	_, _, err := s.Signer("")
	wantError(t, err, "default.key: this is not a key")

	must(t, os.Remove(s.Dir+"/keys/default.key"))
	_, _, err = s.Signer("")
	wantError(t, err, "default.pub")
}

func TestTrust(t *testing.T) {
	s := newStore(t)
	key, other := ok(Generate("")).Public(), ok(Generate("")).Public()
	must(t, s.Trust(key, "供应商-a", Customer))
	must(t, s.Trust(key, "供应商-A", " Customer"))
	wantError(t, s.Trust(key, "供应商-a", Witness), "already trusted")
	wantError(t, s.Trust(key, "second", Customer), "already trusted")
	wantError(t, s.Trust(other, "供应商-A", Customer), "taken by another key")
	wantError(t, s.Trust(other, "default", Vendor), "kept for this host")
	wantError(t, s.Trust(other, "b", "owner"), "unknown role")
	wantError(t, s.Trust(Public{}, "b", Vendor), "no key")
	for _, name := range []string{"", "..", "../b", "a/b", `a\b`, "c:b", ".b", "-b", "b\n", "b\x1b[0m"} {
		wantError(t, s.Trust(other, name, Vendor), "cannot name a key")
	}
	_, err := s.New("../b", "")
	wantError(t, err, "cannot name a key")
	wantList(t, s, Entry{"供应商-a", "customer", key.Fingerprint(), Ed25519, false})
	if !ok(s.Export("供应商-a")).Equal(key) {
		t.Error("exported another key")
	}
}

func TestTrustedFilesEditedByHand(t *testing.T) {
	s := newStore(t)
	key := ok(Generate("")).Public()
	must(t, s.Trust(key, "acme", Vendor))
	path := s.Dir + "/trusted/acme.pub"
	must(t, os.WriteFile(s.Dir+"/trusted/._acme.pub", []byte("left by a file manager"), 0o600))
	must(t, os.WriteFile(path, append([]byte("\ufeff Role : WITNESS\r\n"), key.PEM()...), 0o600))
	wantList(t, s, Entry{"acme", "witness", key.Fingerprint(), Ed25519, false})

	must(t, os.WriteFile(path, key.PEM(), 0o600))
	_, err := s.Trusted()
	wantError(t, err, "acme.pub: the role is missing")
}
