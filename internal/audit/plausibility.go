package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit/plausible"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// checkPlausible examines all that ran. It always uses the reader's hardware ratings, even under the vendor's limits.
func (x *examination) checkPlausible(ran *evidence.Node, found record.Results, deciding *plan.Suite) {
	table := *x.options.Hardware
	if x.Limits != OfVendor {
		table = table.With(deciding.Hardware)
	}
	report, marks := plausible.Check(ran, found, table)
	x.marks = []plausible.Marks{marks}
	report.Notes = slices.DeleteFunc(report.Notes, func(note plausible.Note) bool {
		// Throttling may hide where samples are missing.
		short := x.answered != nil && note.Code == plausible.Unwatched
		if short {
			x.shortfall(Plausibility, note.Code, "%s", note.Said())
		}
		return short
	})
	for _, entry := range report.Unbound {
		x.lacks(false, notRecorded, "the output of %s has no seed or check values", entry)
	}
	check := x.Check(Plausibility)
	check.take(report)
	check.finish("no rate, time, load or device on record is impossible, and no log is a copy")
}

func (c *Check) take(report plausible.Report) {
	for _, b := range report.Breaches {
		c.breach(b.Code, "%s", b.Said())
	}
	for _, b := range report.Notes {
		c.remark(OK, b.Code, "%s", b)
	}
}

// Across compares audited bundles with each other, and adds to each what it shares with another server.
// It names a bundle by its Path, or else its ID. The bundles may have been closed.
func Across(results []*Assessment) {
	if len(results) < 2 {
		return
	}
	var marks []plausible.Marks
	owners := map[string]*Assessment{}
	for _, r := range results {
		for _, m := range r.marks {
			m.Name = strings.TrimSpace(cmp.Or(r.Path, r.ID) + " " + m.Name)
			marks, owners[m.Name] = append(marks, m), r
		}
	}
	report := plausible.Across(marks)
	addToBoth(owners, Breached, report.Breaches)
	addToBoth(owners, OK, report.Notes)
	for _, r := range results {
		r.conclude()
	}
}

// addToBoth adds each finding to both its bundles.
// It skips two nodes of one cluster, which that cluster's audit covers.
func addToBoth(owners map[string]*Assessment, status Status, found []plausible.Breach) {
	for _, b := range found {
		if first, second := owners[b.Bundles[0]], owners[b.Bundles[1]]; first != second || first.Kind == "" {
			first.Check(Plausibility).remark(status, b.Code, "%s", b)
			second.Check(Plausibility).remark(status, b.Code, "%s", b)
		}
	}
}
