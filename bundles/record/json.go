package record

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Unmarshal accepts what encoding/json accepts, and gives the same values. It takes less than half of the
// time, since it passes over the data once. Decoding records is the largest part of an audit.
func Unmarshal(data []byte, target any) error { return json.Unmarshal(data, target, asVersion1) }

var asVersion1 = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

// UnmarshalResults is Unmarshal for results that will only be read. Equal labels share one map, since most repeat.
func UnmarshalResults(data []byte) (Results, error) {
	known := map[string]Labels{}
	share := json.UnmarshalFunc(func(raw []byte, labels *Labels) error {
		if shared, ok := known[string(raw)]; ok {
			*labels = shared
			return nil
		}
		var read Labels
		err := Unmarshal(raw, &read)
		known[string(raw)], *labels = read, read
		return err
	})
	var results Results
	err := json.Unmarshal(data, &results, asVersion1, json.WithUnmarshalers(share))
	return results, err
}

// Encodes reports whether data is what encoding/json writes for value, with any indentation.
func Encodes(data []byte, value any) bool {
	written, err := json.Marshal(value, asVersion1)
	compact := jsontext.Value(bytes.Clone(data))
	return err == nil && compact.Compact() == nil && bytes.Equal(compact, written)
}
