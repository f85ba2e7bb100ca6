package evidence

import (
	"slices"
	"sync"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// mostRemembered bounds the samples and attempts that are kept decoded. A longer run decodes the rest at each use.
const mostRemembered = 50_000

// decoded keeps what grading, the audit and the report all read. They share it, so none of them may change it.
type decoded struct {
	telemetry shelf[record.Bucket]
	attempts  shelf[record.Attempt]
	logs      shelf[*record.KernelLog]
	recounts  shelf[*record.Recount]
	counters  counterShelf
}

type shelf[T any] struct {
	mu    sync.Mutex
	held  map[string][]T
	count int
}

func (s *shelf[T]) get(key string, read func() ([]T, error)) ([]T, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if all, held := s.held[key]; held {
		return all, nil
	}
	all, err := read()
	s.count += len(all)
	if err != nil || s.count > mostRemembered {
		return all, err
	}
	if s.held == nil {
		s.held = map[string][]T{}
	}
	s.held[key] = slices.Clip(all)
	return s.held[key], nil
}

// Memo caches results by key. It keeps only the first few, since a bundle controls how many keys there are.
// The zero value is ready to use, from several goroutines at once.
type Memo[K comparable, V any] struct {
	mu      sync.Mutex
	answers map[K]func() (V, error)
}

// Get calls work unless it has an answer for key.
func (m *Memo[K, V]) Get(key K, work func() (V, error)) (V, error) {
	const most = 64
	m.mu.Lock()
	answer, known := m.answers[key]
	if !known {
		answer = sync.OnceValues(work)
		if m.answers == nil {
			m.answers = map[K]func() (V, error){}
		}
		if len(m.answers) < most {
			m.answers[key] = answer
		}
	}
	m.mu.Unlock()
	return answer()
}
