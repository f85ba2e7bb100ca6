package report

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench/all"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
)

// catalogues has a folder for each language but English. Its files map English formats to their translations.
// Each benchmark and source of facts may bring its own.
//
//go:embed zh/*.json
var catalogues embed.FS

// locale says things in one language. Its zero value speaks English.
type locale struct {
	lang      string
	catalogue map[string]string
}

func localeOf(lang string) (locale, error) {
	l := locale{lang: lang}
	names, err := fs.Glob(catalogues, lang+"/*.json")
	if err != nil || len(names) == 0 {
		return l, err
	}
	for _, name := range names {
		data, err := catalogues.ReadFile(name)
		if err != nil {
			return l, err
		}
		if err := json.Unmarshal(data, &l.catalogue); err != nil {
			return l, fmt.Errorf("%s: %w", name, err)
		}
	}
	var brought [][2]string
	for _, source := range sources.All() {
		brought = append(brought, [2]string{source.Name, source.Chinese})
	}
	for _, definition := range all.List() {
		brought = append(brought, [2]string{definition.Name, definition.Chinese})
	}
	for _, own := range brought {
		if lang != Chinese || own[1] == "" {
			continue
		}
		if err := json.Unmarshal([]byte(own[1]), &l.catalogue); err != nil {
			return l, fmt.Errorf("the Chinese wording of %s: %w", own[0], err)
		}
	}
	return l, nil
}

// word translates text that is no format. What has no translation stays English.
func (l locale) word(english string) string { return cmp.Or(l.catalogue[english], english) }

func (l locale) say(format string, args ...any) string { return l.fill(record.Say(format, args...)) }

func (l locale) fill(phrase *record.Phrase) string {
	args := slices.Clone(phrase.Args)
	for i, arg := range args {
		if inner, ok := arg.(*record.Phrase); ok && inner != nil {
			args[i] = l.fill(inner)
		}
	}
	return fmt.Sprintf(l.word(phrase.Format), args...)
}

// tell translates as much of a text as its phrase covers, so that a stale phrase cannot change what is said.
func (l locale) tell(english string, phrase *record.Phrase) string {
	if phrase == nil || l.catalogue == nil {
		return l.word(english)
	}
	return strings.Replace(english, phrase.String(), l.fill(phrase), 1)
}

func (l locale) status(status record.Status) string {
	switch status {
	case record.Note:
		return l.say("NOTE")
	case record.Pass:
		return l.say("PASS")
	case record.Warn:
		return l.say("WARN")
	case record.Fail:
		return l.say("FAIL")
	default:
		return l.say("INCOMPLETE")
	}
}

// symbol tells statuses apart where there is no colour.
func symbol(status record.Status) string {
	return cmp.Or(map[record.Status]string{
		record.Note: "·", record.Pass: "✓", record.Warn: "▲", record.Fail: "✗",
	}[status], "?")
}

func statusOf(verdict record.Verdict) record.Status {
	return cmp.Or(map[record.Verdict]record.Status{
		record.VerdictPass: record.Pass, record.VerdictFail: record.Fail,
	}[verdict], record.Incomplete)
}

func (l locale) cause(cause record.Cause) string {
	switch cause {
	case record.CauseHardware:
		return l.say("hardware")
	case record.CauseConfiguration:
		return l.say("configuration")
	case record.CauseOrder:
		return l.say("order")
	}
	return string(cause)
}

// few lists the first names, and counts the rest.
func (l locale) few(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return l.say("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
