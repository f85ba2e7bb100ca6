package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/report"
)

// Get returns a bundle's summary. Here and below, the error wraps ErrNotFound if the bundle is not listed.
func (s *Store) Get(id string) (Entry, error) {
	file, entry, err := s.File(id)
	if err != nil {
		return entry, err
	}
	file.Close()
	err = s.decide(&entry)
	return entry, err
}

// File opens a bundle's original bytes. Close it.
func (s *Store) File(id string) (*os.File, Entry, error) {
	missing := fmt.Errorf("bundle %.80q is %w", id, ErrNotFound)
	if it := s.find(id); it != nil {
		file, err := os.Open(s.path(it.Name))
		if err == nil {
			if info, err := file.Stat(); err == nil && it.describes(info) {
				return file, it.Entry, nil
			}
			file.Close()
		} else if !errors.Is(err, os.ErrNotExist) {
			return nil, Entry{}, err
		}
		s.unlist(it.ID)
		return nil, Entry{}, fmt.Errorf("%w: its file was changed or removed", missing)
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if it := s.items[strings.ToLower(id)+".tgz"]; it != nil && it.Refused != "" {
		return nil, Entry{}, fmt.Errorf("%w: its file is there, but %s", missing, it.Refused)
	} else if s.pending > 0 {
		return nil, Entry{}, fmt.Errorf("%w, unless it is among the %d that wait for their audit", missing, s.pending)
	}
	if len(id) < 2*sha256.Size {
		return nil, Entry{}, fmt.Errorf("%w; give the whole ID, of 64 digits", missing)
	}
	return nil, Entry{}, missing
}

// unlist hides a bundle that turns out not to be what the index says, until the next scan has audited it.
func (s *Store) unlist(id string) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if it := s.find(id); it != nil {
		s.drop(it.Name)
	}
}

// assessor assesses a stored bundle under the store's options, and keeps what its caller needs.
type assessor func(bundle *bundles.Bundle, entry Entry, o audit.Options) (*audit.Assessment, error)

// with verifies and audits stored bundles afresh, one at a time. The index is believed only for lists and summaries.
// The error is a *Refusal if a bundle is intact, but gives no verdict now.
func (s *Store) with(ctx context.Context, ids []string, assess assessor) error {
	var unpacked int64
	for _, id := range ids {
		if it := s.find(id); it != nil {
			unpacked += it.Unpacked
		}
	}
	release, err := s.slot(ctx, unpacked)
	if err != nil {
		return err
	}
	defer release()
	p, err := s.policy()
	if err != nil {
		return err
	}
	for _, id := range ids {
		file, entry, err := s.File(id)
		if err != nil {
			return err
		}
		err = p.open(file, func(bundle *bundles.Bundle) (*audit.Assessment, error) {
			if bundle.ID != entry.ID {
				return nil, &Refusal{Reason: Damaged, Detail: "its file holds another bundle"}
			}
			return assess(bundle, entry, s.withCountersignatures(p.Options, entry.ID))
		})
		file.Close()
		if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.intact() {
			s.reject(entry.ID, refusal, p)
			return refusal
		} else if err != nil {
			return s.unlistRefused(entry.ID, err)
		}
	}
	return nil
}

// reject takes the verdict from a listed bundle, without waiting for the next scan.
func (s *Store) reject(id string, refusal *Refusal, p *policy) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if it := s.find(id); it != nil {
		s.record(it.rejected(refusal, p))
	}
}

func (s *Store) unlistRefused(id string, err error) error {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		s.unlist(id)
		return fmt.Errorf("bundle %s is %w any more: %s", id, ErrNotFound, refusal.Detail)
	}
	return err
}

// Audited is the audit of a stored bundle, trimmed, with what a reader needs first.
type Audited struct {
	*audit.Assessment
	Caveat, Covers string
	Why            []string
	// Actions are set for a cluster.
	Actions []report.Action
	// Refusal is nil unless the bundle gives no verdict now.
	Refusal *Refusal
}

// Audit audits a stored bundle.
func (s *Store) Audit(ctx context.Context, id string) (result Audited, err error) {
	err = s.with(ctx, []string{id}, func(b *bundles.Bundle, _ Entry, o audit.Options) (*audit.Assessment, error) {
		a, err := audit.Assess(b, o)
		if err == nil && a.Exit != audit.ExitBreach {
			result = Audited{a, report.Caveat(a), report.Covers(a), Why(a), report.Actions(a), nil}
		}
		return a, err
	})
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		result = Audited{Assessment: refusal.Audit, Refusal: refusal}
	} else if err != nil {
		return result, err
	}
	result.Trim()
	return result, nil
}

// Report gives the report of a bundle's audit. Unless node is empty, it is the own report of that node of a cluster.
func (s *Store) Report(ctx context.Context, id, node string) (r *report.Report, err error) {
	err = s.with(ctx, []string{id}, func(b *bundles.Bundle, entry Entry, o audit.Options) (*audit.Assessment, error) {
		reported, err := app.ReportOn(b, entry.FileName(), node, o)
		if err != nil {
			return nil, err
		}
		r = reported.Report
		return reported.Assessment, nil
	})
	switch {
	case errors.Is(err, app.ErrNotCluster):
		return nil, fmt.Errorf("%w: %w; leave out the node", ErrQuery, err)
	case errors.Is(err, app.ErrNoNode):
		return nil, fmt.Errorf("%w: %w", ErrNotFound, err)
	case err != nil:
		return nil, err
	}
	return r, nil
}

// Diff says what changed from one bundle to another of its kind.
func (s *Store) Diff(ctx context.Context, a, b string) (compare.Comparison, error) {
	var sides []*compare.Delivery
	err := s.with(ctx, []string{a, b}, func(one *bundles.Bundle, _ Entry, o audit.Options) (*audit.Assessment, error) {
		side, err := app.Comparable(one, one.ID[:12], o)
		sides = append(sides, side)
		return side.Assessment, err
	})
	if err != nil {
		return compare.Comparison{}, err
	}
	if sides[0].IsCluster() != sides[1].IsCluster() {
		const why = "one is a cluster's bundle and the other one server's; choose two of a kind"
		return compare.Comparison{}, fmt.Errorf("%w: %s", ErrQuery, why)
	}
	return compare.Deliveries(sides[0], sides[1], "")
}

// Members verifies a stored bundle, and gives its raw files. Close it.
func (s *Store) Members(ctx context.Context, id string) (*bundles.Bundle, error) {
	file, entry, err := s.File(id)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	release, err := s.slot(ctx, 0)
	if err != nil {
		return nil, err
	}
	defer release()
	bundle, err := bundles.Open(file)
	if err != nil {
		return nil, s.unlistRefused(entry.ID, unreadable(err, &policy{}))
	}
	if bundle.ID != entry.ID {
		bundle.Close()
		return nil, s.unlistRefused(entry.ID, &Refusal{Reason: Damaged, Detail: "its file holds another bundle"})
	}
	return bundle, nil
}
