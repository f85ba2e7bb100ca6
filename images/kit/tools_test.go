package kit

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

func TestToolsTravelWithTheirLibraries(t *testing.T) {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the sample kit is for linux/amd64")
	}
	spec := sample(t, 1, 100)
	lacking := must(spec.PackTools([]string{"echo", "no-such-tool"}, []string{"no-such-folder"}))
	_, path := create(t, spec)
	ok(check(t, path))
	k := must(Open(path))
	defer k.Close()
	if !slices.Equal(lacking, []string{"no-such-tool"}) || !slices.Equal(k.Tools.Programs, []string{"echo"}) {
		t.Fatalf("it has %v, and lacks %v", k.Tools, lacking)
	}
	dir, packed := t.TempDir(), must(k.ToolsTar())
	ok(UnpackTools(packed, dir))
	echo := exec.CommandContext(t.Context(), dir+"/lib/echo.loader", "--library-path", dir+"/lib", dir+"/bin/echo", "hello")
	if got := string(must(echo.Output())); got != "hello\n" || len(must(filepath.Glob(dir+"/lib/libc.*"))) != 1 {
		t.Errorf("got %q", got)
	}

	whole := must(os.ReadFile(path))
	whole[bytes.Index(whole, packed)+len(packed)/2] ^= 1
	ok(os.WriteFile(path, whole, 0o600))
	if _, err := k.ToolsTar(); !errors.Is(err, ErrDamaged) {
		t.Errorf("with a changed byte: %v", err)
	}

	foreign := Spec{Contents: Contents{Platform: "linux/arm64"}}
	if lacking := must(foreign.PackTools([]string{"echo"}, nil)); len(lacking) != 1 || foreign.Tools != nil {
		t.Errorf("a kit for another platform has %v", foreign.Tools)
	}
}

func TestToolsStayInTheirFolder(t *testing.T) {
	for _, entry := range []string{"../out", "/out", "link -> /etc"} {
		if err := UnpackTools(archive(nil, entry), t.TempDir()); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}
