package sim

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// numbering numbers attempts as a run's journal does.
type numbering struct {
	attempts int
	// busy is the time of the session up to the end of its latest attempt.
	busy float64
}

func (n *numbering) add(attempt *record.Attempt, waited float64) {
	n.attempts++
	attempt.Sequence, attempt.Waited = n.attempts, math.Round(max(waited, 0)*1000)/1000
	n.busy += attempt.Waited + *cmp.Or(attempt.Seconds, new(0.0))
}

// close ends the last of the sessions, unless it died.
func (n *numbering) close(sessions []record.Session) *record.Closing {
	if last := &sessions[len(sessions)-1]; last.Seconds != nil {
		last.Waited = milliseconds(max(*last.Seconds-n.busy, 0))
	}
	n.busy = 0
	return &record.Closing{Sessions: len(sessions), Attempts: n.attempts}
}

// Recount makes the attempts' numbers, the waits and the closing record agree with what a test has left in the members,
// as if the run had gone that way. They may be a server's or a cluster's.
func (m Members) Recount(t testing.TB) {
	t.Helper()
	if m[record.ClusterMember] != nil {
		var cluster record.Cluster
		must(t, json.Unmarshal(m[record.ClusterMember], &cluster))
		cluster.Closing = m.recount(t, cluster.Sessions)
		m.Put(t, record.ClusterMember, cluster)
		return
	}
	var whole record.Run
	must(t, json.Unmarshal(m[record.RunMember], &whole))
	whole.Closing = m.recount(t, whole.Sessions)
	m.Put(t, record.RunMember, whole)
}

func (m Members) recount(t testing.TB, sessions []record.Session) (closing *record.Closing) {
	names := slices.DeleteFunc(m.Names(), func(name string) bool { return !record.IsAttempt(name) })
	attempts := map[string]*record.Attempt{}
	for _, name := range names {
		attempts[name] = &record.Attempt{}
		must(t, json.Unmarshal(m[name], attempts[name]))
	}
	slices.SortStableFunc(names, func(a, b string) int { return attempts[a].Sequence - attempts[b].Sequence })
	var n numbering
	for i := range sessions {
		for _, name := range names {
			if attempt := attempts[name]; attempt.Session == i+1 {
				n.add(attempt, attempt.Waited)
				m.Put(t, name, attempt)
			}
		}
		closing = n.close(sessions[:i+1])
	}
	return closing
}
