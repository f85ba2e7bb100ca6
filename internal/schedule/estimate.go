package schedule

import (
	"math"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Least is how many rounds and processes the steps come to if nothing fails.
func (m *Machine) Least() (rounds, processes int) {
	for _, s := range m.stages {
		r, p := s.least()
		rounds, processes = rounds+r, processes+p
	}
	return rounds, processes
}

// Seconds is how long the steps are expected to take if nothing fails.
func (m *Machine) Seconds() (total float64) {
	for _, s := range m.stages {
		if rounds, _ := s.least(); rounds > 0 {
			total += float64(rounds) * s.seconds(m.seed)
		}
	}
	return total
}

func (t *track) seconds(seed uint64) float64 {
	return expected(t.benchmark.PlanPair(t.ends[0], t.ends[1], t.test, 0, seed))
}

func (s *search) seconds(seed uint64) float64 {
	return expected(s.benchmark.PlanGroup(s.nodes, s.suite.Hardware, seed))
}

func expected(planned bench.Plan) float64 {
	if len(planned.Steps) == 0 {
		return 0
	}
	return planned.Steps[0].ExpectSeconds
}

// Obstacles are the warnings and worse that the suite and the fingerprints show before any step has run.
func (m *Machine) Obstacles() []record.Finding {
	found := slices.Clone(m.opening)
	for _, stage := range m.stages {
		if b, ok := stage.(*burnIn); ok {
			stage = b.search(0)
		}
		if s, ok := stage.(*search); ok && len(s.nodes) > 1 {
			if planned := s.benchmark.PlanGroup(s.nodes, s.suite.Hardware, m.seed); len(planned.Steps) == 0 {
				found = append(found, unplanned(s.entry, planned, nil).findings...)
			}
		}
	}
	return slices.DeleteFunc(found, func(f record.Finding) bool { return f.Status.Rank() < record.Warn.Rank() })
}

func (t *track) least() (rounds, processes int) {
	switch n := len(t.ends); {
	case n < 2:
		return 0, 0
	case t.led:
		return 0, 2 * n
	case n > 2 && t.benchmark.AllPairs():
		return turns(n), n * (n - 1)
	case t.repair != nil && len(t.repair.Partners) > len(t.repair.Retested):
		return 2, 4 * len(t.repair.Retested)
	default:
		return 2 + n%2, 2 * n
	}
}

func (s *search) least() (rounds, processes int) {
	if s.survey {
		return 1, 1
	}
	if len(s.nodes) < 2 {
		return 0, 0
	}
	return 1, len(s.nodes)
}

// least counts the opening step too. One that is repeated as it is may be quicker than expected.
func (b *burnIn) least() (rounds, processes int) {
	if len(b.nodes) < 2 {
		return 0, 0
	}
	each := b.entry.Slice.Seconds()
	if each == 0 {
		each = max(b.search(0).seconds(0), 1)
	}
	rounds = 1 + int(math.Ceil(b.entry.Duration.Seconds()/each))
	return rounds, rounds * len(b.nodes)
}

// seconds is the mean of the rounds. Each slice takes about a usual step to start.
func (b *burnIn) seconds(seed uint64) float64 {
	usual := b.search(0).seconds(seed)
	if b.entry.Slice == 0 {
		return usual
	}
	rounds, _ := b.least()
	return usual + b.entry.Duration.Seconds()/float64(rounds)
}

// BurnInProcesses is how many of Least's processes are of burn-ins.
func (m *Machine) BurnInProcesses() (total int) {
	for _, s := range m.stages {
		if b, ok := s.(*burnIn); ok {
			_, processes := b.least()
			total += processes
		}
	}
	return total
}
