package bench

import (
	"math"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

func TestFloodOfBadLinesStaysSmallAndHidesNoFailure(t *testing.T) {
	var r, merged Reading
	ReadEvents(&r, strings.Repeat("junk\n", 100_000)+`{"event":"result"}`, func(string, struct{}) { r.Add(record.Fail, nil, "wrong") })
	merged.Merge(r, nil)
	merged.Merge(r, nil)
	if len(r.Problems) != maxProblems+2 || len(merged.Problems) != maxProblems+3 || merged.Status() != record.Fail {
		t.Errorf("there are %d problems, %d when merged twice, and the worst is %s", len(r.Problems), len(merged.Problems), merged.Status())
	}
}

func TestMeasureRoundsAndRefusesWhatIsNoNumber(t *testing.T) {
	var r Reading
	for _, value := range []float64{math.Nextafter(0.3, 1), math.NaN(), math.Inf(1)} {
		r.Measure(Metric{Name: "rate"}, value, nil)
	}
	if len(r.Measurements) != 1 || r.Measurements[0].Value != 0.3 || len(r.Problems) != 2 || r.Status() != record.Incomplete {
		t.Errorf("got %+v", r)
	}
}
