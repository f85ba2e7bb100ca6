package plausible

import (
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// RecountsSince is the revision of the rules from which a run reads the kernel's error counts twice.
const RecountsSince = 3

// recounted is a fingerprint, with its number and the second reading of its counts.
type recounted struct {
	n     int
	host  *record.Fingerprint
	again *record.Recount
}

// recounts holds each session's fingerprints against their second readings. A session that died has no rise to hide.
func (c *checker) recounts() {
	for i, session := range c.Run.Sessions {
		opening := recounted{n: session.Before, host: c.fingerprint(session.Before)}
		closing := recounted{n: session.After, host: c.fingerprint(session.After)}
		if session.Appliance.Revisions.Rules < RecountsSince || opening.host == nil || closing.host == nil {
			continue
		}
		opening.again, closing.again = c.recount(opening), c.recount(closing)
		if opening.again == nil || closing.again == nil {
			continue
		}
		c.uncounted(i+1, opening, closing)
		c.recountFalls(opening, closing)
	}
}

// recount gives nil if the fingerprint has none, and reports one that it should have.
func (c *checker) recount(of recounted) *record.Recount {
	again, err := c.Recount(of.n)
	missing := Breach{Code: ReadingsMissing}
	switch {
	case err == nil && again != nil && again.Counters+len(again.Unread) > 0:
		return again
	case !of.host.HasKernelCounts():
		return nil
	case err != nil:
		missing = missing.saying("the sensors' record cannot be read: %v", err.Error())
	default:
		missing = missing.saying("%s is gone", record.RecountMember(of.n))
	}
	c.Breaches = append(c.Breaches, missing)
	return nil
}

// uncounted names the counts that both fingerprints have, and that have no second source.
func (c *checker) uncounted(session int, opening, closing recounted) {
	unread := slices.Concat(opening.again.Unread, closing.again.Unread)
	if len(unread) == 0 {
		return
	}
	before, after := opening.host.KernelCounts(), closing.host.KernelCounts()
	unread = slices.DeleteFunc(unread, func(name string) bool {
		_, had := before[name]
		_, has := after[name]
		return !had || !has
	})
	if slices.Sort(unread); len(unread) > 0 {
		c.Notes = append(c.Notes, Note{Code: Unwatched}.saying(
			"in session %d, these error counts could not be read a second time: %s", session, rule.Brief(slices.Compact(unread))))
	}
}

// recountFalls finds a count that falls between a fingerprint and its second reading, and so hides a rise.
// The run lists each fall that it sees, whatever the cause. So one that is not listed was made afterwards.
func (c *checker) recountFalls(opening, closing recounted) {
	for _, at := range []recounted{opening, closing} {
		falls := at.again.Falls(at.host, at == closing)
		for _, name := range at.again.Fell {
			delete(falls, name)
		}
		for _, name := range slices.Sorted(maps.Keys(falls)) {
			first, _ := opening.again.Count(name)
			last, _ := closing.again.Count(name)
			if last == 0 || at == closing && last == first {
				continue
			}
			read, _ := at.again.Count(name)
			c.counterFell("", name, at.n, falls[name], read, at == closing)
			return
		}
	}
}
