package manifests

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

// combine joins two suites of an extends list. Neither is laid over the other,
// since a suite that was added for its own tests could then weaken those of the order.
func combine(first, second flat) flat {
	if first.sources == nil {
		return second
	}
	s := siblings{first.sources, second.sources}
	joined := joinKeys(first.Node, second.Node, func(key string, a, b Node) Node {
		switch key {
		case "benchmarks", "cluster":
			return s.entries(a, b)
		case "hardware":
			return joinKeys(a, b, func(_ string, a, b Node) Node { return s.rows(a, b) })
		case "expect":
			return s.values(a, b, 2)
		}
		return s.values(a, b, 0)
	})
	return flat{joined, slices.Concat(first.sources, second.sources)}
}

// joinKeys gives the keys of two mappings, and asks both for the value of a key that each has.
func joinKeys(a, b Node, both func(key string, a, b Node) Node) Node {
	joined := a.without()
	for i, key := range b.keys {
		if j := joined.index(plainKey(key.text)); j >= 0 {
			joined.items[j] = both(plainKey(key.text), joined.items[j], b.items[i])
		} else {
			joined.add(key, b.items[i])
		}
	}
	return joined
}

// siblings has the sources of the two suites.
type siblings struct{ first, second []string }

// settle chooses between a value of each, if they are equal or if one suite inherited the other's and changed it.
func (s siblings) settle(a, b Node) (chosen Node, settled bool) {
	firstSawB, secondSawA := slices.Contains(s.first, b.file), slices.Contains(s.second, a.file)
	if secondSawA && !firstSawB && a.rival == nil {
		return b, true
	}
	return a, firstSawB && !secondSawA || bytes.Equal(encode(a), encode(b))
}

// values joins mappings key by key, down to a depth.
func (s siblings) values(a, b Node, depth int) Node {
	if depth > 0 && a.kind == mapping && b.kind == mapping {
		return joinKeys(a, b, func(_ string, a, b Node) Node { return s.values(a, b, depth-1) })
	}
	chosen, settled := s.settle(a, b)
	if !settled {
		chosen.rival = &b
	}
	return chosen
}

func (s siblings) rows(a, b Node) Node {
	rows := a.values()
	for _, row := range b.values() {
		if i := slices.IndexFunc(a.values(), func(old Node) bool { return rowKey(old) == rowKey(row) }); i >= 0 {
			rows[i] = s.values(rows[i], row, 0)
		} else {
			rows = append(rows, row)
		}
	}
	return a.holding(rows)
}

func (s siblings) entries(a, b Node) Node {
	entries := a.values()
	for _, entry := range b.values() {
		// Both inherited it, perhaps under different names.
		if slices.ContainsFunc(entries, entry.samePlace) {
			continue
		}
		i := slices.IndexFunc(a.values(), func(old Node) bool { return entryName(old) == entryName(entry) })
		if i < 0 {
			entries = append(entries, entry)
		} else if chosen, settled := s.settle(entries[i], entry); settled {
			entries[i] = chosen
		} else {
			entries = append(entries, renamed(entry, slices.Concat(entries, b.values())))
		}
	}
	return a.holding(entries)
}

func (n Node) samePlace(other Node) bool {
	return n.file == other.file && n.line == other.line && n.column == other.column
}

// refuseRivals reports the first value on which the suites of a list still differ. path has the keys that lead to n.
func refuseRivals(n Node, path []string, extends Node) error {
	if n.rival != nil {
		return extends.Errorf("%s (line %d) and %s (line %d) differ on %s: give its value in this suite",
			n.file, n.line, n.rival.file, n.rival.line, strings.Join(path, "."))
	}
	for i, item := range n.items {
		key := cmp.Or(rowKey(item), entryName(item))
		if n.kind == mapping {
			key = plainKey(n.keys[i].text)
		}
		if err := refuseRivals(item, append(path, key), extends); err != nil {
			return err
		}
	}
	return nil
}
