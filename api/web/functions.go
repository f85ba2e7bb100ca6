package web

import (
	"fmt"
	"html/template"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func functions() template.FuncMap {
	return template.FuncMap{
		"safe": safe, "capital": capital, "tone": tone, "size": size, "when": when, "count": text.Count,
		"segments": segments, "lines": lines, "prose": prose,
		"list": func(items ...any) []any { return items }, "moved": moved, "changed": changed,
		"upper": func(v any) string { return strings.ToUpper(safe(v)) },
		"short": func(id string) string { return id[:min(len(id), 12)] },
		"head": func(n int, list any) any {
			v := reflect.ValueOf(list)
			return v.Slice(0, min(n, v.Len())).Interface()
		},
		"tail": func(n int, list any) any {
			v := reflect.ValueOf(list)
			return v.Slice(min(n, v.Len()), v.Len()).Interface()
		},
	}
}

// safe makes visible the control characters that HTML escaping lets through, such as those that reverse text.
func safe(v any) string { return text.Safe(fmt.Sprint(v)) }

func capital(v any) string {
	s := safe(v)
	if s == "" || s[0] < 'a' || s[0] > 'z' {
		return s
	}
	return strings.ToUpper(s[:1]) + s[1:]
}

// phrase is some words, and the command that follows them if one does.
type phrase struct{ Words, Command string }

// A message has its commands between backquotes, or one at its end after a colon.
var command = regexp.MustCompile("`([^`]+)`|(: )(appliance [a-z].*)$")

// prose makes a sentence of a message that was worded for a terminal.
func prose(message string) (phrases []phrase) {
	rest := capital(message)
	for {
		match := command.FindStringSubmatch(rest)
		if match == nil {
			break
		}
		words, after, _ := strings.Cut(rest, match[0])
		phrases, rest = append(phrases, phrase{words + match[2], match[1] + match[3]}), after
		if match[3] != "" {
			return phrases
		}
	}
	return append(phrases, phrase{Words: strings.TrimSuffix(rest, ".") + "."})
}

// tone is the class of a verdict, status or state. The word is always shown too.
func tone(word any) string {
	switch strings.ToLower(strings.TrimSpace(fmt.Sprint(word))) {
	case "pass", "ok", "better":
		return "pass"
	case "fail", "failed", "breach", "rejected", "worse", "missing":
		return "fail"
	case "warn", "incomplete", "interrupted", "cancelled":
		return "incomplete"
	}
	return "quiet"
}

func size(bytes int64) string {
	switch {
	case bytes < 1e3:
		return fmt.Sprintf("%d B", bytes)
	case bytes < 1e6:
		return fmt.Sprintf("%.1f kB", float64(bytes)/1e3)
	case bytes < 1e9:
		return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
	}
	return fmt.Sprintf("%.1f GB", float64(bytes)/1e9)
}

func when(t time.Time) string {
	if t.IsZero() {
		return "unknown"
	}
	return t.UTC().Format("2006-01-02 15:04 MST")
}

func lines(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == '\n' }) }

func segments(path string) string { return (&url.URL{Path: path}).EscapedPath() }

// moved gives the figures that left their tolerance, those that matter most first.
func moved(d interface {
	Moved(compare.Movement) []compare.Figure
}) []compare.Figure {
	return slices.Concat(d.Moved(compare.Worse), d.Moved(compare.Missing), d.Moved(compare.Better),
		d.Moved(compare.New))
}

func changed(parts []compare.Pair) []compare.Pair {
	return slices.DeleteFunc(slices.Clone(parts), func(p compare.Pair) bool {
		return p.Fate == compare.Kept || p.Fate == compare.Unidentified
	})
}
