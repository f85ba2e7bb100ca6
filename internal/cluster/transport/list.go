package transport

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
)

// Flag is a flag of the commands that take nodes.
type Flag struct {
	Name, Usage string
	// Switch is true of a flag that takes no value.
	Switch bool
	// List is true of a flag whose value is a list with commas. If it is given again, the lists are joined.
	List bool
}

// Values holds, by name, the flags that were given. A switch is "true" or "false".
type Values map[string]string

func (v Values) has(flag Flag) bool {
	value, given := v[flag.Name]
	return given && (!flag.Switch || value == "true")
}

// Request asks for a transport.
type Request struct {
	// Given is the transport's own copy. It adds the defaults that could be others when the run is resumed.
	Given Values
	// DryRun is true if the command only shows what it would do.
	DryRun bool
	// Note tells the user how the nodes were chosen.
	Note func(string)
}

// Kind is a transport's line in the list.
type Kind struct {
	// Flag chooses this transport. Options are its further flags, which mean nothing without that one.
	Flag    Flag
	Options []Flag
	// Program has to be on the coordinator's PATH.
	Program string
	// Open finds the nodes that the flags name.
	Open func(ctx context.Context, r Request) (Transport, []Host, error)
}

func (k Kind) flags() []Flag { return append([]Flag{k.Flag}, k.Options...) }

// Nodes are those that the flags name, with the way to reach them.
type Nodes struct {
	Transport Transport
	Hosts     []Host
	// Args are the flags with which another run reaches the same nodes.
	Args []string
}

// List holds the transports.
type List []Kind

// Flags gives the flags of all transports.
func (l List) Flags() (flags []Flag) {
	for _, kind := range l {
		flags = append(flags, kind.flags()...)
	}
	return flags
}

// Choices names the flags that choose a transport, such as "--hosts or --slurm".
func (l List) Choices() string { return l.join(" or ") }

func (l List) join(word string) string {
	names := make([]string, len(l))
	for i, kind := range l {
		names[i] = "--" + kind.Flag.Name
	}
	return strings.Join(names, word)
}

// Open opens the transport that the flags choose. It returns nil if they choose none.
func (l List) Open(ctx context.Context, r Request) (*Nodes, error) {
	var chosen List
	given := r.Given
	for _, kind := range l {
		if given.has(kind.Flag) {
			chosen = append(chosen, kind)
		} else if i := slices.IndexFunc(kind.Options, given.has); i >= 0 {
			return nil, fmt.Errorf("--%s goes with --%s: add that, or leave it out",
				kind.Options[i].Name, kind.Flag.Name)
		}
	}
	switch len(chosen) {
	case 0:
		return nil, nil
	case 1:
		return chosen[0].open(ctx, r)
	}
	return nil, fmt.Errorf("%s are two ways to name the nodes: give one", chosen[:2].join(" and "))
}

func (k Kind) open(ctx context.Context, r Request) (*Nodes, error) {
	r.Given = maps.Clone(r.Given)
	given := r.Given
	way, hosts, err := k.Open(ctx, r)
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath(k.Program); err != nil {
		return nil, fmt.Errorf("there is no %s on this host's PATH to reach the nodes with: install it", k.Program)
	}
	nodes := &Nodes{Transport: way, Hosts: hosts}
	for _, flag := range k.flags() {
		if !given.has(flag) {
			continue
		}
		nodes.Args = append(nodes.Args, "--"+flag.Name)
		if !flag.Switch {
			nodes.Args = append(nodes.Args, given[flag.Name])
		}
	}
	return nodes, nil
}
