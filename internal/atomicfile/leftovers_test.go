//go:build unix

package atomicfile

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func count(t *testing.T, dir string) int {
	t.Helper()
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}

func TestKilledCommandIsClearedUpAfter(t *testing.T) {
	if os.Getenv("BE_KILLED") != "" {
		file, _ := Create(filepath.Join(os.TempDir(), "out.tgz"), 0o644)
		defer file.Discard()
		dir, remove, _ := TempDir()
		defer remove()
		fmt.Println(os.WriteFile(filepath.Join(dir, "dockerd"), nil, 0o600))
		_, _ = io.ReadAll(os.Stdin)
		return
	}
	dir := t.TempDir()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "BE_KILLED=1", "TMPDIR="+dir)
	stdin, _ := child.StdinPipe()
	defer stdin.Close()
	stdout, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = bufio.NewReader(stdout).ReadString('\n')
	if Sweep(dir); count(t, dir) != 2 {
		t.Errorf("a live command has %d of its 2 temporary files", count(t, dir))
	}
	_ = child.Process.Kill()
	_ = child.Wait()
	if err := Write(filepath.Join(dir, "other.tgz"), nil, 0o644); err != nil || count(t, dir) != 1 {
		t.Errorf("the next write leaves %d files: %v", count(t, dir), err)
	}
}

func TestSweepLeavesWhatIsNotOurs(t *testing.T) {
	const dead = 999_999_999
	dir, outside := t.TempDir(), t.TempDir()
	create := func(path string) *os.File {
		file, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { file.Close() })
		return file
	}
	for _, name := range []string{
		".out.tgz.ABCDEFGHIJ.tmp", "appliance-kit-1", "notes." + tag(dead), tag(dead) + ".bak", tag(os.Getpid()),
		strings.Replace(tag(dead), thisHost(), "000000", 1),
	} {
		create(filepath.Join(dir, name))
	}
	// In another container, a live process has an ID that is free here.
	hold(create(filepath.Join(dir, tag(dead))))
	create(filepath.Join(outside, "data"))
	if err := os.Symlink(outside, filepath.Join(dir, tag(dead))); err != nil {
		t.Fatal(err)
	}
	if os.Geteuid() == 0 {
		_ = create(filepath.Join(dir, tag(dead))).Chown(1234, 1234)
	}
	before := count(t, dir)
	create(filepath.Join(dir, ".out.tgz."+tag(dead)))
	if Sweep(dir); count(t, dir) != before || count(t, outside) != 1 {
		t.Errorf("%d files are left of %d, and %d behind the link", count(t, dir), before, count(t, outside))
	}
}
