//go:build linux

package images

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func newStore(t testing.TB) Store { return Store{Dir: filepath.Join(t.TempDir(), "store")} }

func pack(t testing.TB, s Store, name string, programs ...string) *Image {
	t.Helper()
	return must(s.Pack(t.Context(), name, PackSpec{Programs: programs}))(t)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

// shell runs a script in a folder, and returns what it printed.
func shell(t testing.TB, dir, script string, launcher ...string) string {
	t.Helper()
	launcher = append(launcher, "bash", "-euo", "pipefail", "-c", script)
	command := exec.Command(launcher[0], launcher[1:]...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

// application builds bin/app, which finds lib/libgreet through $ORIGIN and loads
// the plug-in named by its argument. That needs a library of its own in private/.
func application(t testing.TB) string {
	dir := must(filepath.EvalSymlinks(t.TempDir()))(t)
	shell(t, dir, `
		mkdir bin lib plugins private
		c() { gcc -x c - -x none -Wl,--no-as-needed "$@"; }
		c -shared -fPIC -Wl,-soname,libgreet.so.1 -o lib/libgreet.so.1.2 <<<'char *greet(void) { return "hello"; }'
		ln -s libgreet.so.1.2 lib/libgreet.so.1
		c -shared -fPIC -o private/libword.so <<<'char *word(void) { return "plugin"; }'
		c -shared -fPIC -o private/real.so -Lprivate -lword lib/libgreet.so.1 -Wl,-rpath,"$PWD/private" <<<'char *word(void); char *name(void) { return word(); }'
		ln -s ../private/real.so plugins/plugin.so
		ln -s nowhere plugins/dangling
		ln -s . plugins/loop
		c -o bin/app lib/libgreet.so.1 -ldl -Wl,-rpath,'$ORIGIN/../lib' <<<'
			#include <dlfcn.h>
			#include <stdio.h>
			char *greet(void);
			int main(int n, char **v) { printf("%s %s\n", greet(), n > 1 ? ((char *(*)(void))dlsym(dlopen(v[1], RTLD_NOW), "name"))() : "alone"); }'`)
	return dir
}

// members gives the headers of all the image's layers, by absolute path.
func members(t *testing.T, image *Image) map[string]*tar.Header {
	t.Helper()
	all := map[string]*tar.Header{}
	for _, layer := range image.Layers {
		file := must(os.Open(image.store.blobPath(must(v1.NewHash(layer))(t))))(t)
		defer file.Close()
		for reader := tar.NewReader(file); ; {
			header, err := reader.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			all[filepath.Clean("/"+must(header, err)(t).Name)] = header
		}
	}
	return all
}

func holds(files map[string]*tar.Header, part string) bool {
	for name := range files {
		if strings.Contains(name, part) {
			return true
		}
	}
	return false
}
