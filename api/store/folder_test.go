package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/gpu-acceptance/appliance/api/store"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/test/sim"
)

// rewrite edits the index as another release might have written it, with sound checksums.
func rewrite(index []byte, pairs ...string) (out []byte) {
	for line := range bytes.SplitSeq(index[1:], []byte("\n")) {
		data := line[9:]
		for i := 0; i < len(pairs); i += 2 {
			data = bytes.ReplaceAll(data, []byte(pairs[i]), []byte(pairs[i+1]))
		}
		out = fmt.Appendf(out, "\n%08x %s", crc32.ChecksumIEEE(data), data)
	}
	return out
}

func TestTheIndexIsRebuilt(t *testing.T) {
	s := newSite(t)
	s.add(s.bundle(sim.Config{}))
	s.add(s.bundle(sim.Config{Seed: 1, Fault: slow()}))
	want, index := s.list("").Bundles, ok(os.ReadFile(s.path("index")))
	reopen := func(harm func()) []store.Entry {
		s.close()
		s.write("incoming/upload-123", []byte("cut short"))
		harm()
		s.open()
		s.holds(2)
		return s.list("").Bundles
	}
	if got := reopen(func() { s.write("index", rewrite(index, "FAIL", "PASS")) }); slices.Equal(got, want) {
		t.Error("a sound index was not used, so the cases below show nothing")
	}
	for name, harm := range map[string]func(){
		"deleted":      func() { must(os.Remove(s.path("index"))) },
		"cut short":    func() { s.write("index", index[:len(index)-40]) },
		"zeroed":       func() { s.write("index", make([]byte, 17<<20)) },
		"edited":       func() { s.write("index", bytes.ReplaceAll(index, []byte("FAIL"), []byte("PASS"))) },
		"newer format": func() { s.write("index", rewrite(index, "FAIL", "PASS", `"format":1`, `"format":2`)) },
	} {
		if got := reopen(harm); !slices.Equal(got, want) {
			t.Errorf("%s: %+v, want %+v", name, got, want)
		}
	}
	if got := reopen(func() { s.release = "two"; s.write("index", rewrite(index, "FAIL", "PASS")) }); !slices.Equal(got,
		want) {
		t.Errorf("another release's verdicts were believed: %+v", got)
	}
}

func TestFilesCopiedInAndDeletedByHand(t *testing.T) {
	s := newSite(t)
	one, two := s.bundle(sim.Config{}), s.bundle(sim.Config{Seed: 1})
	first := s.add(one)
	s.write("Rack 7.TGZ", two[:100])
	s.write("notes.txt", []byte("mine"))
	s.sync()
	s.lists("", first)

	s.write("Rack 7.TGZ", two)
	s.write("copy.tar.zst", asZstd(one))
	s.sync()
	var second store.Entry
	s.post(two).Is(http.StatusOK).JSON(&second)
	s.lists("", first, second)
	ok(os.Stat(s.path(second.ID + ".tgz")))

	must(os.Remove(s.path(first.FileName())))
	must(os.Remove(s.path(second.FileName())))
	s.get("/v1/bundles/" + second.ID).Is(http.StatusNotFound).Says("removed")
	s.sync()
	s.lists("", first)
	s.get("/v1/bundles/" + first.ID + "/audit").Is(http.StatusOK)

	// A bundle under another's name survives the upload of that other.
	three := s.bundle(sim.Config{Seed: 2})
	s.write(second.FileName(), three)
	s.add(two)
	s.sync()
	var third store.Entry
	s.post(three).Is(http.StatusOK).JSON(&third)
	s.lists("", first, second, third)
}

func TestASpoiltFileIsUnlistedAndAnUploadRepairsIt(t *testing.T) {
	s := newSite(t)
	bundle := s.bundle(sim.Config{})
	rotten := bytes.Clone(bundle)
	rotten[len(rotten)/2] ^= 1
	entry := s.add(bundle)
	for _, route := range []string{"/audit", "/files", ""} {
		s.write(entry.FileName(), rotten)
		must(os.Chtimes(s.path(entry.FileName()), entry.Stored, entry.Stored))
		if route != "" {
			s.get("/v1/bundles/" + entry.ID + route).Is(http.StatusNotFound).Says("damaged")
			s.lists("")
		}
		entry = s.add(bundle)
		if got := s.get("/v1/bundles/" + entry.ID + "/download"); !bytes.Equal(got.Body, bundle) {
			t.Errorf("after %q the file is not repaired", route)
		}
	}
}

func TestTrustIsFollowedWithoutARestart(t *testing.T) {
	s, late := newSite(t), ok(keys.Generate(""))
	first := s.add(s.bundle(sim.Config{}))
	s.write("late.tgz", s.run(sim.Config{Seed: 1}).Seal(t, late))
	s.sync()
	if counts := s.store.Counts(); counts != (store.Counts{Listed: 1, Refused: 1, Bytes: first.Size}) {
		t.Errorf("%+v", counts)
	}
	s.trust("late", keys.Vendor, late)
	s.set(func(o *audit.Options) { o.Trusted = o.Trusted[1:] })
	s.sync()
	if page := s.list("verdict=PASS"); page.Total != 1 || page.Bundles[0].Signer.Name != "late" {
		t.Errorf("%+v", page)
	}
	s.stands(first, store.Untrusted)
	s.holds(2)
}

func TestOneServerAtATime(t *testing.T) {
	s := newSite(t)
	s.write("incoming/upload-123", []byte("under way"))
	if _, err := store.Open(s.dir, store.Options{Release: "one"}); !errors.Is(err, store.ErrInUse) {
		t.Errorf("a second Open gives %v", err)
	}
	ok(os.Stat(s.path("incoming/upload-123")))
}
