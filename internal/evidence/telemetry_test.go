package evidence

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// oneMember answers every name with the same bytes.
type oneMember []byte

func (oneMember) Names() []string               { return nil }
func (m oneMember) Read(string) ([]byte, error) { return m, nil }

func TestTelemetryOfManySamplesIsReadWhole(t *testing.T) {
	data := []byte("seconds,gpu,temperature_c\n")
	for i := range maxBuckets + 1 {
		data = fmt.Appendf(data, "%d,GPU-a,%d\n", i, 70+20*(i/maxBuckets))
	}
	ev := Node{Members: oneMember(data), decoded: &decoded{}}
	buckets, err := ev.Telemetry("burn", 1)
	if all := record.MergeBuckets(buckets...); err != nil || len(buckets) > maxBuckets/20 ||
		all.Samples != maxBuckets+1 || all.TemperatureC.Max != 90 {
		t.Errorf("%d buckets come to %+v: %v", len(buckets), all, err)
	}
}

func TestTelemetryKeepsEachGPUsReadingsTogetherAndInOrder(t *testing.T) {
	data := oneMember("seconds,gpu,temperature_c\n1,b,70\n1,a,71\n2,b,71\n2,c,70\n3,a,72\n0,b,73\n4,a,\n")
	ev := Node{Members: data, decoded: &decoded{}}
	buckets, err := ev.Telemetry("burn", 1)
	var got []string
	for _, b := range buckets {
		got = append(got, fmt.Sprint(b.GPU, b.Seconds, b.TemperatureC))
	}
	want := []string{
		"b1 &{1 70 70 70}", "b2 &{1 71 71 71}", "b0 &{1 73 73 73}", "a1 &{1 71 71 71}", "a3 &{1 72 72 72}", "a4 <nil>",
		"c2 &{1 70 70 70}",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q: %v", got, err)
	}
}
