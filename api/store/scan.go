package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func (s *Store) watch(ctx context.Context) {
	for said := ""; ; {
		err := s.Sync(ctx)
		if now := fmt.Sprint(err); now != said && ctx.Err() == nil {
			if said = now; err != nil {
				s.options.Log.Warn("cannot bring the list up to date with the store's folder", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(cmp.Or(s.options.Rescan, 5*time.Second)):
		}
	}
}

// Sync brings the list up to date with the folder, the trusted keys and the limits.
// An open store does so by itself, too.
func (s *Store) Sync(ctx context.Context) error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	pending, p, err := s.scan()
	for i, name := range pending {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// One file that cannot be read must not keep the others out of the list.
		err = cmp.Or(err, s.adopt(ctx, name, p))
		s.setPending(len(pending) - i - 1)
	}
	return err
}

// scan unlists what is gone or changed, takes the verdict from what was judged on other terms,
// and returns the files that need an audit.
func (s *Store) scan() (pending []string, p *policy, err error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if p, err = s.policy(); err != nil {
		return nil, nil, err
	}
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the store: %w", err)
	}
	current := make(map[*item]bool, len(files))
	for _, file := range files {
		name := file.Name()
		if _, err := bundles.CompressionFor(name); err != nil || strings.HasPrefix(name, ".") {
			continue
		}
		info, err := os.Stat(s.path(name))
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		// Only a holder of s.changing writes to s.items.
		it := s.items[name]
		same := it != nil && it.describes(info)
		if same && p.holds(it) {
			current[it] = true
			continue
		}
		if same && it.Refused == "" {
			s.put(it.waiting())
			current[s.items[name]] = true
		}
		pending = append(pending, name)
	}
	s.dropFunc(func(it *item) bool { return !current[it] })
	s.setPending(len(pending))
	return pending, p, nil
}

// adopt audits a file of the folder, and names it by its ID. One that is refused stays where it is.
// It is listed, with no verdict, only if the store has taken it before: its name then shows that.
func (s *Store) adopt(ctx context.Context, name string, p *policy) error {
	file, err := os.Open(s.path(name))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	old := s.named(name)
	it := &item{Name: name, Basis: p.basis, Entry: Entry{Size: before.Size(), Stored: before.ModTime().UTC()}}
	err = s.examine(ctx, file, p, it)
	file.Close() // Windows cannot rename an open file
	refusal, refused := errors.AsType[*Refusal](err)
	switch {
	case refused && refusal.intact() && old != nil && old.ID == it.ID:
		it = old.rejected(refusal, p)
	case refused && refusal.intact() && it.ID != "" && name == it.FileName():
		it = it.rejected(refusal, p)
	case refused:
		it.ID, it.Refused = "", text.Clip(refusal.Detail, 4*longestFact)
		it.noteSigners(refusal)
		s.options.Log.Warn("a file in the store is not listed", "file", name, "reason", it.Refused)
	case err != nil:
		return err
	}

	s.changing.Lock()
	defer s.changing.Unlock()
	// It may still be being copied, or an upload may have taken its place. The next scan sees to it.
	if now, _ := os.Stat(s.path(name)); now == nil || !it.describes(now) || s.items[name] != old {
		return nil
	}
	if it.Refused == "" && s.find(it.ID) == nil {
		target := s.path(it.FileName())
		if _, err := os.Lstat(target); errors.Is(err, os.ErrNotExist) && os.Rename(s.path(name), target) == nil {
			s.options.Log.Info("a bundle in the store is now named by its ID", "file", name, "id", it.ID)
			it.Name = it.FileName()
		}
	}
	s.record(it)
	return nil
}
