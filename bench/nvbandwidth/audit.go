package nvbandwidth

import (
	"regexp"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Suspects implements bench.Diagnoser.
func (*Params) Suspects(_ string, labels record.Labels) bench.Suspects {
	switch {
	case withHost(labels):
		return bench.SlowTransfers()
	case labels[labelTest] == localCopy:
		return bench.SlowGPUMemory()
	}
	s := bench.Suspects{Area: bench.AreaNVLink, Also: bench.DeadGPU, Topic: record.Say("copies between GPUs")}
	if labels[bench.LabelGPU] != "" || labels[bench.LabelPeer] != "" {
		s.Also |= bench.AreaMemory | bench.AreaPower | bench.AreaHeat
	}
	return s
}

// A log is JSON, or text if it is of revision 1.
var (
	namedDevice = regexp.MustCompile(
		`^(?:Device |")\d+: (?P<name>[\w -]+) \((?P<pci>[0-9a-fA-F:.]+)\)(?:: \(.*\)",?)?$`)
	namedHost = regexp.MustCompile(`\n\n([\w.-]+)\nDevice 0: |"0: .*\): \(([\w.-]+)\)"`)
)

// unquoteCells makes a row of each figure in a JSON matrix, which has a line of its own.
func unquoteCells(log string) string {
	var rows strings.Builder
	rows.Grow(len(log))
	for line := range strings.Lines(log) {
		cell, closed := strings.CutSuffix(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), ","), `"`)
		quote := strings.LastIndexByte(cell, '"')
		if figure := cell[quote+1:]; closed && quote >= 0 && figure != "" && strings.Trim(figure, "0123456789.") == "" {
			line = cell[:quote] + figure + "\n"
		}
		rows.WriteString(line)
	}
	return rows.String()
}

// Examine implements bench.Examiner.
func (*Params) Examine(a bench.Auditor, p bench.Ran) {
	a.NamedGPUs(p, namedDevice)
	table := p
	table.Stdout = unquoteCells(p.Stdout)
	a.RememberTable(table)
	if match := namedHost.FindStringSubmatch(p.Stdout[:min(len(p.Stdout), 2000)]); match != nil {
		a.NamedHost(p, match[1]+match[2])
	}
	type path struct {
		gpu  string
		host bool
	}
	ceilings := map[path]bench.Ceiling{}
	for _, m := range a.Measured("bandwidth") {
		test := m.Labels[labelTest]
		at := path{m.Labels[bench.LabelGPU], withHost(m.Labels)}
		if test == localCopy {
			continue
		}
		c, known := ceilings[at]
		if !known {
			c = a.Peer(at.gpu)
			if at.host {
				c = a.PCIe(at.gpu)
			}
			ceilings[at] = c
		}
		if strings.Contains(test, "bidirectional") {
			c = c.Times(2, ", both ways")
		}
		a.Under(bench.GPUName(at.gpu), test, m.Value, c)
	}
}
