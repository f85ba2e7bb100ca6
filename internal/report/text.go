package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// writeText prints the verdict last, where a terminal leaves it in view.
func (l locale) writeText(w io.Writer, r *Report) {
	a, closing := r.assessment, l.identity(r)
	var reasons []string
	switch {
	case r.rejected():
		reasons = append(l.breaches(a), l.banner(r).Answer)
	case r.cluster != nil:
		writeSections(w, pruned(l.clusterSections(r.cluster)))
		closing, reasons = slices.Concat(l.clusterFacts(r.cluster), l.tpmRows(r.TPM), closing), l.obstacles(r)
	default:
		l.writeServer(w, r)
		closing[1][0] = "ID"
	}
	if !r.rejected() {
		closing.Add(l.say("Graded"), l.whoseLimits(a))
		reasons = slices.Concat(reasons, l.repairLines(a), l.replayResults(r), l.standing(r))
	}
	closing.Add(l.say("Verdict"), l.verdict(a))
	heading := ""
	if covers := l.covers(a); covers != "" {
		closing.Add(l.say("Covers"), covers)
		heading = l.say("Details")
	}
	for _, reason := range reasons {
		closing.Add(heading, reason)
		heading = ""
	}
	closing = append(closing, l.decisionRows(a.Countersignatures, a.Unread)...)
	closing.Write(w)
}

func (l locale) writeServer(w io.Writer, r *Report) {
	writeTables(w, slices.Concat(l.heading(r), l.provenance(r), l.imageLines(r.Run.Sessions)),
		l.measurementTable(r.Measurements, r.Findings, r.headlines), l.ornnLine(r.Ornn))
	writeSections(w, pruned(l.sourceSections(r, false)))
	writeTables(w, l.findingTable(r.untold(false)), l.orderTable(r.Order), l.partTable(r.Parts))
}

func writeTables(w io.Writer, tables ...text.Table) {
	for _, table := range tables {
		if len(table) > 0 {
			table.Write(w)
			fmt.Fprintln(w)
		}
	}
}

func (l locale) heading(r *Report) text.Table {
	host := r.Host
	var models []string
	for _, part := range vendors.Parts(host) {
		models = append(models, text.Join(" ", part.Brand, part.Model))
	}
	devices := cmp.Or(tally(models), l.say("no GPU or NPU"))
	if n := len(host.RDMA); n == 1 {
		devices = l.say("%s, 1 RDMA adapter", devices)
	} else if n > 1 {
		devices = l.say("%s, %d RDMA adapters", devices, n)
	}
	finished := 0
	for _, step := range r.Steps {
		if step.Finished {
			finished++
		}
	}
	suite := l.say("%s, %d of %d steps finished", r.Suite, finished, len(r.Steps))
	if len(r.Steps) == 1 {
		suite = l.say("%s, %d of 1 step finished", r.Suite, finished)
	}
	product := text.Join(" ", host.System.Vendor, host.System.Product)
	return text.Table{
		{l.say("Host"), text.Join(", ", host.Hostname, product, host.CPU.Model)},
		{l.say("Devices"), devices},
		{l.say("Suite"), suite},
		{l.say("Started"), l.say("%s by the host's clock",
			r.Run.Sessions[0].Started.Format("2006-01-02 15:04:05 MST"))},
	}
}

func (l locale) provenance(r *Report) text.Table {
	session := r.Run.Sessions[r.Run.LastOfSuite()-1]
	table := text.Table{{l.say("Engine"), l.engine(session.Engine, session.Passthrough)}}
	if session.Kit != nil {
		table.Add(l.say("Kit"), l.say("%s, signed by %s", session.Kit.ID, session.Kit.Signer))
	}
	return append(table, l.tpmRows(r.TPM)...)
}

func (l locale) imageLines(sessions []record.Session) text.Table {
	var table text.Table
	for _, session := range sessions {
		for _, image := range session.Images {
			line := text.Join(" ", image.Name, image.Digest, image.Reference)
			if image.Pinned {
				line = l.say("%s (pinned)", line)
			}
			if !slices.ContainsFunc(table, func(row []string) bool { return row[1] == line }) {
				table.Add(l.say("Image"), line)
			}
		}
	}
	return table
}

// Engine describes an engine and the way in which it passed GPUs.
func Engine(engine record.Engine, passthrough string) string {
	return locale{}.engine(engine, passthrough)
}

func (l locale) engine(engine record.Engine, passthrough string) string {
	if !engine.InContainers() {
		return l.say("plain processes")
	}
	if passthrough != "" {
		passthrough = l.say("GPU passthrough %s", passthrough)
	}
	product := text.Join(" ", engine.Product, engine.Version)
	if engine.API != "" {
		product += " (API " + engine.API + ")"
	}
	return text.Join(", ", product, passthrough)
}

// tally gives "7 × A, 1 × B".
func tally(names []string) string {
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	var parts []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		parts = append(parts, fmt.Sprintf("%d × %s", counts[name], orUnknown(name)))
	}
	return strings.Join(parts, ", ")
}

// orderTable gives one line to all that is as ordered, and one to each item that is not.
func (l locale) orderTable(order []record.OrderLine) text.Table {
	if len(order) == 0 {
		return nil
	}
	var table text.Table
	for _, line := range order {
		if line.Status != record.Pass {
			table.Add(l.status(line.Status), l.say("%s: ordered %s, delivered %s", line.Item, line.Ordered,
				l.word(orUnknown(line.Delivered))))
		}
	}
	return slices.Insert(table, 0, []string{
		l.say("Order"), l.say("%d of %d items are as ordered", len(order)-len(table), len(order)),
	})
}

func (l locale) partTable(parts []record.Diagnosis) text.Table {
	var table text.Table
	for _, part := range parts {
		name := l.tell(part.Name, part.NamePhrase)
		table.Add(l.status(part.Status), text.Join(": ", text.Join(", ", name, l.cause(part.Cause)),
			l.tell(part.Message, part.Phrase)))
		if part.Fix != "" {
			table.Add("", "→ "+l.tell(part.Fix, part.FixPhrase))
		}
	}
	if len(table) > 0 {
		table = slices.Insert(table, 0, []string{l.say("Parts to act on")})
	}
	return table
}
