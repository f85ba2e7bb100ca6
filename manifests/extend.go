package manifests

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// maxChain is how many suites may extend each other in a row.
	maxChain = 8
	// maxExtended bounds the work, since lists of lists multiply.
	maxExtended = 64
)

// OpenSuite reads a built-in suite, or else a file, and merges it into the
// suites that it extends. Each value keeps the file and line that it came from.
func OpenSuite(name string, read func(path string) ([]byte, error)) (Node, error) {
	data, ok := builtInText(name)
	if !ok {
		var err error
		if data, err = read(name); err != nil {
			return Node{}, notFound(name, err)
		}
	}
	root, err := (&opener{read: read}).flatten(data, []string{name})
	if err != nil {
		return Node{}, fmt.Errorf("%s: %w", name, err)
	}
	return root.Node, nil
}

func notFound(name string, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	hint := ""
	if near := nearest(filepath.Base(name), BuiltInNames()); near != "" {
		hint = "; did you mean " + near + "?"
	}
	return fmt.Errorf("%s is neither a file nor a built-in suite (%s)%s",
		name, strings.Join(BuiltInNames(), ", "), hint)
}

// opener reads the suites of one OpenSuite.
type opener struct {
	read   func(path string) ([]byte, error)
	opened int
}

// flat is a suite merged into those that it extends. Its sources are the names of all of them, and its own.
type flat struct {
	Node
	sources []string
}

// flatten merges a suite into those that it extends. The chain names the suites that led here, and ends with this one.
func (o *opener) flatten(data []byte, chain []string) (flat, error) {
	self := chain[len(chain)-1]
	root, err := ParseYAML(data)
	if len(chain) > 1 {
		if err != nil {
			return flat{}, fmt.Errorf("in %s, %w", self, err)
		}
		root.setFile(self)
	}
	if err != nil {
		return flat{}, err
	}
	suite, err := decodeShape(withoutNone(root))
	switch {
	case err != nil:
		return flat{}, err
	case !root.has("extends"):
		return flat{root, []string{self}}, refuseDrop(root)
	case len(suite.Extends) == 0:
		return flat{}, root.At("extends").Errorf(namesNothing)
	}

	var parents flat
	for i, name := range suite.Extends {
		parent, err := o.parent(strings.TrimSpace(name), root.At("extends").Item(i), chain)
		if err != nil {
			return flat{}, err
		}
		parent.Node = parent.without("name", "description")
		parents = combine(parents, parent)
	}
	for i, item := range suite.Drop {
		if parents.Node, err = drop(parents.Node, item); err != nil {
			return flat{}, root.At("drop").Item(i).Errorf("%v", err)
		}
	}
	merged, err := inherit(parents.Node, root.without("extends", "drop"))
	if err == nil {
		err = refuseRivals(merged, nil, root.At("extends"))
	}
	return flat{merged, append(parents.sources, self)}, err
}

const namesNothing = "extends names nothing: give a built-in suite or a file"

// parent opens a suite that the last one of the chain names.
func (o *opener) parent(name string, at Node, chain []string) (flat, error) {
	if name == "" {
		return flat{}, at.Errorf(namesNothing)
	}
	data, isBuiltIn := builtInText(name)
	if isBuiltIn {
		name = strings.ToLower(name)
	} else {
		// A suite written on Windows is run on Linux.
		if name = filepath.FromSlash(strings.ReplaceAll(name, `\`, "/")); !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(chain[len(chain)-1]), name)
		}
		var err error
		if data, err = o.read(name); err != nil && strings.Contains(name, ",") {
			return flat{}, at.Errorf("%v; write several as a list, such as [hgx-h100, burn-in]", notFound(name, err))
		} else if err != nil {
			return flat{}, at.Errorf("%v", notFound(name, err))
		}
	}
	circle := !isBuiltIn && slices.ContainsFunc(chain, func(earlier string) bool {
		return filepath.Clean(earlier) == name
	})
	chain = append(slices.Clip(chain), name)
	switch o.opened++; {
	case circle:
		return flat{}, at.Errorf("the suites extend each other in a circle (%s): remove one extends",
			strings.Join(chain, " > "))
	case len(chain) > maxChain:
		return flat{}, at.Errorf("suites extend each other over the limit of %d in a row: merge some", maxChain)
	case o.opened > maxExtended:
		return flat{}, at.Errorf("suites are extended over the limit of %d times in all: merge some", maxExtended)
	}
	return o.flatten(data, chain)
}

// refuseDrop is for a suite that extends none.
func refuseDrop(root Node) error {
	if root.has("drop") {
		return root.At("drop").Errorf("there is nothing to drop: add extends, or remove the key")
	}
	return nil
}

func (n *Node) setFile(name string) {
	n.file = name
	for i := range n.keys {
		n.keys[i].setFile(name)
	}
	for i := range n.items {
		n.items[i].setFile(name)
	}
}

// drop takes out an entry, the expect or cluster block, or a part of one, written as "expect.rdma".
func drop(suite Node, item string) (Node, error) {
	var choices []string
	for _, entry := range suite.get("benchmarks").values() {
		choices = append(choices, entryName(entry))
	}
	if suite.has("expect") {
		choices = append(choices, "expect")
	}
	for _, key := range suite.get("expect").keys {
		choices = append(choices, "expect."+plainKey(key.text))
	}
	if suite.has("cluster") {
		choices = append(choices, "cluster")
	}
	for _, entry := range suite.get("cluster").values() {
		choices = append(choices, "cluster."+entryName(entry))
	}
	if err := Choose("inherited entry or key", &item, choices...); err != nil {
		return suite, err
	}
	if (item == "expect" || item == "cluster") && suite.has(item) {
		return suite.without(item), nil
	}
	if key, ok := strings.CutPrefix(item, "expect."); ok {
		return suite.with("expect", suite.get("expect").without(key)), nil
	}
	key := "benchmarks"
	if name, ok := strings.CutPrefix(item, "cluster."); ok {
		key, item = "cluster", name
	}
	entries := suite.get(key)
	kept := slices.DeleteFunc(entries.values(), func(entry Node) bool { return entryName(entry) == item })
	return suite.with(key, entries.holding(kept)), nil
}
