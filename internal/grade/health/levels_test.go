package health

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func tables() (all []rule.Table) {
	for _, source := range sources.All() {
		if source.Tables != nil {
			all = append(all, source.Tables()...)
		}
	}
	return all
}

func TestEachRowHasLevelsOrAReason(t *testing.T) {
	for _, table := range tables() {
		// The rows of one code are one reading seen in several ways, such as samples and their share of a step.
		fails := map[string]bool{}
		for _, row := range table.Rows {
			fails[row.Code] = fails[row.Code] || row.Rise.Fail.From > 0 || row.Highest.Fail.From > 0
		}
		for _, row := range table.Rows {
			graded := row.Rise != rule.Levels{} || row.Highest != rule.Levels{}
			switch {
			case graded == (row.Information != ""):
				t.Errorf("%s must have either levels or a reason to have none", row.Names)
			case graded && (row.Source == "" || row.Code == "" || row.Fix == ""):
				t.Errorf("%s lacks a source, a code or a fix", row.Names)
			case graded && (!fails[row.Code] || row.Format == "" && row.Rise.Fail.From == 0):
				t.Errorf("%s only warns, at any size", row.Names)
			}
		}
	}
}

// counted lists the JSON paths of what counts under a type: every uint64 but sizes, and the remapped rows.
func counted(path string, of reflect.Type) (paths []string) {
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice:
		return counted(path, of.Elem())
	case reflect.Struct:
		for field := range of.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.IsExported() {
				paths = append(paths, counted(path+"."+name, field.Type)...)
			}
		}
	case reflect.Uint64, reflect.Int:
		if of.Kind() == reflect.Uint64 && !strings.HasSuffix(path, "bytes") || strings.Contains(path, ".row_remaps.") {
			return []string{path}
		}
	default:
	}
	return paths
}

// The names of NVLink's counters are checked where they are read, in package nvmlchild.
func TestAllThatIsRecordedIsInATable(t *testing.T) {
	recorded := counted("", reflect.TypeFor[record.Fingerprint]())
	for _, column := range record.SampleHeader() {
		if !slices.Contains([]string{"seconds", "gpu", "throttle"}, column) {
			recorded = append(recorded, "."+column)
		}
	}
	for _, build := range rig.Models() {
		for _, adapter := range build().RDMA {
			for name := range adapter.Ports[0].Counters {
				recorded = append(recorded, "."+name)
			}
		}
	}
	for _, known := range []string{".gpus.ecc.volatile_corrected", ".gpus.row_remaps.correctable", ".symbol_error"} {
		if !slices.Contains(recorded, known) {
			t.Fatalf("the test overlooks %s", known)
		}
	}
	var declared []string
	for _, table := range tables() {
		for _, row := range table.Rows {
			declared = append(declared, row.Names...)
		}
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(recorded))) {
		if !slices.ContainsFunc(declared, func(name string) bool { return strings.HasSuffix(path, "."+name) }) {
			t.Errorf("%s is recorded, but no source's Tables give it levels or a reason to have none", path[1:])
		}
	}
}

func withCommas(n float64) string {
	if n < 1e-3 {
		return strconv.FormatFloat(n, 'g', -1, 64)
	}
	s := strconv.FormatFloat(n, 'f', -1, 64)
	for i := len(s) - 3; i > 0 && n >= 1000; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

func inWords(levels rule.Levels) string {
	var words []string
	for i, level := range []rule.Level{levels.Warn, levels.Ordered, levels.Fail} {
		if level.From == 0 {
			continue
		}
		word := []string{"warn", "fail under `expect`", "fail"}[i] + " " + withCommas(level.From)
		if level.AMinute > 0 {
			word += fmt.Sprintf(" and over %.3g a minute", level.AMinute)
		}
		words = append(words, word)
	}
	if levels.PowerSaving {
		words[len(words)-1] += " †"
	}
	return strings.Join(words, "; ")
}

func TestTheManualShowsTheTables(t *testing.T) {
	var want strings.Builder
	for _, table := range tables() {
		fmt.Fprintf(&want, "### %s\n\n| Reading | Rise | Highest | Source, or why it is only for information |\n"+
			"|---|---|---|---|\n", table.Title)
		for _, row := range table.Rows {
			highest := inWords(row.Highest)
			if row.Full > 0 {
				highest += "stuck at " + withCommas(float64(row.Full))
			}
			fmt.Fprintf(&want, "| `%s` | %s | %s | %s |\n",
				strings.Join(row.Names, "`, `"), inWords(row.Rise), highest, row.Source+row.Information)
		}
		want.WriteString("\n")
	}
	page, err := os.ReadFile("../../../docs/reference/health.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(page), "\n\n"+want.String()+"## ") {
		t.Errorf("the section on counters and sensors in docs/reference/health.md must end with:\n%s", want.String())
	}
}
