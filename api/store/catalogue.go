package store

import (
	"cmp"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"sync"
)

// catalogue is the index in memory. An item never changes once it is in it.
type catalogue struct {
	mu sync.RWMutex
	// items are by file name, refused ones too. Of two files with one ID, byID and order have one.
	items map[string]*item
	byID  map[string]*item
	order []*item
	// pending counts the files that wait for their audit.
	pending int
}

func newestFirst(a, b *item) int {
	return cmp.Or(b.Latest().Compare(a.Latest()), strings.Compare(a.ID, b.ID))
}

func (c *catalogue) find(id string) *item {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byID[strings.ToLower(strings.TrimSpace(id))]
}

// named gives the item of a file, or nil.
func (c *catalogue) named(name string) *item {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.items[name]
}

// put reports whether the item is news.
func (c *catalogue) put(it *item) bool {
	it.hashSerials()
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.items[it.Name]
	if old != nil && old.Basis == it.Basis && old.Refused == it.Refused && old.Entry == it.Entry {
		return false
	}
	c.items[it.Name] = it
	switch {
	case old != nil && c.byID[it.ID] == old && it.Refused == "" && newestFirst(old, it) == 0:
		// After an upgrade every item comes this way, so the list is not sorted again for each.
		at, _ := slices.BinarySearchFunc(c.order, it, newestFirst)
		c.byID[it.ID], c.order[at] = it, it
	case old != nil:
		c.relist()
	case it.Refused == "" && c.byID[it.ID] == nil:
		at, _ := slices.BinarySearchFunc(c.order, it, newestFirst)
		c.byID[it.ID], c.order = it, slices.Insert(c.order, at, it)
	}
	return true
}

func (c *catalogue) drop(name string) {
	c.dropFunc(func(it *item) bool { return it.Name == name })
}

func (c *catalogue) dropFunc(gone func(*item) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := len(c.items)
	maps.DeleteFunc(c.items, func(_ string, it *item) bool { return gone(it) })
	if len(c.items) < before {
		c.relist()
	}
}

func (c *catalogue) relist() {
	c.byID = make(map[string]*item, len(c.items))
	for _, it := range c.items {
		// The choice among copies is always the same, so that the ETag is.
		other := c.byID[it.ID]
		first := other == nil || cmp.Or(it.Stored.Compare(other.Stored), strings.Compare(it.Name, other.Name)) < 0
		if it.Refused == "" && first {
			c.byID[it.ID] = it
		}
	}
	c.order = slices.SortedFunc(maps.Values(c.byID), newestFirst)
}

func (c *catalogue) setPending(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = n
}

// Counts says how the files of the folder stand.
type Counts struct {
	Listed, Pending, Refused int
	// Bytes is the size of those that are listed.
	Bytes int64
}

// Counts counts the files of the folder.
func (c *catalogue) Counts() Counts {
	c.mu.RLock()
	defer c.mu.RUnlock()
	counts := Counts{Listed: len(c.order), Pending: c.pending}
	for _, it := range c.items {
		if it.Refused != "" {
			counts.Refused++
		} else if c.byID[it.ID] == it {
			counts.Bytes += it.Size
		}
	}
	return counts
}

func serialKey(serial string) string {
	return strings.ToUpper(strings.Join(strings.Fields(serial), " "))
}

func hashSerial(key string) uint32 { return crc32.ChecksumIEEE([]byte(key)) }

func (it *item) hashSerials() {
	it.serials = make([]uint32, 0, strings.Count(it.Parts, "\n")+1)
	for line := range strings.Lines(it.Parts) {
		key, _, _ := strings.Cut(line, "\t")
		it.serials = append(it.serials, hashSerial(key))
	}
}

// part returns the kind, place and status of the part with this serial, then its node, which is empty outside a
// cluster. It may be nil.
func (it *item) part(key string, hash uint32) []string {
	if !slices.Contains(it.serials, hash) {
		return nil
	}
	for line := range strings.SplitSeq(it.Parts, "\n") {
		if serial, rest, _ := strings.Cut(line, "\t"); serial == key && strings.Count(rest, "\t") >= 2 {
			return strings.SplitN(rest+"\t", "\t", 5)[:4]
		}
	}
	return nil
}
