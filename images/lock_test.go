//go:build linux

package images

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func digestOf(digit string) string { return "sha256:" + strings.Repeat(digit, 64) }

// frozenLock is a lock as the first release wrote it. Every later one must read it.
func frozenLock(t testing.TB) string { return string(must(os.ReadFile("testdata/format-1.lock"))(t)) }

// asSaved gives a text as editors leave it.
func asSaved(t *testing.T, clean string) []string {
	crlf := strings.ReplaceAll(clean, "\n", " \r\n")
	return []string{clean, crlf, "\ufeff" + crlf, must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf))(t)}
}

func TestFrozenLockReadsHoweverItWasSaved(t *testing.T) {
	frozen := frozenLock(t)
	loud := strings.NewReplacer("sha256:", " SHA256:", "linux/arm64", "AArch64", "pulled", "Pulled", `"tool"`, `"Tool"`).Replace(frozen)
	for _, saved := range append(asSaved(t, frozen), loud) {
		lock := must(ParseLock([]byte(saved)))(t)
		want := Pin{Origin{"registry.test/team/tool:1.2", digestOf("1"), Pulled}, digestOf("3"), "580"}
		if got, ok := lock.Pin("tool", "linux/arm64"); !ok || got != want || string(lock.Bytes()) != frozen {
			t.Errorf("%+v\n%s", got, lock.Bytes())
		}
		if _, ok := lock.Pin("fio", "linux/arm64"); ok || !lock.Has("fio") {
			t.Error("fio is pinned for amd64 alone")
		}
	}
}

func TestBadLocksAreRefusedWithTheirPlace(t *testing.T) {
	frozen := frozenLock(t)
	with := func(old, now string) string { return strings.Replace(frozen, old, now, 1) }
	for bad, want := range map[string]string{
		"":                                      "is empty",
		"name: suite":                           "no lock",
		with(": 1,", `: 2, "signatures": [],`):  "line 2, column 14: the lock has format 2",
		with("4444", "444"):                     "line 7, column 24: \"sha256:444",
		with("linux/arm64", "linux/s390x"):      "line 17, column 24: \"linux/s390x\" is no platform",
		with("linux/arm64", "x86_64"):           "linux/amd64 is given twice",
		with("team/tool", "Team Tool"):          "line 12, column 20: ",
		with("packed", "found"):                 "unknown origin",
		with("fio", "../fio"):                   "no image name",
		with("fio", "TOOL"):                     "tool is given twice",
		with("580", "new"):                      "no NVIDIA driver version",
		with("index", "indx"):                   "unknown key",
		"version: 1\nimages: {a: {how: built}}": "pins nothing",
		frozen + strings.Repeat(" ", 1<<20):     "1 MiB",
		frozen[:len(frozen)/2]:                  "line ",
	} {
		_, err := ParseLock([]byte(bad))
		wantError(t, err, want)
	}
}

func TestSetKeepsOnlyPlatformsThatBelongTogether(t *testing.T) {
	lock := must(ParseLock([]byte(frozenLock(t))))(t)
	lock.Set("fio", "linux/arm64", Pin{Origin: Origin{How: Packed}, Digest: digestOf("5")})
	lock.Set("tool", "linux/amd64", Pin{Origin: Origin{How: Packed}, Digest: digestOf("6")})
	if len(lock.Platforms("fio")) != 2 || len(lock.Platforms("tool")) != 1 {
		t.Errorf("%s", lock.Bytes())
	}
}

func TestUpdatesAtOnceAllReachTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", LockFile)
	var all sync.WaitGroup
	for i := range 8 {
		lock := must(OpenLock(path))(t)
		all.Go(func() {
			if err := lock.Keep(&Image{Name: fmt.Sprint("n", i), Platform: "linux/amd64", Digest: digestOf("1")}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	lock := must(OpenLock(path))(t)
	if len(lock.Names()) != 8 {
		t.Error(lock.Names())
	}
	must(0, os.WriteFile(path, []byte("{"), 0o644))(t)
	if wantError(t, lock.Update(func(*Lock) {}), path); string(must(os.ReadFile(path))(t)) != "{" {
		t.Error("a lock that could not be read was overwritten")
	}
}

func FuzzParseLock(f *testing.F) {
	f.Add([]byte(frozenLock(f)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if lock, err := ParseLock(data); err == nil && !bytes.Equal(must(ParseLock(lock.Bytes()))(t).Bytes(), lock.Bytes()) {
			t.Errorf("it does not read back the same:\n%s", lock.Bytes())
		}
	})
}
