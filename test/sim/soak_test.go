//go:build linux && cgo

package sim

import (
	"regexp"
	"slices"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

func TestSoakOfTheWholeServer(t *testing.T) {
	onNode := func(node int, uses Resource) Fault {
		return Fault{Wrong: func(w Work) bool { return w.Uses&uses != 0 && slices.Contains(w.Nodes, node) }}
	}
	load := func(name string, change func(*Output)) Fault {
		return Fault{Output: func(_ record.Step, process record.Process, out *Output) {
			if process.Name == name {
				change(out)
			}
		}}
	}
	printed := func(name, pattern, with string) Fault {
		return load(name, func(out *Output) { out.Stdout = regexp.MustCompile(pattern).ReplaceAllString(out.Stdout, with) })
	}
	for _, fault := range []planted{
		{"healthy", pass, nil, nil, Fault{}},
		{"wrong GPU", fail, broken("gpu", gpu3), words("wrong arithmetic"), Fault{Wrong: wrongIn("soak", "", gpu3)}},
		{"wrong core", fail, broken("socket", "1"), words("core"), onNode(1, CPU)},
		{"wrong memory", fail, broken("numa", "0"), words("read back wrong", "DIMM"), onNode(0, HostMemory)},
		{"CPU load killed", incomplete, nil, nil, load("cpu", func(out *Output) { *out = Output{Code: 137, Seconds: 9} })},
		{"memory load silent", incomplete, nil, nil, load("dram-1", func(out *Output) { out.Stdout = "" })},
		{"CPU load starved", incomplete, nil, nil, printed("cpu", `"cpu_seconds":[\d.]+`, `"cpu_seconds":1`)},
		{"memory load short", incomplete, nil, nil, printed("dram-0", `"seconds":[\d.]+`, `"seconds":30`)},
		{"memory load on one CPU", incomplete, nil, nil, printed("dram-0", `"threads":\d+`, `"threads":1`)},
		{"CPU load after the GPUs", incomplete, nil, nil, load("cpu", func(out *Output) { out.Seconds += 200 })},
	} {
		t.Run(fault.name, func(t *testing.T) {
			config := Config{Suite: only(t, "hgx-h100", "soak"), Fault: fault.Fault, SampleSeconds: 8}
			ev, results := Run(t, config).Grade(t)
			if fault.verdict != incomplete {
				wantNoBreach(t, ev, results)
			}
			check(t, fault, results)
		})
	}
}
