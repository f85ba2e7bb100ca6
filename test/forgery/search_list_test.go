package forgery

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// singleSources is the table of threats.md that lists the facts with one source.
type singleSources struct {
	entries []entry

	mu sync.Mutex
	// needed has the entries under which some edit has passed.
	needed        map[entry]bool
	tried, passed int
}

// entry has two patterns: one for the end of a member's name, and one for a field.
type entry struct{ member, field string }

func readSingleSources() *singleSources {
	_, section, _ := strings.Cut(string(ok(os.ReadFile("../../docs/reference/threats.md"))), "## Facts with one source\n")
	section, _, _ = strings.Cut(section, "\n## ")
	list, code := &singleSources{needed: map[entry]bool{}}, regexp.MustCompile("`(.*?)`")
	for line := range strings.Lines(section) {
		if cells := strings.Split(line, "|"); len(cells) > 4 {
			for _, member := range code.FindAllStringSubmatch(cells[2], -1) {
				for _, field := range code.FindAllStringSubmatch(cells[3], -1) {
					list.entries = append(list.entries, entry{member[1], field[1]})
				}
			}
		}
	}
	return list
}

func (s *singleSources) entriesOf(c singleEdit) (found []entry) {
	parts := strings.Split(c.member, "/")
	for _, e := range s.entries {
		end := path.Join(parts[max(len(parts)-1-strings.Count(e.member, "/"), 0):]...)
		if ok(path.Match(e.member, end)) &&
			slices.ContainsFunc(c.fields, func(field string) bool { return ok(path.Match(e.field, field)) }) {
			found = append(found, e)
		}
	}
	return found
}

// allows counts an edit, and reports whether it was caught or is on the list.
func (s *singleSources) allows(c singleEdit, passed bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tried++; !passed {
		return true
	}
	s.passed++
	entries := s.entriesOf(c)
	for _, e := range entries {
		s.needed[e] = true
	}
	return entries != nil
}

func (s *singleSources) wantAllNeeded(t *testing.T) {
	for _, e := range s.entries {
		if !s.needed[e] {
			t.Errorf("threats.md lists %s of %s, and no edit of that passes", e.field, e.member)
		}
	}
}
