package record

import (
	"bytes"
	"sync"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Unmarshal accepts what encoding/json accepts, and gives the same values. It takes less than half of the
// time, since it passes over the data once. Decoding records is the largest part of an audit. It knows no json.Number.
func Unmarshal(data []byte, target any) error { return json.Unmarshal(data, target, asVersion1) }

var asVersion1 = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

// Decoder is Unmarshal for records that will only be read. Labels, PCI devices and NVLinks repeat, in a node and between
// nodes, so equal ones are decoded once and shared. The zero value is ready to use, from several goroutines at once.
type Decoder struct {
	once    sync.Once
	options json.Options
}

// Unmarshal decodes one record.
func (d *Decoder) Unmarshal(data []byte, target any) error {
	d.once.Do(func() {
		sharing := json.JoinUnmarshalers(shared[Labels](), shared[PCIDevice](), shared[[]NVLink]())
		d.options = json.JoinOptions(asVersion1, json.WithUnmarshalers(sharing))
	})
	return json.Unmarshal(data, target, d.options)
}

// Results decodes a results.json.
func (d *Decoder) Results(data []byte) (Results, error) {
	// Growing the list is slow. A measurement and its labels have a brace each.
	results := Results{Measurements: make([]Measurement, 0, min(bytes.Count(data, []byte("{"))/2, 100_000))}
	err := d.Unmarshal(data, &results)
	return results, err
}

// shared decodes each spelling of a T once.
func shared[T any]() *json.Unmarshalers {
	// A bundle chooses how many spellings there are, so only this many bytes of them are kept.
	room := 1 << 20
	var mu sync.Mutex
	known := map[string]T{}
	return json.UnmarshalFunc(func(raw []byte, target *T) error {
		mu.Lock()
		value, ok := known[string(raw)]
		mu.Unlock()
		if ok {
			*target = value
			return nil
		}
		*target = value
		if err := Unmarshal(raw, target); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if len(raw) <= room {
			known[string(raw)], room = *target, room-len(raw)
		}
		return nil
	})
}
