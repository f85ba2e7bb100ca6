//go:build linux

package images

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// tarOf takes "folder/", "file=content", "link->target" and "hard=>target".
func tarOf(t testing.TB, entries ...string) []byte {
	var layer bytes.Buffer
	out := tar.NewWriter(&layer)
	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, "=")
		header := fileHeader(name, 0o4100, int64(len(content)))
		if name, target, ok := strings.Cut(entry, "->"); ok {
			header = &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
		} else if name, target, ok := strings.Cut(entry, "=>"); ok {
			header = &tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
		} else if strings.HasSuffix(entry, "/") {
			header = &tar.Header{Typeflag: tar.TypeDir, Name: entry}
		}
		must(0, out.WriteHeader(header))(t)
		must(io.WriteString(out, content[:header.Size]))(t)
	}
	must(0, out.Close())(t)
	return layer.Bytes()
}

// inMemory is a Carrier that leaves the layers unchecked. reading, if set, is called before each blob.
type inMemory struct {
	blobs   map[v1.Hash][]byte
	reading func()
}

func (m *inMemory) Blob(digest v1.Hash) (io.Reader, error) {
	if m.reading != nil {
		m.reading()
	}
	return bytes.NewReader(m.blobs[digest]), nil
}

func hashOf(data []byte) v1.Hash {
	return v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sha256.Sum256(data))}
}

func imageOf(t testing.TB, layers ...[]byte) (*Image, *inMemory) {
	from := &inMemory{blobs: map[v1.Hash][]byte{}}
	put := func(data []byte) v1.Descriptor {
		from.blobs[hashOf(data)] = data
		return v1.Descriptor{Digest: hashOf(data), Size: int64(len(data))}
	}
	var manifest v1.Manifest
	var config v1.ConfigFile
	for _, layer := range layers {
		var packed bytes.Buffer
		out := gzip.NewWriter(&packed)
		must(out.Write(layer))(t)
		must(0, out.Close())(t)
		manifest.Layers = append(manifest.Layers, put(packed.Bytes()))
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, hashOf(layer))
	}
	manifest.Config = put(must(json.Marshal(config))(t))
	return must(Carry(from, "tool", put(must(json.Marshal(manifest))(t)), Origin{}))(t), from
}

func newUnpacked(t testing.TB) Unpacked {
	return Unpacked{Dir: t.TempDir(), Finish: func(*os.Root) error { return nil }}
}

func quiet(string) {}

// listing gives a folder's files and links as tarOf takes them.
func listing(t testing.TB, dir string) string {
	var found []string
	must(0, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if target, notLink := os.Readlink(filepath.Join(dir, name)); notLink == nil {
			found = append(found, name+"->"+target)
		} else if err == nil && !entry.IsDir() {
			found = append(found, name+"="+string(must(os.ReadFile(filepath.Join(dir, name)))(t)))
		}
		return err
	}))(t)
	return strings.Join(found, " ")
}

func TestLayersAreUnpackedAsAnEngineWould(t *testing.T) {
	for _, c := range []struct{ lower, upper, want string }{
		{"a=1 b=2", "a=3", "a=3 b=2"},
		{"d/a=1 d/e/b=2 c=3", ".wh.d= .wh.absent=", "c=3"},
		{"d/a=1 d/e/b=2 c=3", "d/e/new=4 d/.wh..wh..opq= d/z=5", "c=3 d/e/new=4 d/z=5"},
		{"a=1", "a=2 .wh.a=", "a=2"},
		{"a=1 d/b=2", "a/ a/c=3 d=4", "a/c=3 d=4"},
		{"usr/lib/ lib->/usr/lib", "lib/a=1 hard=>lib/a", "hard=1 lib->/usr/lib usr/lib/a=1"},
		{"a=1 hard=>a", "a=2", "a=2 hard=1"},
		{"a=1 link->a", "link=2", "a=1 link=2"},
		// Nothing leads out of the image.
		{"up->../../..", "up/a=1 ../../b=2 /c=3", "a=1 b=2 c=3 up->../../.."},
	} {
		image, _ := imageOf(t, tarOf(t, strings.Fields(c.lower)...), tarOf(t, strings.Fields(c.upper)...))
		if got := listing(t, must(newUnpacked(t).Root(t.Context(), image, quiet))(t)); got != c.want {
			t.Errorf("%q over %q gave %q, want %q", c.upper, c.lower, got, c.want)
		}
	}
	image, _ := imageOf(t, tarOf(t, "program=1"))
	info := must(os.Stat(must(newUnpacked(t).Root(t.Context(), image, quiet))(t) + "/program"))(t)
	if info.Mode()&(fs.ModeSetuid|0o700) != 0o700 || info.ModTime().Unix() != 0 {
		t.Errorf("a setuid program that only runs became %v of %v", info.Mode(), info.ModTime())
	}
}

func TestALayerThatIsNotTheConfigurationsIsRefused(t *testing.T) {
	image, from := imageOf(t, tarOf(t, "a=1"))
	from.blobs[image.manifest.Layers[0].Digest] = tarOf(t, "a=2")
	u := newUnpacked(t)
	_, err := u.Root(t.Context(), image, quiet)
	wantError(t, err, "the image's configuration names")
	if left := listing(t, u.home(image)); u.Has(image) || left != ".lock=" {
		t.Errorf("it left %q", left)
	}
}

func TestAnyChangeToAnUnpackedImageIsUndone(t *testing.T) {
	image, _ := imageOf(t, tarOf(t, "d/a=1", "link->d"))
	u := newUnpacked(t)
	root := must(u.Root(t.Context(), image, quiet))(t)
	for _, change := range []string{
		"", "printf 2 >d/a; touch -d @0 d/a", "rm d/a", "touch d/extra", "chmod u-x d/a", "ln -sfn / link", "mv d/a d/b",
		"rm ../digest", ": >../digest", "rm -r ../root",
	} {
		shell(t, root, change)
		var said string
		root = must(u.Root(t.Context(), image, func(line string) { said += line }))(t)
		if got := listing(t, root); got != "d/a=1 link->d" || strings.Contains(said, "Unpacking") != (change != "") {
			t.Errorf("after %q it has %q, and said %q", change, got, said)
		}
	}
}

func TestAnImageThatCouldNotBeCheckedStays(t *testing.T) {
	image, _ := imageOf(t, tarOf(t, "a=1"))
	u := newUnpacked(t)
	root := must(u.Root(t.Context(), image, quiet))(t)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := u.Root(stopped, image, quiet); err == nil || !strings.Contains(err.Error(), "cannot check") || listing(t, root) != "a=1" {
		t.Errorf("got %v", err)
	}
}

func TestAnImageIsUnpackedOnceForAllWhoWait(t *testing.T) {
	image, _ := imageOf(t, tarOf(t, "a=1"))
	u := newUnpacked(t)
	var unpackings atomic.Int32
	var hosts sync.WaitGroup
	for range 8 {
		hosts.Go(func() {
			if _, err := u.Root(t.Context(), image, func(string) { unpackings.Add(1) }); err != nil {
				t.Error(err)
			}
		})
	}
	hosts.Wait()
	if unpackings.Load() != 1 {
		t.Errorf("it was unpacked %d times", unpackings.Load())
	}
}

func TestTheTreeOfAHostThatNoLockKeptOutStays(t *testing.T) {
	image, from := imageOf(t, tarOf(t, "a=1"))
	u, elsewhere := newUnpacked(t), newUnpacked(t)
	theirs := filepath.Dir(must(elsewhere.Root(t.Context(), image, quiet))(t))
	mark := readMark(theirs)
	from.reading = func() { must(0, os.Rename(theirs, filepath.Join(u.home(image), treeName)))(t) }
	if root := must(u.Root(t.Context(), image, quiet))(t); readMark(filepath.Dir(root)) != mark {
		t.Error("the tree that the other host runs was replaced")
	}
}

func TestAnInterruptedUnpackingIsNeverUsed(t *testing.T) {
	image, from := imageOf(t, tarOf(t, "a=1"), tarOf(t, "b=2"))
	u, saved := newUnpacked(t), t.TempDir()
	ctx, interrupt := context.WithCancel(t.Context())
	from.reading = func() {
		if strings.Contains(listing(t, u.Dir), "a=1") {
			shell(t, u.Dir, "cp -a . "+saved)
			interrupt()
		}
	}
	_, err := u.Root(ctx, image, quiet)
	wantError(t, err, "canceled")
	// The copy is what kill -9 would have left.
	from.reading, u.Dir = nil, saved
	if u.Has(image) {
		t.Error("half an image counts as unpacked")
	}
	if got := listing(t, must(u.Root(t.Context(), image, quiet))(t)); got != "a=1 b=2" || strings.Contains(listing(t, saved), partialPrefix) {
		t.Errorf("the folder has %q", listing(t, saved))
	}
}

func TestUnusedImagesAreRemoved(t *testing.T) {
	u := newUnpacked(t)
	var all []*Image
	for i := range 4 {
		image, _ := imageOf(t, tarOf(t, fmt.Sprint("a=", i)))
		must(u.Root(t.Context(), image, quiet))(t)
		all = append(all, image)
	}
	shell(t, u.home(all[0]), "mkdir .partial-dead .partial-live; touch -d '2 days ago' .partial-dead")
	shell(t, u.Dir, "touch -d '15 days ago' "+u.home(all[1])+" "+u.home(all[2])+"; touch -d '13 days ago' "+u.home(all[3]))
	must(u.Root(t.Context(), all[2], func(line string) { t.Error(line) }))(t)
	for i, image := range all {
		if u.Has(image) != (i != 1) {
			t.Errorf("image %d is there: %t", i, u.Has(image))
		}
	}
	if left := shell(t, u.home(all[0]), "ls -d .partial-*"); strings.TrimSpace(left) != ".partial-live" {
		t.Errorf("of other hosts' parts, %q is left", left)
	}
}

func FuzzLayer(f *testing.F) {
	f.Add(tarOf(f, "d/", "d/a=1", "up->..", "up/.wh.beside=", "up/beside=2", "hard=>../beside"))
	f.Add(tarOf(f, "d/a=1", "d/.wh..=", ".wh..wh..opq=", "loop->loop", "loop/a=1"))
	f.Fuzz(func(t *testing.T, layer []byte) {
		dir := t.TempDir()
		must(0, cmp.Or(os.Mkdir(dir+"/root", 0o755), os.WriteFile(dir+"/beside", []byte("1"), 0o644)))(t)
		root := must(os.OpenRoot(dir + "/root"))(t)
		defer root.Close()
		_ = applyLayer(root, bytes.NewReader(layer))
		must(0, os.RemoveAll(dir+"/root"))(t)
		if got := listing(t, dir); got != "beside=1" {
			t.Errorf("outside the image there is now %q", got)
		}
	})
}
