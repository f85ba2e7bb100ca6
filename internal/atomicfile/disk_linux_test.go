package atomicfile

import (
	"errors"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-acceptance/appliance/test/tier"
)

// smallDisk mounts 64 KiB that only this test's thread sees. The thread ends with the test.
func smallDisk(t *testing.T, flags uintptr) string {
	t.Helper()
	tier.Need(t, tier.Root)
	dir := t.TempDir()
	runtime.LockOSThread()
	must(t, syscall.Unshare(syscall.CLONE_NEWNS))
	must(t, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
	must(t, syscall.Mount("tmpfs", dir, "tmpfs", flags, "size=64k"))
	t.Cleanup(func() { must(t, syscall.Unmount(dir, 0)) })
	return dir
}

func TestFullDisk(t *testing.T) {
	dir := smallDisk(t, 0)
	path := filepath.Join(dir, "out")
	must(t, Write(path, []byte("old"), 0o644))
	f, err := Create(path, 0o644)
	must(t, err)
	if _, err := f.Write(make([]byte, 1<<20)); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("Write: %v", err)
	}
	if err := CheckWritable(path); err == nil || !strings.Contains(err.Error(), "free some space") {
		t.Errorf("CheckWritable: %v", err)
	}
	if err := f.Commit(true); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("Commit after a failed Write: %v", err)
	}
	holds(t, dir, "out=old")
}

func TestReadOnlyDisk(t *testing.T) {
	err := CheckWritable(filepath.Join(smallDisk(t, syscall.MS_RDONLY), "out"))
	if err == nil || !strings.Contains(err.Error(), "read-only file system; choose a folder") {
		t.Errorf("got %v", err)
	}
}
