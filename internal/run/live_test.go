package run

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench/soak"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/progress"
)

type shown struct {
	notes  []progress.Event
	status string
}

func (s *shown) show(event progress.Event) {
	if event.Kind == progress.StepStatus {
		s.status = event.Message
	} else {
		s.notes = append(s.notes, event)
	}
}

func TestLiveStatus(t *testing.T) {
	got := &shown{}
	l := newLive(soak.Definition().New(), got.show)
	var kept bytes.Buffer
	a := l.tee(record.Process{Name: "a", Labels: record.Labels{"gpu": "0000:1a:00.0"}}, &kept)
	b := l.tee(record.Process{Name: "b"}, &bytes.Buffer{})
	const start = `{"event":"start","m":10000,"n":10000,"k":5000,"wrong":0}` + "\n"
	first := strings.Repeat("x", 3*maxLiveLine) + "\n" + start + `{"event":"progress","seconds":5,"products":3000}` + "\n"
	for piece := range slices.Chunk([]byte(first), 7) {
		_, _ = a.Write(piece)
	}
	_, _ = b.Write([]byte(start + `{"event":"progress","seconds":5,"products":3250}` + "\n"))
	l.sample(record.Sample{GPU: "GPU-a", TemperatureC: new(71)})
	l.sample(record.Sample{GPU: "GPU-b", TemperatureC: new(65)})
	if got.status != "600-650 TFLOPS, 71 °C, 0 wrong" || len(got.notes) > 0 || kept.String() != first {
		t.Errorf("got %+v, and %d of %d bytes were kept", got, kept.Len(), len(first))
	}

	l.sample(record.Sample{GPU: "GPU-a"})
	_, _ = a.Write([]byte(`{"event":"progress","wrong_products":1}` + "\n" + `{"event":"progress","wrong_products":2}` + "\n"))
	if got.status != "2 WRONG results, 650 TFLOPS, 65 °C" || len(got.notes) != 1 ||
		got.notes[0].Code != progress.WrongResult || !strings.Contains(got.notes[0].Message, "0000:1a:00.0") {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyLongStepsGetBuckets(t *testing.T) {
	for seconds, wantRows := range map[float64]int{longStep: 130, longStep + 1: 3} {
		var file bytes.Buffer
		add, finish := writeTelemetry(&file, seconds > longStep, false)
		for i := range 130 {
			add(record.Sample{Seconds: float64(i) / 2, GPU: "GPU-a"})
		}
		if written := bytes.Count(file.Bytes(), []byte("\n")); written < wantRows {
			t.Errorf("%g s: only %d lines would outlast a power cut", seconds, written)
		}
		if err := finish(); err != nil {
			t.Fatal(err)
		}
		rows, samples := 0, 0
		for b, err := range record.ReadTelemetry(file.Bytes()) {
			if err != nil {
				t.Fatal(err)
			}
			rows, samples = rows+1, samples+b.Samples
		}
		if rows != wantRows || samples != 130 {
			t.Errorf("%g s: %d rows hold %d samples", seconds, rows, samples)
		}
	}
}
