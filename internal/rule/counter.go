package rule

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Counter is what the fingerprints, and any readings between them, say of one error count.
type Counter struct {
	// Most is the highest reading. Rose is the growth while tests ran, and Grew the growth since the first reading.
	Most, Rose, Grew uint64
	// across is the share of Rose that came during the tests between nodes.
	across uint64
}

// Follow reads a count from each fingerprint that has the part.
func Follow[T any](c *Check, find func(*record.Fingerprint) *T, get func(*T) *uint64) Counter {
	return c.follow(func(i int) (uint64, bool) {
		var now *uint64
		if part := find(c.Looks[i].Fingerprint); part != nil {
			now = get(part)
		}
		return Value(now), now != nil
	}, func(int) []uint64 { return nil })
}

// follow takes the count at the ith look, and the readings during the session that this opens.
func (c *Check) follow(at func(i int) (uint64, bool), during func(i int) []uint64) Counter {
	var n Counter
	var before, first uint64
	var begun, read bool
	// take counts a rise only if tests ran since the count before. They ran after the look at index from.
	take := func(now uint64, tested bool, from int) {
		if !begun {
			first, begun, tested = now, true, false
		}
		n.Most = max(n.Most, now)
		n.Grew = n.Most - first
		earlier := n.Rose
		switch {
		case !tested:
		case now >= before:
			n.Rose = max(n.Rose, n.Rose+now-before) // max guards against overflow
		default: // cleared meanwhile
			n.Rose = max(n.Rose, n.Rose+now)
		}
		before = now
		if n.Rose > earlier && c.Looks[from].Across {
			n.across += n.Rose - earlier
		}
	}
	for i, look := range c.Looks {
		now, known := at(i)
		if !known {
			continue
		}
		// Between a fingerprint and the reading next to it, a count falls if the driver starts anew, and no test runs.
		sameSession := i > 0 && !c.Looks[i-1].Closing && c.Looks[i-1].BootID == look.BootID
		take(now, sameSession && (!read || now >= before), i-1)
		readings := during(i)
		for k, now := range readings {
			take(now, k > 0 || now >= before, i)
		}
		read = len(readings) > 1
	}
	return n
}

// Ever gives the part from the first fingerprint in which it is bad, or nil.
func Ever[T any](c *Check, find func(*record.Fingerprint) *T, bad func(*T) bool) *T {
	for _, look := range c.Looks {
		if part := find(look.Fingerprint); part != nil && bad(part) {
			return part
		}
	}
	return nil
}
