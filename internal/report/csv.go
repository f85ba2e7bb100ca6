package report

import (
	"bytes"
	"encoding/csv"
	"regexp"
	"strconv"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// formula matches where a spreadsheet would start one. Some split lines at semicolons, whatever the quotes.
var formula = regexp.MustCompile(`(^|;)([\pZ"]*[-=+@－＝＋＠])`)

func csvColumns() []string {
	return []string{
		"host", "kind", "status", "code", "cause", "part", "benchmark", "step", "attempt", "metric", "labels",
		"value", "unit", "min", "max", "warn", "basis", "reference", "source", "ordered", "delivered", "message",
		"mend",
	}
}

// csvRow holds text as strings and figures as numbers, so that only text is guarded and a negative figure stays one.
type csvRow map[string]any

func (row csvRow) from(origin record.Origin, labels record.Labels) csvRow {
	row["benchmark"], row["step"], row["labels"] = origin.Benchmark, origin.Step, labels.String()
	row["host"] = labels[bench.LabelNode]
	if origin.Attempt > 0 {
		row["attempt"] = new(float64(origin.Attempt))
	}
	return row
}

func (l locale) csvRows(r *Report) []csvRow {
	b := l.banner(r)
	message := text.Join(" ", append([]string{b.Verdict + ".", b.Covers}, b.Reasons...)...)
	rows := []csvRow{{"kind": "verdict", "status": string(b.Status), "source": r.Bundle.ID, "message": message}}
	for _, replay := range r.Replays {
		rows = append(rows, csvRow{
			"kind": "replay", "host": replay.Node, "status": string(replay.status()), "source": replay.Run.ID,
			"message": l.replayResult(replay),
		})
	}
	switch {
	case r.rejected():
		rows[0]["status"] = "rejected"
	case r.cluster != nil:
		rows = append(rows, l.clusterRows(r.cluster)...)
	default:
		rows = append(rows, l.resultRows(r.Results, r.devices)...)
		for _, row := range rows {
			row["host"] = r.Host.Hostname
		}
	}
	return rows
}

// resultRows has a row for each part, order item, finding and measurement. devices names what labels stand for.
func (l locale) resultRows(r record.Results, devices func(record.Labels) string) (rows []csvRow) {
	for _, p := range r.Parts {
		rows = append(rows, csvRow{
			"kind": "part", "status": string(p.Status), "cause": string(p.Cause), "part": l.tell(p.Name, p.NamePhrase),
			"message": l.tell(p.Message, p.Phrase), "mend": l.tell(p.Fix, p.FixPhrase),
		})
	}
	for _, line := range r.Order {
		rows = append(rows, csvRow{
			"kind": "order", "status": string(line.Status), "code": line.Item, "ordered": line.Ordered,
			"delivered": line.Delivered,
		})
	}
	for _, f := range r.Findings {
		row := csvRow{
			"kind": "finding", "status": string(f.Status), "code": f.Code, "cause": string(f.Cause),
			"part":    devices(f.Labels),
			"message": l.tell(f.Message, f.Phrase), "mend": l.tell(f.Fix, f.FixPhrase),
		}
		if c := f.Check; c != nil {
			row["kind"], row["metric"], row["value"], row["unit"] = "limit", c.Metric, &c.Value, c.Unit
			row["min"], row["max"], row["warn"] = c.Min, c.Max, c.Warn
			row["basis"], row["reference"], row["source"] = string(c.Basis), c.Reference, c.Source
		}
		rows = append(rows, row.from(f.Origin, f.Labels))
	}
	for _, m := range r.Measurements {
		row := csvRow{
			"kind": "measurement", "part": devices(m.Labels), "metric": m.Metric, "value": &m.Value, "unit": m.Unit,
		}
		rows = append(rows, row.from(m.Origin, m.Labels))
	}
	return rows
}

func (l locale) writeCSV(out *bytes.Buffer, rows []csvRow) error {
	// Without the mark, Excel reads the file in the system's code page.
	if l.lang == Chinese {
		out.WriteRune('\ufeff')
	}
	records := [][]string{csvColumns()}
	for _, row := range rows {
		fields := make([]string, len(records[0]))
		for i, column := range records[0] {
			if words, ok := row[column].(string); ok {
				fields[i] = formula.ReplaceAllString(text.Safe(words), "$1'$2")
			} else if number, _ := row[column].(*float64); number != nil {
				fields[i] = strconv.FormatFloat(*number, 'f', -1, 64)
			}
		}
		records = append(records, fields)
	}
	return csv.NewWriter(out).WriteAll(records)
}
