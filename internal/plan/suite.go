// Package plan validates suites and turns them into steps. It is pure: an
// audit plans the same steps again from a bundle.
package plan

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/all"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Suite is a valid suite with every default filled in.
type Suite struct {
	Name, Description string
	Entries           []Entry
	// Cluster holds the entries that run across nodes. Each is a bench.Pairwise or a bench.Collective.
	Cluster []Entry
	// Hardware holds the only rows of the hardware table that planning and grading use.
	Hardware manifests.Hardware

	resolved manifests.Suite
	// text is resolved as YAML, which is slow to write.
	text []byte
}

// Entry is one use of a benchmark.
type Entry struct {
	Name string
	// Definition is that of the benchmark which the entry uses.
	Definition bench.Definition
	Benchmark  bench.Benchmark
	Limits     []Limit
	// Floors are the suite's changes to floors. Source holds the reason, and one with no bound is a waiver.
	Floors []Limit
	// TableLimits says that Limits include those of the suite's hardware rows.
	TableLimits bool
	// Duration is zero unless the entry is a burn-in. Slice is zero unless its benchmark is a bench.Stretcher too.
	Duration, Slice time.Duration

	when    []string
	timeout manifests.Duration
}

// An entry's name starts its steps' IDs, and so is part of member names.
var entryName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,22}$`)

const maxTimeout = manifests.Duration(7 * 24 * time.Hour)

// Load reads and validates a suite. Its errors give line and column.
func Load(data []byte) (*Suite, error) {
	root, err := manifests.ParseYAML(data)
	if err != nil {
		return nil, err
	}
	suite, err := load(manifests.DecodeSuite(root))
	if err != nil {
		return nil, err
	}
	resolved := suite.Resolved()
	// A bundle's suite is already resolved, and need not be read twice.
	if bytes.Equal(resolved, data) {
		return suite, nil
	}
	return readBack(resolved)
}

// LoadNode is Load for what manifests.OpenSuite returns.
func LoadNode(root manifests.Node) (*Suite, error) {
	suite, err := load(manifests.DecodeSuite(root))
	if err != nil {
		return nil, err
	}
	return readBack(suite.Resolved())
}

// readBack loads a suite's resolved text. Grading reads that text, so it has to say the same as the suite.
func readBack(resolved []byte) (*Suite, error) {
	again, err := load(manifests.ParseSuite(resolved))
	if err != nil {
		return nil, fmt.Errorf("with its defaults written out, the suite is not valid: %w", err)
	}
	if !bytes.Equal(resolved, again.Resolved()) {
		return nil, errors.New("with its defaults written out, the suite does not read back the same")
	}
	return again, nil
}

func load(parsed manifests.Suite, root manifests.Node, err error) (*Suite, error) {
	if err != nil {
		return nil, err
	}
	suite := &Suite{Name: parsed.Name, Description: parsed.Description, Hardware: parsed.Hardware, resolved: parsed}
	for i := range parsed.Benchmarks {
		at := root.At("benchmarks").Item(i)
		entry, err := resolve(&parsed.Benchmarks[i], at, "benchmark", all.Benchmarks())
		if err != nil {
			return nil, err
		}
		if aware, ok := entry.Benchmark.(bench.OrderAware); ok && parsed.Expect != nil {
			aware.SetOrder(parsed.Expect)
		}
		if suite.Entry(entry.Name) != nil {
			return nil, at.Errorf("two entries are named %s: give this one its own, such as name: %s-2",
				entry.Name, entry.Name)
		}
		suite.Entries = append(suite.Entries, entry)
	}
	if err := suite.resolveLimits(root); err != nil {
		return nil, err
	}
	if err := suite.resolveCluster(root); err != nil {
		return nil, err
	}
	suite.text = suite.resolved.YAML()
	return suite, nil
}

// resolve validates an entry, and rewrites it with its defaults and usual spellings.
func resolve(written *manifests.Entry, at manifests.Node, kind string, definitions []bench.Definition) (Entry, error) {
	names := make([]string, len(definitions))
	for i, definition := range definitions {
		names[i] = definition.Name
	}
	if err := manifests.Choose(kind, &written.Use, names...); err != nil {
		return Entry{}, at.At("use").Errorf("%v", err)
	}
	written.Name = strings.ToLower(strings.TrimSpace(written.Name))
	if written.Name == "" {
		written.Name = written.Use
	}
	if !entryName.MatchString(written.Name) {
		return Entry{}, at.At("name").Errorf("%q cannot name an entry: use up to 23 letters, digits, - and _",
			written.Name)
	}
	for i := range written.When {
		if err := manifests.Choose("kind of hardware", &written.When[i], hardwareKinds()...); err != nil {
			return Entry{}, at.At("when").Item(i).Errorf("%v", err)
		}
	}
	if written.Timeout > maxTimeout {
		return Entry{}, at.At("timeout").Errorf("the timeout is over the limit of %s", maxTimeout)
	}

	definition := definitions[slices.Index(names, written.Use)]
	benchmark := definition.New()
	if with, ok := written.With.(manifests.Node); ok {
		if err := with.Decode(benchmark); err != nil {
			return Entry{}, err
		}
	}
	if err := benchmark.Check(); err != nil {
		place := at.At("with")
		if param, ok := errors.AsType[*bench.ParamError](err); ok {
			place = place.At(param.Key)
		}
		return Entry{}, place.Errorf("%v", err)
	}
	written.With = benchmark

	entry := Entry{
		Name: written.Name, Definition: definition, Benchmark: benchmark, when: written.When, timeout: written.Timeout,
	}
	if err := entry.resolveBurnIn(written, at, kind); err != nil {
		return Entry{}, err
	}
	metrics := benchmark.Metrics()
	if kind == clusterKind {
		metrics = clusterMetrics(benchmark)
	}
	for i := range written.Limits {
		limit, err := resolveLimit(&written.Limits[i], metrics, at.At("limits").Item(i))
		if err != nil {
			return Entry{}, err
		}
		entry.Limits = append(entry.Limits, limit)
	}
	for i := range written.Floors {
		floor, err := resolveFloor(&written.Floors[i], metrics, at.At("floors").Item(i))
		if err != nil {
			return Entry{}, err
		}
		entry.Floors = append(entry.Floors, floor)
	}
	return entry, nil
}

// Entry returns the entry with the given name, or nil.
func (s *Suite) Entry(name string) *Entry {
	for i := range s.Entries {
		if s.Entries[i].Name == name {
			return &s.Entries[i]
		}
	}
	return nil
}

// Benchmark returns the parameters of the entry with the given name, or nil.
func (s *Suite) Benchmark(name string) bench.Benchmark {
	if entry := s.Entry(name); entry != nil {
		return entry.Benchmark
	}
	return nil
}

// Choose checks that each name is that of an entry, and tidies its spelling.
func (s *Suite) Choose(names []string) error { return s.choose(names, nil) }

// acrossName names the cluster section, and with a dot and an entry's name after it, that entry.
const acrossName = "cluster"

// ChooseAcross is Choose for a cluster, whose names may be those of the cluster section too.
func (s *Suite) ChooseAcross(names []string) error {
	var known []string
	for _, entry := range s.Cluster {
		known = append(known, acrossName+"."+entry.Name)
	}
	if len(known) > 0 {
		known = append(known, acrossName)
	}
	return s.choose(names, known)
}

// OfNodes leaves out of a cluster's choice the names that mean only tests between nodes.
func (s *Suite) OfNodes(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return s.Entry(name) == nil && (name == acrossName || strings.HasPrefix(name, acrossName+"."))
	})
}

// ChosenAcross reports whether an entry of the cluster section is to run. With no names, all are.
func (e Entry) ChosenAcross(names []string) bool {
	return len(names) == 0 || slices.Contains(names, acrossName) || slices.Contains(names, acrossName+"."+e.Name)
}

func (s *Suite) choose(names, further []string) error {
	var known []string
	for _, entry := range s.Entries {
		known = append(known, entry.Name)
	}
	known = append(known, further...)
	for i := range names {
		if err := manifests.Choose("suite entry", &names[i], known...); err != nil {
			return err
		}
	}
	return nil
}

// For returns the suite as a run on this host records it: with the rows that
// match the host, from the suite itself or else from the table, and no others.
// It has no cluster section.
func (s *Suite) For(host *record.Fingerprint, table manifests.Hardware) (*Suite, error) {
	fitted := s.resolved
	fitted.Cluster = nil
	fitted.Hardware = table.With(s.Hardware).For(host)
	suite, err := Load(fitted.YAML())
	if err != nil {
		return nil, fmt.Errorf("with this host's hardware rows written out, the suite is not valid: %w", err)
	}
	return suite, nil
}

// Resolved writes the suite with every default, as a bundle holds it.
func (s *Suite) Resolved() []byte { return bytes.Clone(s.text) }
