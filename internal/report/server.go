package report

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

func (l locale) serverFacts(r *Report) grid {
	facts := l.heading(r)
	if serial := r.Host.System.Serial; serial != "" {
		facts = slices.Insert(facts, 1, []string{l.say("Serial"), serial})
	}
	facts.Add(l.say("Bundle ID"), r.Bundle.ID)
	return pairs(facts)
}

func (l locale) serverSections(r *Report) []section {
	groups := r.groups()
	sections := []section{
		l.partSection(r), l.orderSection(r), l.limitSection(r, groups),
		l.barSection(r, groups), l.heatSection(r, groups), l.sweepSection(groups), l.sensorSection(r),
	}
	if r.Ornn != nil {
		sections = append(sections, l.ornnSection(r.Ornn))
	}
	sections = append(sections, l.sourceSections(r, true)...)
	return append(sections, l.inventorySection(r.Host), l.imageSection(r))
}

func (l locale) partsInTheWay(r *Report) (reasons []string) {
	names := map[record.Cause][]string{}
	for _, part := range r.Parts {
		if part.Status.Rank() > record.Warn.Rank() {
			names[part.Cause] = append(names[part.Cause], l.tell(part.Name, part.NamePhrase))
		}
	}
	// Each of the first few has a line to itself.
	for parts := names[record.CauseHardware]; len(parts) > 0; parts = parts[1:] {
		if len(reasons) == 3 {
			reasons = append(reasons, l.say("Repair or replace: %s", l.few(parts, 1)))
			break
		}
		reasons = append(reasons, l.say("Repair or replace: %s", parts[0]))
	}
	if parts := names[record.CauseOrder]; parts != nil {
		reasons = append(reasons, l.say("Not as ordered: %s", l.few(parts, 4)))
	}
	if parts := names[record.CauseConfiguration]; parts != nil {
		reasons = append(reasons, l.say("Fix the configuration: %s", l.few(parts, 4)))
	}
	if i := slices.IndexFunc(r.Findings, func(f record.Finding) bool { return f.Code == inCluster }); i >= 0 {
		reasons = append(reasons, l.tell(r.Findings[i].Message, r.Findings[i].Phrase))
	}
	return reasons
}

func (l locale) partSection(r *Report) section {
	s := section{ID: "parts", Title: l.say("Parts to act on")}
	parts := grid{Class: "parts", Head: []string{
		l.say("Result"), l.say("Part"), l.say("What was found"), l.say("What to do"),
	}}
	for _, part := range r.Parts {
		parts.add(l.mark(part.Status), cell{
			Text: l.tell(part.Name, part.NamePhrase), Below: l.cause(part.Cause), Class: "part",
		},
			cell{Text: l.tell(part.Message, part.Phrase)}, cell{Text: l.tell(part.Fix, part.FixPhrase)})
	}
	if len(r.Parts) == 0 {
		s.Note = l.say("No part was found at fault.")
	}
	s.Grids = []grid{parts, l.otherFindings(r.untold(true))}
	return s
}

func (l locale) orderSection(r *Report) section {
	s := section{ID: "order", Title: l.say("Order against delivery")}
	if len(r.Order) == 0 {
		s.Note = l.say("The suite has no expect block, so no order was checked.")
	}
	table := grid{Head: []string{l.say("Result"), l.say("Item"), l.say("Ordered"), l.say("Delivered")}}
	byStatus := func(a, b record.OrderLine) int { return b.Status.Rank() - a.Status.Rank() }
	for _, line := range slices.SortedStableFunc(slices.Values(r.Order), byStatus) {
		table.add(append([]cell{l.mark(line.Status)},
			cells(line.Item, l.word(line.Ordered), l.word(orUnknown(line.Delivered)))...)...)
	}
	s.Grids = []grid{table}
	return s
}

func (l locale) imageSection(r *Report) section {
	s := section{ID: "images", Title: l.say("Image digests"), Grids: []grid{{Class: "pairs"}}}
	for _, line := range l.imageLines(r.Run.Sessions) {
		name, digest, _ := strings.Cut(line[1], " ")
		s.Grids[0].pair(name, digest)
	}
	if len(s.Grids[0].Rows) == 0 {
		s.Note = l.say("No container image was used.")
	}
	return s
}
