package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// holds checks a folder's files, each given as "name=content".
func holds(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var got []string
	for _, entry := range entries {
		data, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		got = append(got, entry.Name()+"="+string(data))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func TestWriteReplaces(t *testing.T) {
	t.Chdir(t.TempDir())
	name := strings.Repeat("é", 127) // as long as a name can be
	must(t, Write(name, []byte("old"), 0o644))
	must(t, Write(name, []byte("new"), 0o600))
	must(t, CheckWritable(name))
	holds(t, ".", name+"=new")
	if info, _ := os.Stat(name); runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
}

func TestNothingShowsBeforeCommit(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	f, err := Create(path, 0o644)
	must(t, err)
	_, err = f.Write([]byte("half"))
	must(t, err)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("before Commit: %v", err)
	}
	f.Discard()
	if err := f.Commit(true); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("Commit after Discard: %v", err)
	}
	holds(t, dir)
}

func TestCommitKeepsAFileThatAppearedMeanwhile(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "out")
	f, err := Create(path, 0o644)
	must(t, err)
	must(t, WriteNew(path, []byte("theirs"), 0o644))
	if err := f.Commit(false); !errors.Is(err, fs.ErrExist) || strings.Contains(err.Error(), ".tmp") {
		t.Errorf("got %v", err)
	}
	holds(t, dir, "out=theirs")
}

func TestEveryWayToRenameHasOneWinner(t *testing.T) {
	for name, rename := range map[string]func(from, to string) error{
		"best": renameNew, "link": renameByLink, "claim": renameOverClaim,
	} {
		t.Run(name, func(t *testing.T) {
			from, to := t.TempDir(), t.TempDir()
			errs := make([]error, 16)
			var wg sync.WaitGroup
			for i := range errs {
				source := filepath.Join(from, strconv.Itoa(i))
				must(t, os.WriteFile(source, []byte(strconv.Itoa(i)), 0o644))
				wg.Go(func() { errs[i] = rename(source, filepath.Join(to, "out")) })
			}
			wg.Wait()
			winner := slices.Index(errs, nil)
			for i, err := range errs {
				if i != winner && !errors.Is(err, fs.ErrExist) {
					t.Errorf("writer %d: %v", i, err)
				}
			}
			holds(t, to, "out="+strconv.Itoa(winner))
			if left, _ := os.ReadDir(from); len(left) != len(errs)-1 {
				t.Errorf("%d sources are left", len(left))
			}
		})
	}
}

func TestCheckWritableNamesTheCause(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("file", []byte("kept"), 0o644))
	must(t, os.Symlink("file", "link"))
	for path, want := range map[string]string{
		"":                       "empty name",
		".":                      "names a folder",
		"new/":                   "names a folder",
		"missing/out.tgz":        "make the folder missing first",
		"file/out.tgz":           "file is not a folder",
		"link":                   "symbolic link",
		os.DevNull:               "not a regular file",
		strings.Repeat("x", 300): "too long",
	} {
		if err := CheckWritable(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", path, err, want)
		}
	}
	holds(t, ".", "file=kept", "link=kept")
}
