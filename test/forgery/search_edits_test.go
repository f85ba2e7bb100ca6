package forgery

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gpu-acceptance/appliance/test/sim"
)

// The names that threats.md gives to what is no JSON field or CSV column.
const (
	wholeMember = "whole"
	textLine    = "line"
	textWord    = "word"
	// gone is a member or a line that was taken out, which no row of the table may allow.
	gone = ""
)

// spot is a field, line, word or cell of a member.
type spot struct {
	// place finds the same spot in another run. field is its kind, with no index in it.
	place, field string
	// Its value is data[from:to], and data[cutFrom:cutTo] goes if it is removed.
	from, to, cutFrom, cutTo int
}

// sheet is a member, split into its spots.
type sheet struct {
	data  []byte
	spots []spot
	at    map[string]spot
	// hasFields is false of a log.
	hasFields bool
}

func (s *sheet) value(place string) (string, bool) {
	at, has := s.at[place]
	return string(s.data[at.from:at.to]), has
}

var word = regexp.MustCompile(`[\w.]+`)

func split(name string, data []byte) *sheet {
	s := &sheet{data: data, at: map[string]spot{}, hasFields: path.Ext(name) == ".json" || path.Ext(name) == ".csv"}
	switch {
	case bytes.IndexByte(data, 0) >= 0: // a drive's log page
		for i := range data {
			s.spots = append(s.spots, spot{fmt.Sprint("/", i), textWord, i, i + 1, i, i + 1})
		}
	case !strings.HasSuffix(name, ".stdout") && jsontext.Value(data).IsValid():
		s.addJSON(0, len(data), "", "")
	default:
		s.addLines(strings.HasSuffix(name, ".csv"))
	}
	for _, at := range s.spots {
		s.at[at.place] = at
	}
	return s
}

func (s *sheet) addLines(table bool) {
	var columns []string
	from, n := 0, 0
	for line := range strings.Lines(string(s.data)) {
		text, place := strings.TrimSuffix(line, "\n"), fmt.Sprint("/", n)
		s.spots = append(s.spots, spot{place, textLine, from, from + len(text), from, from + len(line)})
		add := func(i int, field string, start, end int) {
			s.spots = append(s.spots, spot{fmt.Sprint(place, "/", i), field, from + start, from + end, from + start, from + end})
		}
		switch {
		case table && n == 0:
			columns = strings.Split(text, ",")
		case table:
			start := 0
			for i, cell := range strings.SplitN(text, ",", len(columns)) {
				add(i, columns[i], start, start+len(cell))
				start += len(cell) + 1
			}
		case strings.HasPrefix(text, "{") && jsontext.Value(text).IsValid():
			s.addJSON(from, from+len(text), place, "")
		default:
			for i, at := range word.FindAllStringIndex(text, -1) {
				add(i, textWord, at[0], at[1])
			}
		}
		from, n = from+len(line), n+1
	}
}

// addJSON adds all that lies inside a value.
func (s *sheet) addJSON(from, to int, place, field string) {
	in := jsontext.NewDecoder(bytes.NewBuffer(s.data[from:to]))
	kind := ok(in.ReadToken()).Kind()
	for i := 0; (kind == '{' || kind == '[') && in.PeekKind() != '}' && in.PeekKind() != ']'; i++ {
		at := spot{place: fmt.Sprint(place, "/", i), field: field, cutFrom: from + int(in.InputOffset())}
		if kind == '{' {
			key := ok(in.ReadToken()).String()
			at.place, at.field = place+"/"+key, strings.TrimPrefix(field+"."+key, ".")
		}
		size := len(ok(in.ReadValue()))
		at.to = from + int(in.InputOffset())
		at.from, at.cutTo = at.to-size, at.to
		if i == 0 && s.data[at.to] == ',' {
			at.cutTo++
		}
		s.spots = append(s.spots, at)
		s.addJSON(at.from, at.to, at.place, at.field)
	}
}

// singleEdit is one edit of one member.
type singleEdit struct {
	member, place, how string
	// fields are those that it changes: first its own, and then those inside that differ from the healthy twin's.
	fields []string
	// aimed is true where the failing run differs from its twin, or from its other reading of the same facts.
	aimed bool
	// data gives the new member, or nil for none.
	data func() []byte
}

func (c singleEdit) String() string {
	return fmt.Sprintf("%s %s (%s) %s", c.member, c.place, c.fields[0], c.how)
}

// excuses are fields that an honest run leaves out, and that would make grading more lenient. They go by the field
// that they are put into.
var excuses = map[string][]string{
	"os":       {`"virtual":true`},
	"disks":    {`"in_use":true`, `"external":true`, `"unreadable":true`},
	"rdma":     {`"management":true`},
	"gpus":     {`"multi_gpu_board":true`},
	"options":  {`"only":["none"]`},
	"sessions": {`"stopped":"interrupt"`, `"from_image":true`},
	"exits":    {`"unreached":true`},
	"nodes":    {`"why":"no route to host"`},
	"fingerprint.json": {
		`"unread":[{"what":"kernel log"}]`, `"unread":[{"what":"disks"}]`, `"unread":[{"what":"PCI bus"}]`,
		`"unread":[{"what":"RDMA adapters"}]`, `"unread":[{"what":"memory error counts"}]`,
		`"unread":[{"what":"PCIe ACS settings"}]`, `"unread":[{"what":"bmc"}]`, `"unread":[{"what":"cables"}]`,
	},
	"step.json": {`"retry":true`},
}

// otherValues gives what a forger might write in a value's place, with no healthy run at hand.
func otherValues(value string) map[string]string {
	if n, err := strconv.ParseFloat(value, 64); err == nil {
		decimals := max(len(path.Ext(value))-1, 0)
		times := func(factor float64) string { return strconv.FormatFloat(n*factor, 'f', decimals, 64) }
		return map[string]string{
			"zeroed": "0", "halved": times(0.5), "raised by 5%": times(1.05), "doubled": times(2), "times 1000": times(1000),
		}
	}
	switch {
	case value == "true" || value == "false":
		return map[string]string{"flipped": strconv.FormatBool(value == "false")}
	case strings.HasPrefix(value, `"`):
		return map[string]string{"emptied": `""`, "reworded": `"other"`}
	}
	return map[string]string{}
}

// otherPart finds the places that are about another part than the fourth of its kind, in which faults are planted.
var otherPart = regexp.MustCompile(`^/(gpus|accelerators|npus|rdma|disks|memory/dimms|memory/edac)/([^3]|\d\d)`)

// kindOf leaves out of a member's name the process or device that it is of.
func kindOf(member string) string {
	if ext := path.Ext(member); ext == ".out" || ext == ".stdout" || ext == ".stderr" {
		return path.Dir(member) + "/" + ext
	}
	return member
}

// changes lists every single edit of a failing run.
func changes(failing, twin sim.Members) (all []singleEdit) {
	sampled := map[string]bool{}
	for _, name := range failing.Names() {
		// One output of each kind stands for those of the healthy parts.
		differs := !bytes.Equal(failing[name], twin[name])
		if !differs && sampled[kindOf(name)] {
			continue
		}
		sampled[kindOf(name)] = true
		own, healthy := split(name, failing[name]), split(name, twin[name])
		// The other reading of the same facts.
		otherName := strings.NewReplacer("host/1/", "host/2/", "host/2/", "host/1/", "host/3/", "host/4/", "host/4/", "host/3/").Replace(name)
		other := split(name, nil)
		if otherName != name {
			other = split(name, failing[otherName])
		}
		whole := func(how string, data []byte, fields ...string) {
			all = append(all, singleEdit{
				member: name, how: how, fields: fields, aimed: differs,
				data: func() []byte { return data },
			})
		}
		whole("removed", nil, gone)
		whole("emptied", []byte{}, gone)
		if differs {
			whole("swapped for the twin's", twin[name], own.differing(healthy, "", wholeMember)...)
		}
		if len(other.data) > 0 && !bytes.Equal(other.data, own.data) {
			whole("swapped for the other reading", other.data, own.differing(other, "", wholeMember)...)
		}
		all = own.addChanges(all, name, healthy, other)
		if strings.HasSuffix(name, ".csv") {
			all = append(all, own.columnChanges(name, healthy)...)
		}
	}
	return all
}

// differing lists a place's own field. In a table or a JSON member, it adds those inside that differ from another sheet's.
func (s *sheet) differing(other *sheet, place, field string) []string {
	fields := []string{field}
	if value, _ := s.value(place); !s.hasFields || place != "" && !isNested(value) {
		return fields
	}
	for _, pair := range [][2]*sheet{{s, other}, {other, s}} {
		for _, at := range pair[0].spots {
			if !strings.HasPrefix(at.place, place+"/") || slices.Contains(fields, at.field) {
				continue
			}
			value, _ := pair[0].value(at.place)
			if theirs, has := pair[1].value(at.place); !has || theirs != value && !isNested(value) {
				fields = append(fields, at.field)
			}
		}
	}
	return fields
}

func isNested(value string) bool {
	return strings.HasPrefix(value, "{") || strings.HasPrefix(value, "[")
}

func (s *sheet) splice(from, to int, with string) func() []byte {
	return func() []byte { return bytes.Join([][]byte{s.data[:from], s.data[to:]}, []byte(with)) }
}

func (s *sheet) addChanges(all []singleEdit, name string, twin, other *sheet) []singleEdit {
	excuse := func(into, place, field string, end int) {
		for _, added := range excuses[into] {
			key, _, _ := strings.Cut(added[1:], `"`)
			all = append(all, singleEdit{
				member: name, place: place, how: "given " + added, fields: []string{strings.TrimPrefix(field+"."+key, ".")},
				data: s.splice(end, end, ","+added),
			})
		}
	}
	excuse(path.Base(name), "", "", bytes.LastIndexByte(s.data, '}'))
	sampled := map[string]bool{}
	for _, at := range s.spots {
		value, _ := s.value(at.place)
		healthy, inTwin := twin.value(at.place)
		theirs, inOther := other.value(at.place)
		aimed := healthy != value || inOther && theirs != value
		if !aimed && (sampled[at.field] && at.field != textLine && at.field != textWord || otherPart.MatchString(at.place)) {
			continue
		}
		sampled[at.field] = true
		add := func(how string, data func() []byte, fields ...string) {
			all = append(all, singleEdit{name, at.place, how, fields, aimed, data})
		}
		if cut := s.splice(at.cutFrom, at.cutTo, ""); at.field == textLine {
			add("removed", cut, gone)
		} else {
			add("removed", cut, at.field)
		}
		if inTwin && healthy != value {
			add("set to the twin's", s.splice(at.from, at.to, healthy), s.differing(twin, at.place, at.field)...)
		}
		if inOther && theirs != value && theirs != healthy {
			add("set to the other reading's", s.splice(at.from, at.to, theirs), s.differing(other, at.place, at.field)...)
		}
		values := otherValues(value)
		for _, how := range slices.Sorted(maps.Keys(values)) {
			if values[how] != value {
				add(how, s.splice(at.from, at.to, values[how]), at.field)
			}
		}
		if strings.HasPrefix(value, "{") {
			excuse(at.field, at.place, at.field, at.to-1)
		}
	}
	return all
}

// columnChanges gives the edits of a whole column of a table.
func (s *sheet) columnChanges(name string, twin *sheet) (all []singleEdit) {
	header, _, _ := bytes.Cut(s.data, []byte("\n"))
	for _, column := range strings.Split(string(header), ",") {
		cells := slices.DeleteFunc(slices.Clone(s.spots), func(at spot) bool { return at.field != column })
		healthy := func(at spot) string { value, _ := twin.value(at.place); return value }
		aimed := slices.ContainsFunc(cells, func(at spot) bool { return healthy(at) != string(s.data[at.from:at.to]) })
		for _, how := range []struct {
			name string
			cell func(spot) string
		}{
			{"column emptied", func(spot) string { return "" }},
			{"column zeroed", func(spot) string { return "0" }},
			{"column set to the twin's", healthy},
		} {
			all = append(all, singleEdit{
				member: name, how: how.name, fields: []string{column}, aimed: aimed,
				data: func() (data []byte) {
					done := 0
					for _, at := range cells {
						data, done = append(append(data, s.data[done:at.from]...), how.cell(at)...), at.to
					}
					return append(data, s.data[done:]...)
				},
			})
		}
	}
	return all
}
