package manifests

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// inherit lays a suite over its parent. Both have a suite's shape.
func inherit(parent, child Node) (Node, error) {
	merged := overlay(parent, child, 1)
	if child.has("expect") {
		merged = merged.with("expect", overlay(parent.get("expect"), child.get("expect"), 2))
	}
	if child.has("hardware") {
		old, own := parent.get("hardware"), child.get("hardware")
		table := overlay(old, own, 1)
		for _, key := range own.keys {
			kind := plainKey(key.text)
			table = table.with(kind, replaceAlike(old.get(kind), own.get(kind), rowKey))
		}
		merged = merged.with("hardware", table)
	}
	merged, err := inheritEntries(merged, parent, child, "benchmarks")
	if err != nil {
		return merged, err
	}
	return inheritEntries(merged, parent, child, "cluster")
}

// inheritEntries lays the child's entries under a key over the parent's.
func inheritEntries(merged, parent, child Node, key string) (Node, error) {
	if !child.has(key) {
		return merged, nil
	}
	entries := parent.get(key).values()
	inherited, changed := len(entries), map[int]bool{}
	for _, entry := range child.get(key).values() {
		i := slices.IndexFunc(entries[:inherited], func(old Node) bool { return entryName(old) == entryName(entry) })
		other := i >= 0 && entry.has("use") && entry.word("use") != entries[i].word("use")
		switch {
		case i < 0 && !entry.has("use"):
			names := make([]string, inherited)
			for j := range names {
				names[j] = entryName(entries[j])
			}
			return merged, entry.Errorf("a new entry needs use; otherwise, %v",
				Unknown("inherited entry", entryName(entry), names))
		case i < 0 || changed[i]:
			// A second entry of the same name is kept here, and refused when the suite is checked.
			entries = append(entries, entry)
		case other && entries[i].builtIn():
			// The built-in entry may be newer than this suite. It gives up its name, and still runs.
			entries[i] = renamed(entries[i], slices.Concat(entries, child.get(key).values()))
			entries = append(entries, entry)
		case other:
			return merged, entry.At("use").Errorf("the inherited entry %s uses %s: "+
				"give this one another name, or list that one under drop",
				entryName(entry), entries[i].word("use"))
		default:
			entries[i], changed[i] = inheritEntry(entries[i], entry), true
		}
	}
	return merged.with(key, child.get(key).holding(entries)), nil
}

// builtIn reports whether an inherited value was written in a built-in suite.
func (n Node) builtIn() bool {
	_, is := builtInText(n.file)
	return is
}

// renamed puts the first number after an entry's name that makes it differ from all the others.
func renamed(entry Node, others []Node) Node {
	for n := 2; ; n++ {
		name := fmt.Sprint(entryName(entry), "-", n)
		if !slices.ContainsFunc(others, func(other Node) bool { return entryName(other) == name }) {
			key, value := entry.get("use"), entry.get("use")
			key.text, value.text = "name", name
			entry = entry.without("name")
			entry.add(key, value)
			return entry
		}
	}
}

func inheritEntry(parent, child Node) Node {
	if child.get("with").kind == null {
		child = child.without("with")
	}
	merged := overlay(parent, child, 1)
	if child.has("with") {
		merged = merged.with("with", overlay(parent.get("with"), child.get("with"), 1))
	}
	if own := child.get("limits"); len(own.values()) > 0 {
		merged = merged.with("limits", mergeLimits(parent.get("limits"), own))
	}
	if own := child.get("floors"); len(own.values()) > 0 {
		merged = merged.with("floors", replaceAlike(parent.get("floors"), own, limitKey))
	}
	return merged
}

// overlay merges mappings key by key, down to a depth. Anything else is replaced.
func overlay(parent, child Node, depth int) Node {
	if depth == 0 || parent.kind != mapping || child.kind != mapping {
		return child
	}
	merged := child.without()
	for i, key := range parent.keys {
		if j := child.index(plainKey(key.text)); j >= 0 {
			merged.items[j] = overlay(parent.items[i], child.items[j], depth-1)
		} else {
			merged.add(key, parent.items[i])
		}
	}
	return merged
}

// replaceAlike joins two lists. An item of the child replaces the parent's items with the same key.
func replaceAlike(parent, child Node, key func(Node) string) Node {
	own := map[string]bool{}
	for _, item := range child.values() {
		own[key(item)] = true
	}
	kept := slices.DeleteFunc(parent.values(), func(item Node) bool { return own[key(item)] })
	return child.holding(append(kept, child.values()...))
}

func entryName(entry Node) string { return cmp.Or(entry.word("name"), entry.word("use")) }

func rowKey(row Node) string {
	bin := cmp.Or(row.word("chip"), row.word("cores")+" "+row.word("mhz"))
	return strings.TrimSpace(cmp.Or(row.word("id"), row.word("name"), row.word("generation")) + " " + bin)
}

func limitKey(limit Node) string {
	where := limit.get("where")
	labels := make([]string, len(where.keys))
	for i, key := range where.keys {
		value := strings.TrimSpace(where.items[i].text)
		if size := new(Size); size.UnmarshalText([]byte(value)) == nil {
			value = size.String()
		}
		labels[i] = plainKey(key.text) + "=" + strings.ToLower(value)
	}
	slices.Sort(labels)
	return limit.word("metric") + " " + strings.Join(labels, " ")
}

func plainKey(written string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimSpace(written), "-", "_"))
}

func (n Node) index(key string) int {
	return slices.IndexFunc(n.keys, func(k Node) bool { return sameKey(k.text, key) })
}

func (n Node) has(key string) bool { return n.index(key) >= 0 }

// get is At, but gives null for a key that is missing.
func (n Node) get(key string) Node {
	if !n.has(key) {
		return Node{}
	}
	return n.At(key)
}

func (n Node) word(key string) string { return strings.ToLower(strings.TrimSpace(n.get(key).text)) }

// values copies a list's items. A lone value is a list of one.
func (n Node) values() []Node {
	switch n.kind {
	case null:
		return nil
	case list:
		return slices.Clone(n.items)
	default:
		return []Node{n}
	}
}

// holding makes a list of the items, with the node's line and column.
func (n Node) holding(items []Node) Node {
	n.kind, n.keys, n.items = list, nil, items
	return n
}

// with copies a mapping, with another value under a key that it has.
func (n Node) with(key string, value Node) Node {
	n.items = slices.Clone(n.items)
	n.items[n.index(key)] = value
	return n
}

// without copies a mapping, and leaves some keys out.
func (n Node) without(keys ...string) Node {
	rest := n
	rest.keys, rest.items = nil, nil
	for i, key := range n.keys {
		if !slices.Contains(keys, plainKey(key.text)) {
			rest.add(key, n.items[i])
		}
	}
	return rest
}
