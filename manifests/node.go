package manifests

import (
	"fmt"
	"strings"
)

// Error is a fault at one place in a YAML file.
type Error struct {
	Line, Column int
	Message      string
	// File is set where the place is in a suite that the one being read extends.
	File string
}

func (e *Error) Error() string {
	if e.File != "" {
		return fmt.Sprintf("in %s, line %d, column %d: %s", e.File, e.Line, e.Column, e.Message)
	}
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
}

type kind int

const (
	null kind = iota
	scalar
	list
	mapping
)

// Node is a YAML value that remembers its place, with aliases written out.
// Scalars stay text until Decode knows their type, so "1.10" and "no" survive.
type Node struct {
	kind         kind
	line, column int
	file         string
	text         string
	// items holds a list's values, or a mapping's in the order of keys.
	items []Node
	keys  []Node
	// rival is another value that a suite of the same extends list gives, until the extending suite decides.
	rival *Node
}

// Errorf returns an error at the node's place.
func (n Node) Errorf(format string, args ...any) error {
	return &Error{Line: n.line, Column: n.column, Message: fmt.Sprintf(format, args...), File: n.file}
}

// At returns the value under a key or, if there is none, the node itself.
func (n Node) At(key string) Node {
	for i, k := range n.keys {
		if sameKey(k.text, key) {
			return n.items[i]
		}
	}
	return n
}

// Item returns the ith value of a list or, if there is none, the node itself.
func (n Node) Item(i int) Node {
	if n.kind == list && i < len(n.items) {
		return n.items[i]
	}
	return n
}

func sameKey(written, key string) bool {
	return strings.EqualFold(strings.ReplaceAll(strings.TrimSpace(written), "-", "_"), key)
}

func (n *Node) add(key, value Node) {
	n.keys = append(n.keys, key)
	n.items = append(n.items, value)
}
