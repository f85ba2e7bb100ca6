package dmi

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
)

// word is a string or a number. The tool writes some values either way.
type word string

func (w *word) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(w))
	}
	*w = word(data)
	return nil
}

// in reads a value such as "198.9 GB/s", which must have this unit.
func (w word) in(unit string) (float64, bool) {
	digits, has := strings.CutSuffix(string(w), " "+unit)
	value, ok := number(digits)
	return value, has && ok
}

type copyResult struct{ Size, Bandwidth word }

type bandwidthTest struct {
	Type    string
	Device  word `json:"device_id"`
	Source  word `json:"source_device_id"`
	Target  word `json:"target_device_id"`
	Results []copyResult
}

type document struct {
	Power      map[string]word `json:"computing_power"`
	Bandwidths []bandwidthTest
	Groups     []struct {
		Items []struct {
			Name   string `json:"item_name"`
			Result string `json:"item_result"`
			// Info is a string or a list.
			Info any `json:"item_info"`
		} `json:"sub_items"`
	} `json:"DiagnosisItems"`
	Error *struct{ Code, Description word }
}

// document reads what --fmt json prints, and says how many lines that took.
func (l *log) document(lines []string) int {
	var d document
	used, err := bench.DecodeJSON(lines, &d)
	if err != nil {
		l.unread = append(l.unread, strings.Join(strings.Fields(strings.Join(lines[:min(used, 5)], " ")), " "))
		return used
	}
	if d.Error != nil {
		l.errors = append(l.errors, fmt.Sprintf("%s (code %s)", d.Error.Description, d.Error.Code))
	}
	for _, key := range slices.Sorted(maps.Keys(d.Power)) {
		name := strings.ToUpper(strings.Replace(key, "_", "@", 1))
		watts := strings.TrimSuffix(string(d.Power["power"]), " W")
		if rateColumn.MatchString(name) && !l.product(string(d.Power["device_id"]), name, string(d.Power[key]), watts) {
			l.unread = append(l.unread, key+": "+string(d.Power[key]))
		}
	}
	for _, test := range d.Bandwidths {
		l.bandwidths(test)
	}
	for _, group := range d.Groups {
		for _, found := range group.Items {
			l.items = append(l.items, item{found.Name, found.Result, notesOf(found.Info)})
		}
	}
	return used
}

func (l *log) bandwidths(test bandwidthTest) {
	s := sweepOf(test.Type)
	s.device, s.peer, s.bytes = string(test.Device), string(test.Target), -1
	if test.Source != "" {
		s.device = string(test.Source)
	}
	for _, result := range test.Results {
		rate, ok := result.Bandwidth.in("GB/s")
		if !ok {
			l.unread = append(l.unread, "bandwidth: "+string(result.Bandwidth))
			return
		}
		bytes, _ := result.Size.in("Bytes")
		if gigabytes, ok := result.Size.in("GB"); ok {
			bytes = gigabytes * 1e9
		}
		if bytes >= s.bytes {
			s.bytes, s.rate = bytes, rate
		}
	}
	if len(test.Results) == 0 {
		l.unread = append(l.unread, "results: []")
		return
	}
	l.sweeps = append(l.sweeps, s)
}

func notesOf(info any) (notes []string) {
	list, isList := info.([]any)
	if !isList && info != nil {
		list = []any{info}
	}
	for _, note := range list {
		notes = append(notes, fmt.Sprint(note))
	}
	return notes
}
