package api

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzRunRequest(f *testing.F) {
	for _, seed := range []string{`{}`, `{"suite": " auto "}`, `{"Replay": "ab", "suite": "x"}`, `{"replay": "ab", "node": "gpu1"}`, `{"engine": "process"}`, "\xff\xfe{\x00}\x00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		request, err := readRunRequest(bytes.NewReader(body))
		if err != nil {
			return
		}
		clean, _ := json.Marshal(request)
		if again, err := readRunRequest(bytes.NewReader(clean)); err != nil || again != request {
			t.Errorf("%+v reads back as %+v: %v", request, again, err)
		}
	})
}
