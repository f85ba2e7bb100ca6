package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/manifests"
)

// countersignaturesName has a folder for each bundle that has any, and in it a file for each, named by its ID.
// They are not in the index: each is evaluated by today's keys whenever it is shown.
const countersignaturesName = "countersignatures"

// OtherBundle is why a countersignature of another bundle is refused. The other reasons are those of a bundle.
const OtherBundle = "other-bundle"

// Countersigned is what the store holds of one bundle's countersignatures, as its audit lists them.
type Countersigned struct {
	Countersignatures []countersign.Evaluated `json:"countersignatures"`
	Decision          countersign.Decision    `json:"decision,omitempty"`
	Unread            []string                `json:"unread_countersignatures,omitempty"`
}

func (s *Store) countersignatureDir(id string) string {
	return filepath.Join(s.dir, countersignaturesName, id)
}

// withCountersignatures adds those of a listed bundle to the options of its audit, the earliest first.
func (s *Store) withCountersignatures(o audit.Options, id string) audit.Options {
	o.Countersignatures, o.Unread = nil, nil
	dir := s.countersignatureDir(id)
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		o.Unread = []string{"the server cannot read its folder of countersignatures"}
	}
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), app.CountersigEnding) {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			// The error itself names the server's paths.
			o.Unread = append(o.Unread, file.Name()+": the server cannot read it")
		} else if one, err := countersign.Open(data); err != nil {
			o.Unread = append(o.Unread, file.Name()+": "+err.Error())
		} else {
			o.Countersignatures = append(o.Countersignatures, one)
		}
	}
	slices.SortStableFunc(o.Countersignatures, func(a, b *countersign.Signed) int { return a.Time.Compare(b.Time) })
	return o
}

// countersigned needs no audit, so it also answers for a bundle that gives no verdict now.
func (s *Store) countersigned(entry Entry) (Countersigned, error) {
	o := s.withCountersignatures(audit.Options{}, entry.ID)
	c := Countersigned{Countersignatures: []countersign.Evaluated{}, Unread: o.Unread}
	if len(o.Countersignatures) == 0 {
		return c, nil
	}
	p, err := s.policy()
	if err != nil {
		return c, err
	}
	c.Countersignatures, err = countersign.Check(entry.ID, entry.Signer.Fingerprint, o.Countersignatures, p.Trusted)
	c.Decision = countersign.Decided(c.Countersignatures)
	return c, err
}

// Countersignatures gives those of a stored bundle.
func (s *Store) Countersignatures(id string) (Countersigned, error) {
	entry, err := s.Get(id)
	if err != nil {
		return Countersigned{}, err
	}
	return s.countersigned(entry)
}

// CountersignatureFile gives the bytes of one countersignature, as they were sent.
func (s *Store) CountersignatureFile(entry Entry, signature string) ([]byte, error) {
	// The name is looked up among the files, so it never becomes a path.
	dir := s.countersignatureDir(entry.ID)
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if file.Name() == signature+app.CountersigEnding {
			return os.ReadFile(filepath.Join(dir, file.Name()))
		}
	}
	return nil, fmt.Errorf("countersignature %.80q is %w", signature, ErrNotFound)
}

// AddCountersignature keeps a trusted key's countersignature of a stored bundle, and never replaces another.
// created is false if the store had it already. The errors are those of Add, and ErrNotFound.
func (s *Store) AddCountersignature(id string, r io.Reader) (_ countersign.Evaluated, created bool, err error) {
	var none countersign.Evaluated
	entry, err := s.Get(id)
	if err != nil {
		return none, false, err
	}
	data, err := io.ReadAll(io.LimitReader(upload{r}, manifests.MaxFileBytes+1))
	if err != nil {
		return none, false, err
	}
	one, err := countersign.Open(data)
	if errors.Is(err, countersign.ErrNewer) {
		return none, false, &Refusal{Reason: Newer, Detail: err.Error()}
	} else if err != nil {
		return none, false, &Refusal{Reason: Damaged, Detail: err.Error()}
	}
	p, err := s.policy()
	if err != nil {
		return none, false, err
	}

	s.changing.Lock()
	defer s.changing.Unlock()
	kept := s.withCountersignatures(audit.Options{}, entry.ID).Countersignatures
	all, err := countersign.Check(entry.ID, entry.Signer.Fingerprint, append(kept, one), p.Trusted)
	if err != nil {
		return none, false, err
	}
	added := all[len(kept)]
	if !added.Authentic() {
		refusal := &Refusal{Reason: Untrusted}
		if added.Standing == countersign.OtherBundle {
			refusal.Reason = OtherBundle
		}
		refusal.Detail = fmt.Sprintf("the countersignature of %s was not stored: %s", added.Fingerprint, added.Why)
		return none, false, refusal
	}
	if slices.ContainsFunc(kept, func(other *countersign.Signed) bool { return other.ID == one.ID }) {
		return added, false, nil
	}
	dir := s.countersignatureDir(entry.ID)
	if err = makeFolder(dir); err == nil {
		err = atomicfile.Write(filepath.Join(dir, one.ID+app.CountersigEnding), data, 0o600)
	}
	return added, err == nil, explain(err)
}

// decide fills in the customer's decision.
func (s *Store) decide(entry *Entry) error {
	c, err := s.countersigned(*entry)
	entry.Decision = c.Decision
	return err
}

// List returns one page, with the customers' decisions. The error wraps ErrQuery if the query is at fault.
func (s *Store) List(q Query) (Page, error) {
	page, err := s.catalogue.List(q)
	for i := range page.Bundles {
		err = cmp.Or(err, s.decide(&page.Bundles[i]))
	}
	return page, err
}

// History is List for the bundles that hold q.Serial, with the part that has it.
func (s *Store) History(q Query) (History, error) {
	history, err := s.catalogue.History(q)
	for i := range history.Sightings {
		err = cmp.Or(err, s.decide(&history.Sightings[i].Bundle))
	}
	return history, err
}
