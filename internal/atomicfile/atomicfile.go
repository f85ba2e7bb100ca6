// Package atomicfile writes files that appear whole or not at all, even after
// a power cut. It imports nothing of the project.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// File is a file that has not yet taken its name.
type File struct {
	path   string
	temp   *os.File // nil once committed or discarded
	failed error
}

// Write replaces the file at path with data.
func Write(path string, data []byte, perm fs.FileMode) error {
	return write(path, data, perm, true)
}

// WriteNew is Write for a path that must not exist yet. If it does, the error wraps fs.ErrExist.
func WriteNew(path string, data []byte, perm fs.FileMode) error {
	return write(path, data, perm, false)
}

func write(path string, data []byte, perm fs.FileMode, replace bool) error {
	f, err := Create(path, perm)
	if err != nil {
		return err
	}
	defer f.Discard()
	if _, err := f.Write(data); err != nil {
		return err
	}
	return f.Commit(replace)
}

// CheckWritable tries out what Create will do, and leaves nothing behind. A
// regular file at path is no error: whether to replace it is the caller's choice.
func CheckWritable(path string) error {
	f, err := Create(path, 0o600)
	if err != nil {
		return err
	}
	defer f.Discard()
	// A full disk still takes an empty file.
	_, err = f.Write([]byte{0})
	return err
}

// Create starts a file beside path. End it with Commit or Discard.
// It first removes what killed commands left in that folder.
func Create(path string, perm fs.FileMode) (*File, error) {
	if err := checkTarget(path); err != nil {
		return nil, err
	}
	// The temporary name contains the target's name, so that a character which this file
	// system forbids fails now. The path is not cleaned, since ".." may follow a link.
	dir, base := filepath.Split(path)
	base = strings.ToValidUTF8(base[:min(len(base), 200)], "")
	Sweep(dir + ".")
	temp, err := os.OpenFile(dir+"."+base+"."+tag(os.Getpid()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, explain(path, err)
	}
	hold(temp)
	return &File{path: path, temp: temp}, nil
}

// checkTarget refuses a folder, link or device: a rename would replace it, not write to it.
func checkTarget(path string) error {
	if path == "" {
		return errors.New("cannot write a file with an empty name")
	}
	info, err := os.Lstat(path)
	switch {
	case os.IsPathSeparator(path[len(path)-1]), err == nil && info.IsDir():
		return fmt.Errorf("cannot write %s: it names a folder; add a file name", path)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return explain(path, err)
	case info.Mode()&fs.ModeSymlink != 0:
		return fmt.Errorf("cannot write %s: it is a symbolic link; name the file itself", path)
	case !info.Mode().IsRegular():
		return fmt.Errorf("cannot write %s: it is not a regular file; name a file on a disk", path)
	}
	return nil
}

// Write adds to the file. After a failed Write, Commit fails too.
func (f *File) Write(p []byte) (int, error) {
	if f.temp == nil {
		return 0, explain(f.path, fs.ErrClosed)
	}
	n, err := f.temp.Write(p)
	if err != nil {
		f.failed = explain(f.path, err)
	}
	return n, f.failed
}

// Commit flushes the file to disk and gives it its name. Without replace it
// never overwrites, and the error then wraps fs.ErrExist.
func (f *File) Commit(replace bool) error {
	if f.temp == nil {
		return explain(f.path, fs.ErrClosed)
	}
	defer f.Discard()
	if f.failed != nil {
		return f.failed
	}
	rename := renameNew
	if replace {
		rename = os.Rename
	}
	err := f.temp.Sync()
	if err == nil {
		err = f.temp.Close()
	}
	if err == nil {
		err = rename(f.temp.Name(), f.path)
	}
	if err == nil {
		f.temp = nil
		err = SyncName(f.path)
	}
	if err != nil {
		return explain(f.path, err)
	}
	return nil
}

// Discard drops the file. After Commit it does nothing, so it can be deferred.
func (f *File) Discard() {
	if f.temp != nil {
		f.temp.Close()
		os.Remove(f.temp.Name())
		f.temp = nil
	}
}

// renameNew renames without replacing. File systems differ in how they can do that, so it tries the best way first.
func renameNew(from, to string) (err error) {
	for _, way := range []func(from, to string) error{renameExclusive, renameByLink, renameOverClaim} {
		err = way(from, to)
		if err == nil || errors.Is(err, fs.ErrExist) {
			break
		}
	}
	return err
}

func renameByLink(from, to string) error {
	if err := os.Link(from, to); err != nil {
		return err
	}
	os.Remove(from)
	return nil
}

// renameOverClaim works without hard links, as on FAT. The price is that an
// empty file holds the name for a moment.
func renameOverClaim(from, to string) error {
	claim, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	claim.Close()
	if err = os.Rename(from, to); err != nil {
		os.Remove(to)
	}
	return err
}

// SyncName makes the new name of a file or folder survive a power cut, where the system supports that.
func SyncName(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	name, _ := filepath.Split(path)
	dir, err := os.Open(name + ".")
	if err == nil {
		err = dir.Sync()
		dir.Close()
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}

// explain names the file that the user asked for, not the temporary one.
func explain(path string, err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	dir, fix := filepath.Dir(path), ""
	switch {
	case errors.Is(err, fs.ErrNotExist):
		fix = "; make the folder " + dir + " first, or choose another"
	case errors.Is(err, syscall.ENOTDIR):
		fix = "; " + dir + " is not a folder"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		fix = "; choose a folder that you may write to"
	case errors.Is(err, syscall.ENOSPC):
		fix = "; free some space, or choose another disk"
	}
	return fmt.Errorf("cannot write %s: %w%s", path, err, fix)
}
