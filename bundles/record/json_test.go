package record_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// decodesAlike checks that encoding/json accepts and refuses the same data, and gives the same value.
func decodesAlike[T any](t *testing.T, data []byte, got T, err error) {
	var want T
	wantErr := json.Unmarshal(data, &want)
	if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
		t.Errorf("%q gives %+v and %v, and encoding/json gives %+v and %v", data, got, err, want, wantErr)
	}
}

func FuzzUnmarshal(f *testing.F) {
	for _, seed := range []string{
		`{"id":"a","seed":"18446744073709551615","sessions":[{"started":"2026-03-02T08:00:00+08:00","seconds":null}]}`,
		`{"ID":"a","id":"b","unknown":[1,{}],"options":{"only":[]}}`,
		"{\"id\":\"\xff\"}", `{"seed":7}`, `{"id":"a"} {}`, `{"id":`, `null`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var run record.Run
		err := record.Unmarshal(data, &run)
		decodesAlike(t, data, run, err)
	})
}

func TestUnmarshalResults(t *testing.T) {
	for _, data := range []string{
		`{"measurements":[{"labels":{"a":"1"}},{"labels":{"a":"2"}},{"labels":{"a":"1"}},{"labels":null},{"labels":{}}]}`,
		`{"measurements":[{"value":1.5,"step":"s"}],"findings":[{"labels":{"a":"1"},"mend":"x"}]}`,
		`{"measurements":[{"labels":{"a":1}}]}`,
		`{"measurements":[{"value":"1"}]}`,
	} {
		results, err := new(record.Decoder).Results([]byte(data))
		decodesAlike(t, []byte(data), results, err)
	}
}

func TestADecoderSharesOnlyWhatIsEqual(t *testing.T) {
	const gpu = `{"pci":{"address":"a","path":["p"]},"nvlinks":[{"index":0,"errors":{"crc":%d}}]}`
	var d record.Decoder
	var hosts []record.Fingerprint
	for _, crc := range []int{0, 0, 7} {
		data := fmt.Appendf(nil, `{"gpus":[`+gpu+`,{"nvlinks":null}],"disks":[{"pci":null},{"pci":{"address":"b"}}]}`, crc)
		var host record.Fingerprint
		err := d.Unmarshal(data, &host)
		decodesAlike(t, data, host, err)
		hosts = append(hosts, host)
	}
	if &hosts[0].GPUs[0].NVLinks[0] != &hosts[1].GPUs[0].NVLinks[0] {
		t.Error("equal links were decoded twice")
	}
	for range 2 {
		if d.Unmarshal([]byte(`{"gpus":[{"nvlinks":[{"index":"0"}]}]}`), new(record.Fingerprint)) == nil {
			t.Error("a link with a bad index was accepted")
		}
	}
}

func TestOnlyAFrozenFingerprintKeepsWhatIsDerived(t *testing.T) {
	calls := 0
	name := func(f *record.Fingerprint) string {
		return record.Derive(f, "name", func(f *record.Fingerprint) string { calls++; return f.Hostname })
	}
	host := &record.Fingerprint{Hostname: "a"}
	before := name(host)
	host.Hostname = "b"
	host.Freeze()
	other := *host
	other.Hostname = "c"
	if got := before + name(host) + name(&other) + name(host); got != "abcb" || calls != 3 {
		t.Errorf("got %s after %d calls", got, calls)
	}
}
