package cluster

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/internal/text"
)

const (
	// fewNodes is the size up to which a cluster shows every step of every node.
	fewNodes = 4
	// manyLines is how many lines about single nodes a stage prints of each kind. The rest are in the counts, and in the report.
	manyLines = 20
)

// routine matches what every node says, or what the survey tells of them all. Under one node's name it would single that node out.
var routine = regexp.MustCompile(`^(Taking the |Resuming run |Using plain processes|GPU passthrough: )`)

// tally turns the news of any number of nodes into a few lines.
type tally struct {
	progress run.Progress
	nodes    int

	mu      sync.Mutex
	printed map[string]int
	// noted holds the notes that have been printed, each for the first node that made it.
	noted map[string]bool
	// at has the step that each node is in, and ended how many nodes have come to each end.
	at    map[string]int
	steps int
	ended map[string]int
}

func newTally(progress run.Progress, nodes int) *tally {
	t := &tally{progress: progress, nodes: nodes, noted: map[string]bool{}}
	t.begin()
	return t
}

// begin starts a stage.
func (t *tally) begin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.printed, t.at, t.ended = map[string]int{}, map[string]int{}, map[string]int{}
}

func (t *tally) say(kind, name, message string) {
	switch t.printed[kind]++; {
	case t.printed[kind] <= manyLines:
		t.progress.Note(name + ": " + text.Clip(message, 1000))
	case t.printed[kind] == manyLines+1:
		t.progress.Note("Further " + kind + " are left out here")
	}
}

func (t *tally) hear(name string, told news) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch note := text.Clip(told.Note, 1000); {
	case strings.HasPrefix(note, "WRONG"):
		t.say("wrong results", name, note)
	case routine.MatchString(note):
	case note != "":
		if !t.noted[note] && t.printed["notes"] <= manyLines {
			t.noted[note] = true
			t.say("notes", name, note)
		}
	case told.Ended == "":
		t.at[name], t.steps = told.N, max(t.steps, told.Total)
		if t.nodes <= fewNodes {
			t.progress.Note(fmt.Sprintf("%s: [%d/%d] %s: started", name, told.N, told.Total, text.Clip(told.Title, 200)))
		}
		t.show()
	case told.Ended.Verdict() != record.VerdictPass:
		t.say("steps that did not pass", name, told.Title+": "+string(told.Ended.Verdict()))
	}
}

func (t *tally) lose(name, why string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.say("lost nodes", name, why)
	t.end(name, "lost")
}

func (t *tally) finish(name string, verdict record.Verdict) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.nodes <= fewNodes {
		t.progress.Note(name + ": its suite is " + string(verdict))
	}
	t.end(name, string(verdict))
}

func (t *tally) end(name, how string) {
	delete(t.at, name)
	t.ended[how]++
	t.show()
}

func (t *tally) show() {
	var parts []string
	for _, how := range []string{string(record.VerdictFail), string(record.VerdictIncomplete), "lost", string(record.VerdictPass)} {
		if n := t.ended[how]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, how))
		}
	}
	if len(t.at) > 0 {
		parts = append(parts, fmt.Sprintf("%d running, the last at step %d/%d", len(t.at), slices.Min(slices.Collect(maps.Values(t.at))), t.steps))
	}
	t.progress.StepStatus(strings.Join(parts, ", "))
}

// Some lists names, and counts those past the first few.
func Some(names []string) string {
	const most = 5
	if len(names) <= most+1 {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
