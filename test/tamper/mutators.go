package tamper

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// Damage is a damaged bundle, and what its refusal has to name.
type Damage struct {
	Bundle []byte
	Cause  string
	// Member is empty if the damage is not to one member.
	Member string
}

// NamedIn reports whether a message names the cause and the member.
func (d Damage) NamedIn(message string) bool {
	return strings.Contains(message, d.Cause) && (d.Member == "" || strings.Contains(message, strconv.Quote(d.Member)))
}

// Mutator is one way to damage a bundle without a key.
type Mutator struct {
	Name   string
	mutate func(T, Archive, *rand.Rand) Damage
}

// Mutators lists them all.
func Mutators() []Mutator {
	return []Mutator{
		{"change", change}, {"remove", remove}, {"add", add}, {"reorder", reorder},
		{"duplicate", duplicate}, {"truncate-member", truncateMember}, {"truncate-file", truncateFile},
	}
}

// Apply damages a copy of a good bundle, at a place that the seed picks.
func (m Mutator) Apply(t T, bundle []byte, seed uint64) Damage {
	t.Helper()
	return m.mutate(t, Unpack(t, bundle), rand.New(rand.NewPCG(seed, 0)))
}

func nonEmpty(a Archive, r *rand.Rand) *Member {
	for {
		if m := &a.Members[r.IntN(len(a.Members))]; len(m.Data) > 0 {
			return m
		}
	}
}

func change(t T, a Archive, r *rand.Rand) Damage {
	m := nonEmpty(a, r)
	m.Data[r.IntN(len(m.Data))] ^= 1 << r.IntN(8)
	return Damage{a.Pack(t), "changed", m.Name}
}

func remove(t T, a Archive, r *rand.Rand) Damage {
	i := r.IntN(len(a.Members))
	name := a.Members[i].Name
	a.Members = slices.Delete(a.Members, i, i+1)
	return Damage{a.Pack(t), "missing", name}
}

func add(t T, a Archive, r *rand.Rand) Damage {
	extra := Member{fmt.Sprintf("extra/%x.log", r.Uint64()), make([]byte, r.IntN(1500))}
	a.Members = slices.Insert(a.Members, r.IntN(len(a.Members)+1), extra)
	return Damage{a.Pack(t), "added", extra.Name}
}

func reorder(t T, a Archive, r *rand.Rand) Damage {
	i := r.IntN(len(a.Members) - 1)
	j := i + 1 + r.IntN(len(a.Members)-i-1)
	a.Members[i], a.Members[j] = a.Members[j], a.Members[i]
	return Damage{a.Pack(t), "out of order", a.Members[j].Name}
}

// duplicate adds a later copy, which is the one that tar would keep.
func duplicate(t T, a Archive, r *rand.Rand) Damage {
	i := r.IntN(len(a.Members))
	twin := a.Members[i]
	if r.IntN(2) == 0 {
		twin.Data = []byte("PASS\n")
	}
	a.Members = slices.Insert(a.Members, i+1+r.IntN(len(a.Members)-i), twin)
	return Damage{a.Pack(t), "duplicate", twin.Name}
}

func truncateMember(t T, a Archive, r *rand.Rand) Damage {
	m := nonEmpty(a, r)
	m.Data = m.Data[:r.IntN(len(m.Data))]
	return Damage{a.Pack(t), "truncated", m.Name}
}

func truncateFile(t T, a Archive, r *rand.Rand) Damage {
	whole := a.Pack(t)
	return Damage{whole[:r.IntN(len(whole))], "truncated", ""}
}
