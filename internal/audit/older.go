package audit

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/revision"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Older tells how evidence from an earlier release falls short of what this one would record and say.
type Older struct {
	// Revisions has that of the rules, and those of the suite's benchmarks that are older than today's.
	record.Revisions
	// Lacking lists the steps, commands and facts of today that are not on record.
	Lacking []string `json:"lacking,omitempty"`
	// Phrases has each line of Lacking in a form that can be translated.
	Phrases map[string]*record.Phrase `json:"-"`
	// Regraded is true if the bundle's own suite gives another verdict today than the one that it was sealed with.
	Regraded bool `json:"regraded,omitempty"`
	// NewFindings are the warnings and worse that today's rules find, and the sealed results do not have.
	NewFindings []record.Finding `json:"new_findings,omitempty"`
}

// OnOlderEvidence reports whether the verdict rests on less than this release would record, and the reader
// has not accepted that. A challenge accepts the revisions that it names.
func (a *Assessment) OnOlderEvidence() bool {
	return a.Older != nil && (!a.challenged || len(a.Older.Lacking) > 0)
}

func nameAlone(benchmark bench.Definition) string { return benchmark.Name }

// benchmarksOf gives today's revision of each benchmark that the entries use.
func benchmarksOf(entries []plan.Entry, name func(bench.Definition) string) map[string]int {
	today := map[string]int{}
	for _, entry := range entries {
		today[name(entry.Definition)] = entry.Definition.Revision
	}
	return today
}

// noteRevisions records which of the bundle's revisions are older than today's.
func (x *examination) noteRevisions(made record.Revisions, today map[string]int) {
	x.revisions = made
	older := record.Revisions{Rules: made.Rules, Benchmarks: map[string]int{}}
	for name, number := range today {
		if made.Of(name) < number {
			older.Benchmarks[name] = made.Of(name)
		}
	}
	if x.olderRules() || len(older.Benchmarks) > 0 {
		x.Older = &Older{Revisions: older}
	}
}

func (x *examination) olderRules() bool { return x.revisions.Rules < revision.Rules }

// olderEntry reports whether an entry of a server's suite ran at an older revision of its benchmark.
func (x *examination) olderEntry(suite *plan.Suite, name string) bool {
	entry := suite.Entry(name)
	return entry != nil && x.revisions.Of(entry.Definition.Name) < entry.Definition.Revision
}

// checkRevisions keeps evidence from passing a challenge that wants later revisions.
func (x *examination) checkRevisions(made record.Revisions, benchmarks map[string]int) {
	wanted := x.answered.Revisions
	if made.Rules < wanted.Rules {
		x.shortfall(Order, "older-revision",
			"it was recorded under revision %d of the rules, and the challenge wants %d: "+
				"run it again with the customer's release", made.Rules, wanted.Rules)
	}
	for _, name := range slices.Sorted(maps.Keys(benchmarks)) {
		if made.Of(name) < wanted.Of(name) {
			x.shortfall(Order, "older-revision", "it ran revision %d of %s, and the challenge wants %d: "+
				"run it again with the customer's release", made.Of(name), name, wanted.Of(name))
		}
	}
}

// The codes for a step that an older release did not record, or ran with another command.
const (
	notRecorded  = "not-recorded"
	olderCommand = "older-command"
)

// lacks lists something that an older release did not record. If the reader asked for it, the bundle cannot pass.
// It must only be called where x.Older is set.
func (x *examination) lacks(asked bool, code, format string, args ...any) {
	x.remarkOlder(asked, code, format, args...)
	x.Older.addLacking(record.Say(format, args...))
}

func (x *examination) remarkOlder(asked bool, code, format string, args ...any) {
	if asked {
		x.shortfall(Order, code, format, args...)
	} else {
		x.Check(Order).remark(OK, code, format, args...)
	}
}

func (o *Older) addLacking(phrase *record.Phrase) {
	if o.Phrases == nil {
		o.Phrases = map[string]*record.Phrase{}
	}
	what := text.Clip(phrase.String(), longestRemark)
	if len(o.Lacking) < mostRemarks && !slices.Contains(o.Lacking, what) {
		o.Lacking, o.Phrases[what] = append(o.Lacking, what), phrase
	}
}

// excuseLaterEntries takes out of the departures the entries that a built-in suite gained after the bundle was made,
// since the vendor did not leave them out. With list, those that fit the host are listed as not recorded.
func (x *examination) excuseLaterEntries(
	departures []string, suite *plan.Suite, host *record.Fingerprint, list bool,
) []string {
	for _, entry := range suite.Entries {
		line := departure{[]string{"benchmarks", "[" + entry.Name + "]"}, leftOut}.String()
		i := slices.Index(departures, line)
		if i < 0 || x.revisions.Rules >= revision.EntrySince(suite.Name, entry.Name) {
			continue
		}
		departures = slices.Delete(departures, i, i+1)
		if list && entry.Lacks(host) == "" {
			x.lacks(false, notRecorded, "step %s is not recorded", entry.Name)
		}
	}
	return departures
}

// asks reports whether the reader ordered an entry of a server's suite.
func (x *examination) asks(entry string) bool {
	return x.answered != nil || x.options.Suite != nil && x.options.Suite.Entry(entry) != nil
}

// takeOlder adds what is older in one node of a cluster.
func (x *examination) takeOlder(at evidence.Place, older *Older) {
	if older == nil {
		return
	}
	if x.Older == nil {
		x.Older = &Older{Revisions: record.Revisions{Rules: older.Rules, Benchmarks: map[string]int{}}}
	}
	whole := x.Older
	whole.Rules = min(whole.Rules, older.Rules)
	for name, number := range older.Benchmarks {
		whole.Benchmarks[name] = min(number, cmp.Or(whole.Benchmarks[name], number))
	}
	if at.Earlier {
		return
	}
	for _, what := range older.Lacking {
		whole.addLacking(older.Phrases[what])
	}
	for _, f := range older.NewFindings[:min(len(older.NewFindings), max(mostRemarks-len(whole.NewFindings), 0))] {
		f.Labels = f.Labels.With(record.Labels{bench.LabelNode: at.Node})
		whole.NewFindings = append(whole.NewFindings, f)
	}
}
