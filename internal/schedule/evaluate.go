package schedule

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// evaluation is what a track's pairs show about its ends. A link can be bad in one direction
// only, so each end has one score as a client and another as a server.
type evaluation struct {
	*track
	live []int
	// findings are those of each pair that has met.
	findings [][]record.Finding
	checked  int
	scores   [][2]tally
	blamed   []bool
}

// tally counts an end's pairs in one role. against are the failures with a partner that passed with another.
type tally struct{ passes, failures, against int }

// An end that has failed mostFailures times gets no more partners.
const mostFailures = 4

func (t *track) evaluate(out exclusions) evaluation {
	e := evaluation{
		track: t, live: t.live(out), scores: make([][2]tally, len(t.ends)), blamed: make([]bool, len(t.ends)),
	}
	e.findings, e.checked = judge(t.suite, t.entry, t.outcomes, t.earlier...)
	for i := range t.ends {
		if t.repair.isPartner(t.name(i).Node) {
			e.scores[i] = [2]tally{{passes: 1}, {passes: 1}}
		}
	}
	for i, p := range t.pairs {
		for role, end := range p {
			if bad(record.Worst(e.findings[i])) {
				e.scores[end][role].failures++
			} else {
				e.scores[end][role].passes++
			}
		}
	}
	for i, p := range t.pairs {
		for role, end := range p {
			if bad(record.Worst(e.findings[i])) && e.scores[p[1-role]][1-role].passes > 0 {
				e.scores[end][role].against++
			}
		}
	}
	for end, score := range e.scores {
		for _, s := range score {
			// One failure is not enough, since the switches between the two may be at fault.
			// But with three ends, only one partner can ever be shown good.
			repeated := s.against > 1 || len(e.live) <= 3 && s.failures > 1
			e.blamed[end] = e.blamed[end] || s.against > s.passes && repeated
		}
	}
	return e
}

// rematches gives each end that is in doubt another partner, in the role that it failed in.
func (e evaluation) rematches() []pair {
	// If no pair passes, there is no good partner to test with.
	passed := func(f []record.Finding) bool { return !bad(record.Worst(f)) }
	if e.repair == nil && len(e.live) > mostFailures && !slices.ContainsFunc(e.findings, passed) {
		return nil
	}
	var pairs []pair
	busy := make([]bool, len(e.ends))
	for at, end := range e.live {
		for role, s := range e.scores[end] {
			if busy[end] || e.blamed[end] || s.failures <= s.passes || s.failures >= mostFailures {
				continue
			}
			if p, found := e.rematch(at, role, busy); found {
				pairs = append(pairs, p)
				busy[p[client]], busy[p[server]] = true, true
			}
		}
	}
	return pairs
}

// rematch takes the nearest partner that has passed in the other role. Only if there is none does it take one in doubt.
func (e evaluation) rematch(at, role int, busy []bool) (doubtful pair, found bool) {
	wait := false
	for step := 1; step < len(e.live); step++ {
		other := e.live[(at+step)%len(e.live)]
		var p pair
		p[role], p[1-role] = e.live[at], other
		switch good := e.scores[other][1-role].passes > 0; {
		case e.blamed[other] || e.met[p]:
		case busy[other]:
			wait = wait || good
		case good:
			return p, true
		case !found:
			doubtful, found = p, true
		}
	}
	return doubtful, found && !wait
}

func (e evaluation) blames() []Blame {
	failures := map[int][]record.Finding{}
	for i, p := range e.pairs {
		for _, end := range p {
			if e.blamed[end] && bad(record.Worst(e.findings[i])) {
				failures[end] = append(failures[end], reason(e.findings[i]))
			}
		}
	}
	var all []Blame
	for end, score := range e.scores {
		if e.blamed[end] {
			b, cause := e.name(end), reason(failures[end])
			b.Status, b.Origin = cause.Status, cause.Origin
			failed := len(failures[end])
			b.because("%s went wrong in %d of its %d pairs, with partners that pass with others: %s",
				e.title(), failed, failed+score[client].passes+score[server].passes, MessageOf(cause))
			all = append(all, b)
		}
	}
	return all
}

// undecided says why a pair that failed blames neither end.
func (e evaluation) undecided(p pair) string {
	if e.scores[p[client]][client].passes > 0 && e.scores[p[server]][server].passes > 0 {
		return "both ends pass with others, so look at the switches between them"
	}
	return "there was no good partner to tell which end is bad"
}
