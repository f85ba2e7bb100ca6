// Package collector is a toy source of facts: the tool `toy-fans` prints a line "NAME SERIAL RPM" for each fan.
package collector

import (
	"context"
	"reflect"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

//toy:add "internal/collect/sources/sources.go" "host.Source()," "collector.Source(),"
//toy:replace "manifests/expect.go" "type Expect struct {" "type Expect struct {\nToyFans *int `yaml:\"toy_fans,omitempty\"`"

const (
	name    = "toy-fans"
	chinese = `{"Fan": "风扇", "Toy fans": "玩具风扇", "Rpm before": "之前转速", "Rpm after": "之后转速",
		"it does not turn": "它不转", "Replace the fan.": "更换风扇。"}`
)

type fan struct {
	Name   string `json:"name"`
	Serial string `json:"serial"`
	RPM    *int   `json:"rpm,omitempty"`
}

// Source describes the source.
func Source() collect.Source {
	return collect.Source{
		Name: name, Since: 2, Capture: capture, Read: read, Parts: parts, Rules: []rule.Rule{turning},
		Applies: func(f *record.Fingerprint) bool { return len(fansOf(f)) > 0 },
		Order:   order, AsOrdered: asOrdered, Section: section, Chinese: chinese,
	}
}

func capture(ctx context.Context, m *collect.Machine, _ *record.Fingerprint) collect.Raw {
	raw := collect.Raw{}
	if tool := m.Tool(name); tool != "" {
		raw["list"] = m.Run(ctx, []string{tool})
	}
	return raw
}

func read(raw collect.Raw, f *record.Fingerprint) {
	if raw["list"].Text == "" {
		return
	}
	var fans []fan
	for line := range strings.Lines(raw["list"].Text) {
		if words := strings.Fields(line); len(words) == 3 {
			fans = append(fans, fan{words[0], words[1], collect.Whole(words[2])})
		}
	}
	collect.SetFacts(f, name, fans)
}

func fansOf(f *record.Fingerprint) []fan { return rule.Value(collect.Facts[[]fan](f, name)) }

func parts(f *record.Fingerprint) []collect.Part {
	var all []collect.Part
	for i, fan := range fansOf(f) {
		all = append(all, collect.Part{
			Kind: "Fan", Label: record.PartComponent, ID: fan.Name, Number: strconv.Itoa(i), Serial: fan.Serial,
			Details: func() collect.Details {
				speed := []string{strconv.Itoa(rule.Value(fan.RPM)) + " rpm"}
				return collect.Details{Summary: speed, State: speed}
			},
		})
	}
	return all
}

func turning(c *rule.Check) {
	for _, fan := range fansOf(c.Host) {
		switch {
		case fan.RPM == nil:
			c.Unread(record.Say("fan speeds"), fan.Name)
		case *fan.RPM == 0:
			c.Fault(record.Fail, "fan-stopped", record.Labels{record.PartComponent: fan.Name},
				record.Say("it does not turn"), "Replace the fan.")
		}
	}
}

// key is Expect.ToyFans, which exists only in the toys' build. This package must also compile without it.
func key(order *manifests.Expect) reflect.Value {
	return reflect.ValueOf(order).Elem().FieldByName("ToyFans")
}

func asOrdered(f *record.Fingerprint, order *manifests.Expect) {
	if n := len(fansOf(f)); n > 0 {
		key(order).Set(reflect.ValueOf(&n))
	}
}

func order(c *rule.Check) {
	want, _ := key(c.Expect).Interface().(*int)
	have := len(fansOf(c.Host))
	c.Item("toy_fans", text.Known("%d", want), rule.Held(nil, strconv.Itoa(have), have >= rule.Value(want)))
}

func section(first, last *record.Fingerprint) *collect.Section {
	if fansOf(first) == nil {
		return nil
	}
	after := map[string]*int{}
	for _, fan := range fansOf(last) {
		after[fan.Name] = fan.RPM
	}
	table := collect.Table{Head: []*record.Phrase{record.Say("Fan"), record.Say("Rpm before"), record.Say("Rpm after")}}
	for _, fan := range fansOf(first) {
		table.Row(fan.Name, text.Known("%d", fan.RPM), text.Known("%d", after[fan.Name]))
	}
	return &collect.Section{Title: record.Say("Toy fans"), Tables: []collect.Table{table}}
}
