package report

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// page is the report as people read it, in one language. HTML and Markdown lay it out, and make its text safe.
type page struct {
	Lang, Title string
	// Certificate opens the HTML page, unless it is nil.
	Certificate *certificate
	banner
	Facts    grid
	Sections []section
}

type section struct {
	ID, Title, Note string
	Grids           []grid
	Charts          []chart
}

// grid is a table. One without a head has a name and a value in each row.
type grid struct {
	Class, Caption string
	Head           []string
	Rows           [][]cell
}

type cell struct {
	Text string
	// Below is a lesser line under the text.
	Below string
	Class string
	// Tip shows under the pointer.
	Tip string
}

func (g *grid) add(cells ...cell) { g.Rows = append(g.Rows, cells) }

func (g *grid) pair(name, value string) { g.add(cell{Text: name, Class: "name"}, cell{Text: value}) }

func cells(texts ...string) []cell {
	row := make([]cell, len(texts))
	for i, text := range texts {
		row[i].Text = text
	}
	return row
}

func pairs(table text.Table) grid {
	g := grid{Class: "pairs"}
	for _, row := range table {
		g.pair(row[0], row[1])
	}
	return g
}

func (l locale) mark(status record.Status) cell {
	return cell{Text: symbol(status) + " " + l.status(status), Class: "status " + string(status)}
}

func (l locale) page(r *Report) page {
	p := page{Lang: l.tag(), banner: l.banner(r)}
	var subject, signed string
	switch {
	case r.rejected():
		// There is nothing to sign.
		p.Title, p.Facts = l.say("Rejected evidence"), pairs(l.identity(r))
	case r.cluster != nil:
		subject = l.subject(r)
		signed = l.say("%s, verdict %s, bundle %s.", subject, p.Verdict, r.Bundle.ID)
		p.Sections = l.clusterSections(r.cluster)
	default:
		subject = l.subject(r)
		signed = l.say("Host %s, verdict %s, bundle %s.", subject, p.Verdict, r.Bundle.ID)
		p.Facts, p.Sections = l.serverFacts(r), l.serverSections(r)
	}
	if !r.rejected() {
		p.Title = l.say("Acceptance report: %s", subject)
		p.Sections = pruned(append(p.Sections, l.signerSection(r), l.signOffSection(signed)))
	}
	p.Verdict = symbol(p.Status) + " " + p.Verdict
	return p
}

// pruned drops the tables that have no row.
func pruned(sections []section) []section {
	for i, s := range sections {
		sections[i].Grids = slices.DeleteFunc(s.Grids, func(g grid) bool { return len(g.Rows) == 0 })
	}
	return sections
}

// maxStatements keeps a flood of findings from burying the rest. They come worst first.
const maxStatements = 40

func (l locale) otherFindings(findings []record.Finding) grid {
	others := grid{
		Class: "findings", Caption: l.say("Other findings"), Head: []string{l.say("Result"), l.say("What was found")},
	}
	all := l.statements(findings)
	for i, told := range all {
		if i == maxStatements {
			others.add(l.mark(told.status), cell{Text: l.say("%d more are in the JSON and CSV reports.", len(all)-i)})
			break
		}
		others.add(l.mark(told.status), cell{
			Text: text.Join(": ", told.subject, told.message), Below: text.Named("→", told.fix),
		})
	}
	return others
}

// identity names the bundle and its signer.
func (l locale) identity(r *Report) text.Table {
	signer := r.Bundle.Signer.String()
	if !r.Bundle.Signer.Trusted {
		signer = l.say("%s (not yet trusted)", r.Bundle.Signer.Fingerprint)
	}
	return text.Table{{l.say("Bundle"), r.Bundle.Path}, {l.say("Bundle ID"), r.Bundle.ID}, {l.say("Signer"), signer}}
}

func (l locale) signerSection(r *Report) section {
	table := l.identity(r)
	table.Add(l.say("Algorithm"), r.Bundle.Signer.Algorithm)
	if sessions := r.sessions(); len(sessions) > 0 {
		build := sessions[len(sessions)-1].Appliance
		table.Add(l.say("Run by"), text.Join(" ", "appliance", build.Version, build.Commit))
	}
	if r.cluster != nil {
		table = slices.Concat(l.clusterFacts(r.cluster), l.tpmRows(r.TPM), table)
	} else {
		table = append(table, l.provenance(r)...)
	}
	note := l.say("The bundle is signed, and this page is not. " +
		"To check the page, make it again from the bundle with appliance report.")
	return section{ID: "signer", Title: l.say("Signer and bundle ID"), Grids: []grid{pairs(table)}, Note: note}
}

const signOff = "sign-off"

func (l locale) signOffSection(note string) section {
	table := grid{Class: "sign", Head: []string{
		l.say("Party"), l.say("Name and company"), l.say("Signature"), l.say("Date"),
	}}
	table.add(cells(l.say("Supplier"), "", "", "")...)
	table.add(cells(l.say("Customer"), "", "", "")...)
	decision := pairs(text.Table{{
		l.say("Decision"), l.say("□ Accepted    □ Accepted with the conditions below    □ Rejected"),
	}, {l.say("Conditions"), ""}})
	decision.Class = "pairs decision"
	return section{ID: signOff, Title: l.say("Sign-off"), Grids: []grid{decision, table}, Note: note}
}
