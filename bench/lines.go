package bench

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Tool is a program whose logs `appliance parse` reads, wherever they were made.
type Tool struct {
	Name string
	// Parse takes a log's Lines, which may hold several runs. It reports Fail
	// where the log shows a failure, and Incomplete where it is cut short.
	Parse func(lines []string) Reading
}

var escapeCode = regexp.MustCompile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(?:\a|\x1b\\)|[()][0-9A-Z]|[=>])`)

// Lines splits a log into lines as its tool printed them: without colour codes,
// trailing spaces, shell prompts, or the prefixes of launchers and loggers. Where
// prefixes show that several hosts printed at once, each one's lines come
// together. The last line is empty unless the log stops in the middle of it.
func Lines(log string) []string {
	// Mail and wikis keep columns aligned with no-break spaces.
	lines := strings.Split(strings.ReplaceAll(Text(log), "\u00a0", " "), "\n")
	sources := make([]source, len(lines))
	for i, line := range lines {
		if strings.Contains(line, "\x1b") {
			line = escapeCode.ReplaceAllString(line, "")
		}
		// Files that were joined keep their byte order marks.
		lines[i] = sources[i].strip(strings.TrimRight(strings.TrimPrefix(line, "\ufeff"), " \t"))
	}
	stripHosts(lines, sources)
	return untangle(lines, sources)
}

var errNoKey = errors.New("an object starts without a key")

// DecodeJSON reads the JSON value that starts on the first line, and says how
// many lines it took. A line that breaks the value is left for the caller,
// unless it is the first.
func DecodeJSON(lines []string, into any) (used int, err error) {
	// A decoder is too slow for a flood of braces, and the brace of an object is followed by a key.
	if rest, ok := strings.CutPrefix(strings.TrimSpace(lines[0]), "{"); ok {
		if rest == "" && len(lines) > 1 {
			rest = lines[1]
		}
		rest = strings.TrimSpace(rest)
		if rest != "" && rest[0] != '"' {
			return 1, errNoKey
		}
	}
	reader := &lineReader{lines: lines}
	var value json.RawMessage
	if err := json.NewDecoder(reader).Decode(&value); err != nil {
		return max(reader.next-1, 1), err
	}
	if record.Unmarshal(value, into) == nil {
		return reader.next, nil
	}
	// This decoder is slower, but goes on past a value of another type.
	return reader.next, json.Unmarshal(value, into)
}

// lineReader never gives more than one line at a time, so that none is read ahead.
type lineReader struct {
	lines []string
	next  int
	rest  string
}

func (r *lineReader) Read(p []byte) (int, error) {
	if r.rest == "" {
		if r.next == len(r.lines) {
			return 0, io.EOF
		}
		r.rest = r.lines[r.next] + "\n"
		r.next++
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// Number reads a finite decimal number. "N/A", "nan" and "inf" are none.
func Number(word string) (float64, bool) {
	for _, c := range []byte(word) {
		if (c < '0' || c > '9') && strings.IndexByte(".eE+-", c) < 0 {
			return 0, false
		}
	}
	value, err := strconv.ParseFloat(word, 64)
	return value, err == nil && !math.IsInf(value, 0)
}

// LastDigit gives what the last digit of a printed number is worth: 0.01 for "1.25", and 10 for "8.098e+04".
func LastDigit(word string) float64 {
	digits, exponent, scaled := strings.Cut(strings.ToLower(word), "e")
	_, decimals, _ := strings.Cut(digits, ".")
	power := 0
	if scaled {
		power, _ = strconv.Atoi(exponent)
	}
	return math.Pow10(min(max(power, -99), 99) - len(decimals))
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

// Text gives a program's output with "\n" line ends. It replaces bytes that are not UTF-8, since a message
// that quotes them must read back the same from JSON.
func Text(output string) string {
	return strings.ToValidUTF8(text.LF(strings.TrimPrefix(output, "\ufeff")), "\ufffd")
}
