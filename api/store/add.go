package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gpu-acceptance/appliance/internal/atomicfile"
)

const uploadPattern = "upload-*"

// Add streams a bundle to disk, audits it and lists it. Once it returns no error, the bundle outlasts a power cut.
// created is false if the store had it already.
// The error is a *Refusal, or wraps ErrFull or ErrUpload, if it is one of those.
func (s *Store) Add(ctx context.Context, r io.Reader) (_ Entry, created bool, err error) {
	if err := os.MkdirAll(s.path(incomingName), 0o700); err != nil {
		return Entry{}, false, explain(err)
	}
	file, err := os.CreateTemp(s.path(incomingName), uploadPattern)
	if err != nil {
		return Entry{}, false, explain(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if _, err := io.Copy(file, upload{r}); err != nil {
		return Entry{}, false, explain(err)
	}
	p, err := s.policy()
	if err != nil {
		return Entry{}, false, err
	}
	it := &item{Basis: p.basis}
	if err := s.examine(ctx, file, p, it); err != nil {
		return Entry{}, false, err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return Entry{}, false, explain(err)
	}
	created, err = s.commit(file.Name(), it)
	if err != nil {
		return Entry{}, false, explain(err)
	}
	entry := it.Entry
	err = s.decide(&entry)
	return entry, created, err
}

// upload tells the sender's errors from the disk's.
type upload struct{ io.Reader }

func (u upload) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	//nolint:errorlint // only a bare EOF is the end; a form that is cut short wraps one
	if err != nil && err != io.EOF {
		err = fmt.Errorf("%w: %w", ErrUpload, err)
	}
	return n, err
}

// commit gives a synced file its name, unless the store has a sound copy. It points the item at the one that is kept.
func (s *Store) commit(temp string, it *item) (created bool, err error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if old := s.find(it.ID); old != nil {
		if sum, _ := hashFile(s.path(old.Name)); sum == old.SHA256 {
			it.Name, it.SHA256, it.Compression = old.Name, old.SHA256, old.Compression
			// It may have been copied in by hand, and never synced.
			return false, s.keep(it)
		}
		s.drop(old.Name)
	}
	it.Name = it.FileName()
	target := s.path(it.Name)
	sum, err := hashFile(target)
	if sum == it.SHA256 {
		return false, s.keep(it)
	}
	if !errors.Is(err, os.ErrNotExist) {
		// Whatever has the name may be somebody's only copy of something.
		if err := os.Rename(target, s.path("displaced-"+rand.Text()[:8]+"-"+it.Name)); err != nil {
			return false, err
		}
	}
	if err := os.Rename(temp, target); err != nil {
		return false, err
	}
	return true, s.keep(it)
}

// keep makes the item's file durable, and only then lists it.
func (s *Store) keep(it *item) error {
	if err := atomicfile.Sync(s.path(it.Name)); err != nil {
		return err
	}
	info, err := os.Stat(s.path(it.Name))
	if err != nil {
		return err
	}
	it.Size, it.Stored = info.Size(), info.ModTime().UTC()
	s.record(it)
	return nil
}
