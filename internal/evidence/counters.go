package evidence

import (
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// mostReadings bounds the memory that a run's readings take. A run of 72 hours has under 20,000.
const mostReadings = 500_000

// counterShelf keeps the readings of all sessions, by their opening fingerprint, since grading needs them together.
type counterShelf struct {
	once     sync.Once
	readings map[int]record.Readings
	errs     map[int]error
}

// Counters returns the readings of the GPUs' counters in a session, or nil if it has no such member.
// With an error, it still gives those before the damage. The caller must not change them.
func (e *Node) Counters(session record.Session) (record.Readings, error) {
	s := &e.decoded.counters
	s.once.Do(func() {
		s.readings, s.errs = map[int]record.Readings{}, map[int]error{}
		room := mostReadings
		for n := 1; n <= len(e.Hosts); n++ {
			name := record.CountersMember(n)
			data, err := e.Members.Read(name)
			if err == nil {
				s.readings[n], err = record.ReadCounters(data, room)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				s.errs[n] = fmt.Errorf("%s: %w", name, err)
			}
			for _, own := range s.readings[n] {
				room -= len(own)
			}
		}
	})
	return s.readings[session.Before], s.errs[session.Before]
}
