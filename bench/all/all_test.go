package all

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
)

func TestEveryMetricHasItsOwnTolerance(t *testing.T) {
	for _, definition := range slices.Concat(Benchmarks(), Cluster()) {
		for _, metric := range definition.New().Metrics() {
			if metric.Tolerance.Better == "" || metric.Ungraded != "" && !metric.Tolerance.Advisory {
				t.Errorf("%s %s: %+v", definition.Name, metric.Name, metric.Tolerance)
			}
		}
	}
}

func TestHeadlinesFitTheMetrics(t *testing.T) {
	for _, definition := range List() {
		metrics := definition.New().Metrics()
		for _, h := range definition.Headlines {
			var ungraded []bool
			for _, remark := range append(h.Remarks, bench.Remark{Metric: h.Metric}) {
				i := slices.IndexFunc(metrics, func(m bench.Metric) bool { return m.Name == remark.Metric })
				if i < 0 {
					t.Fatalf("%s has no metric %s", definition.Name, remark.Metric)
				}
				ungraded = append(ungraded, metrics[i].Ungraded != "")
			}
			if len(slices.Compact(ungraded)) > 1 {
				t.Errorf("the row of %s %s mixes graded and ungraded metrics", definition.Name, h.Metric)
			}
		}
	}
}

// A report has one catalogue, so a second translation of a format would replace the first.
func TestBenchmarksAgreeOnSharedWording(t *testing.T) {
	seen := map[string]string{}
	for _, definition := range List() {
		var wording map[string]string
		if definition.Chinese == "" {
			continue
		}
		if err := json.Unmarshal([]byte(definition.Chinese), &wording); err != nil {
			t.Errorf("%s: %v", definition.Name, err)
		}
		for english, chinese := range wording {
			if earlier, ok := seen[english]; ok && earlier != chinese {
				t.Errorf("%s translates %q as %q, and another benchmark as %q", definition.Name, english, chinese, earlier)
			}
			seen[english] = chinese
		}
	}
}

func TestNamesAreUnique(t *testing.T) {
	seen, images := map[[2]string]bool{}, map[string]*bench.Image{}
	once := func(kind, name string) {
		if seen[[2]string{kind, name}] {
			t.Errorf("the %s %s is listed twice", kind, name)
		}
		seen[[2]string{kind, name}] = true
	}
	for _, definition := range List() {
		once("benchmark", definition.Name)
		// Benchmarks may share an image, if they describe it alike.
		if definition.Image != nil && !reflect.DeepEqual(images[definition.Image.Name], definition.Image) {
			images[definition.Image.Name] = definition.Image
			once("image", definition.Image.Name)
		}
		if definition.Tool != nil {
			once("tool", definition.Tool.Name)
		}
	}
}
