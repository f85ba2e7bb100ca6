package bench

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/text"
)

// Tool is a program whose logs `appliance parse` reads, wherever they were made.
type Tool struct {
	Name string
	// Parse takes a log's Lines, which may hold several runs. It reports Fail
	// where the log shows a failure, and Incomplete where it is cut short.
	Parse func(lines []string) Reading
}

var (
	escapeCode = regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(?:\a|\x1b\\)|[()][0-9A-Z]|[=>])`)
	linePrefix = regexp.MustCompile(`^(?:` + strings.Join([]string{
		`\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?(?: |$)`, // kubectl, docker logs, CI
		`[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d(?: \S+ \S+\[\d+\]:)?(?: |$)`,                // ts, journalctl
		`\[\d\d:\d\d:\d\d(?:\.\d+)?\](?: |$)`,
		`\[[^\]\s]+,\d+\]<std(?:out|err)>:`, // Open MPI's --tag-output
		`\[(?:\d+|pod/\S+)\](?: |$)`,        // MPICH's -l, kubectl's --prefix
		` {0,4}\d{1,5}:(?: |$)`,             // srun's --label
	}, "|") + `)`)
)

// Lines splits a log into lines as its tool printed them: without colour codes,
// trailing spaces, or the prefixes of launchers and loggers.
func Lines(log string) []string {
	lines := strings.Split(text.Decode([]byte(log)), "\n")
	for i, line := range lines {
		if strings.Contains(line, "\x1b") {
			line = escapeCode.ReplaceAllString(line, "")
		}
		// Prefixes stack, as when a scheduler's log holds a launcher's.
		for n := 0; n < 4 && strings.ContainsAny(line[:min(len(line), 20)], ":["); n++ {
			line = line[len(linePrefix.FindString(line[:min(len(line), 200)])):]
		}
		lines[i] = strings.TrimRight(line, " \t")
	}
	return lines
}

// Number reads a finite decimal number. "N/A", "nan" and "inf" are none.
func Number(word string) (float64, bool) {
	if strings.Trim(word, "0123456789.eE+-") != "" {
		return 0, false
	}
	value, err := strconv.ParseFloat(word, 64)
	return value, err == nil && !math.IsInf(value, 0)
}

var pciAddress = regexp.MustCompile(`^0*([0-9a-f]{4,8}):([0-9a-f]{2}):([0-9a-f]{2})(\.[0-7])?$`)

// PCIAddress rewrites an address as tools print it, such as "00000000:3B:00",
// in the form that labels have, "0000:3b:00.0". It gives "" for anything else.
func PCIAddress(printed string) string {
	parts := pciAddress.FindStringSubmatch(strings.ToLower(printed))
	if parts == nil {
		return ""
	}
	if parts[4] == "" {
		parts[4] = ".0"
	}
	return parts[1] + ":" + parts[2] + ":" + parts[3] + parts[4]
}
