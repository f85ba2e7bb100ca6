package custom

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Figure says how to read one metric from the standard output.
type Figure struct {
	Name string `yaml:"name"`
	// Unit is that of the number as printed.
	Unit string `yaml:"unit,omitempty"`
	// Pattern has one group, around the number. Every match is a measurement.
	Pattern string `yaml:"pattern,omitempty"`
	// JSON is a path of keys and list indexes, such as jobs.0.read.bw. A * takes every item of a list.
	JSON string `yaml:"json,omitempty"`
}

// labelIndex tells apart several figures of one metric, counting from 0.
const labelIndex = "index"

var metricName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,39}$`)

// compile lets ^ and $ match at each line.
func compile(pattern string) (*regexp.Regexp, error) { return regexp.Compile("(?m)" + pattern) }

func (p *Params) checkReading() error {
	for _, rule := range [][2]string{{"require", p.Require}, {"reject", p.Reject}} {
		if pattern, err := compile(rule[1]); err != nil {
			return bench.Invalid(rule[0], "%v", err)
		} else if rule[1] != "" && pattern.MatchString("") {
			return bench.Invalid(rule[0], "%q matches empty output too: name some text that must be there", rule[1])
		}
	}
	if p.Require == "" && len(p.Figures) == 0 {
		return bench.Invalid("metrics",
			"an exit code alone proves nothing: give metrics to read, or require a line of output")
	}
	for i := range p.Figures {
		figure := &p.Figures[i]
		figure.Name = strings.ToLower(strings.TrimSpace(figure.Name))
		err := figure.check()
		if slices.ContainsFunc(p.Figures[:i], func(f Figure) bool { return f.Name == figure.Name }) {
			err = errors.New("two metrics have this name")
		}
		if err != nil {
			return bench.Invalid("metrics", "%q: %v", figure.Name, err)
		}
	}
	return nil
}

func (f *Figure) check() error {
	var unit manifests.Quantity
	if err := unit.UnmarshalText([]byte("1 " + f.Unit)); err != nil {
		return fmt.Errorf("unit: %w", err)
	}
	f.Unit = unit.Unit
	pattern, err := compile(f.Pattern)
	switch {
	case !metricName.MatchString(f.Name):
		return errors.New("a metric needs a name of letters, digits, '_' and '-'")
	case (f.Pattern == "") == (f.JSON == ""):
		return errors.New("give either a pattern or a json path")
	case err != nil:
		return err
	case f.Pattern != "" && pattern.NumSubexp() != 1:
		return errors.New(`the pattern needs exactly one group, around the number, such as 'rate: (\S+)'`)
	}
	return nil
}

func (f Figure) metric() bench.Metric {
	return bench.Metric{Name: f.Name, Unit: f.Unit, Labels: []string{bench.LabelGPU, bench.LabelNPU, labelIndex}}
}

// onlyLimits gives no level: only the suite knows what a site's figure should be.
func onlyLimits(record.Measurement, bench.Scene) bench.Level { return bench.Level{NoPeers: true} }

// Metrics implements bench.Benchmark.
func (p *Params) Metrics() []bench.Metric {
	metrics := make([]bench.Metric, len(p.Figures))
	for i, figure := range p.Figures {
		metrics[i] = figure.metric()
		metrics[i].Floor = &bench.Floor{Since: 1, Of: onlyLimits, OfAccelerators: p.GPUs != none || p.NPUs != none}
	}
	return metrics
}

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return bench.ReadEach(step, outputs, func(_ record.Process, output bench.Output) bench.Reading {
		var r bench.Reading
		p.require(&r, output)
		p.reject(&r, output)
		p.measure(&r, output)
		return r
	})
}

func (p *Params) reject(r *bench.Reading, output bench.Output) {
	if rejected, _ := compile(p.Reject); p.Reject != "" {
		both := bench.Text(output.Stdout) + "\n" + bench.Text(output.Stderr)
		if found := rejected.FindStringSubmatch(both); found != nil {
			r.Add(record.Fail, nil, "the output has %q, which the suite rejects", found[0])
		}
	}
}

func (p *Params) require(r *bench.Reading, output bench.Output) {
	if required, _ := compile(p.Require); !required.MatchString(bench.Text(output.Stdout)) {
		r.Add(record.Incomplete, nil, "the output has nothing that matches %q", p.Require)
	}
}

func (p *Params) measure(r *bench.Reading, output bench.Output) {
	stdout := bench.Text(output.Stdout)
	if output.Exit.CutOff() {
		// The last line may stop in the middle of a number.
		stdout = stdout[:strings.LastIndex(stdout, "\n")+1]
	}
	for _, figure := range p.Figures {
		figure.read(r, stdout)
	}
}

// maxFigures keeps a pattern that matches every line from swamping the results.
const maxFigures = 10_000

func (f Figure) read(r *bench.Reading, stdout string) {
	var numbers []string
	if f.Pattern != "" {
		pattern, _ := compile(f.Pattern)
		for _, match := range pattern.FindAllStringSubmatch(stdout, maxFigures+1) {
			numbers = append(numbers, match[1])
		}
	} else {
		numbers = follow(firstJSON(stdout), strings.Split(f.JSON, "."))
	}
	if len(numbers) == 0 || len(numbers) > maxFigures {
		r.Add(record.Incomplete, nil, "the output gives %s no figure, or over %d", f.Name, maxFigures)
		return
	}
	for i, number := range numbers {
		labels := record.Labels{}
		if len(numbers) > 1 {
			labels[labelIndex] = strconv.Itoa(i)
		}
		if value, err := strconv.ParseFloat(strings.TrimSpace(number), 64); err != nil {
			r.Add(record.Incomplete, labels, "%s is %q, which is not a number", f.Name, number)
		} else {
			r.Measure(f.metric(), value, labels)
		}
	}
}

// firstJSON decodes the first value that starts a line, since tools print banners before theirs.
func firstJSON(output string) any {
	offset, tries := 0, 0
	for line := range strings.Lines(output) {
		if tries < 100 && (line[0] == '{' || line[0] == '[') {
			tries++
			var value any
			decoder := json.NewDecoder(strings.NewReader(output[offset:]))
			decoder.UseNumber()
			if decoder.Decode(&value) == nil {
				return value
			}
		}
		offset += len(line)
	}
	return nil
}

// follow returns what the path leads to, as text. Under a *, an item that
// lacks the rest of the path gives "missing", so that it is not passed over.
func follow(value any, path []string) []string {
	if value == nil {
		return nil
	}
	if len(path) == 0 {
		return []string{text.Clip(fmt.Sprint(value), 80)}
	}
	switch value := value.(type) {
	case map[string]any:
		// A key may have dots of its own, as fio's percentiles do.
		for n := 1; n <= len(path); n++ {
			if inner, ok := value[strings.Join(path[:n], ".")]; ok {
				return follow(inner, path[n:])
			}
		}
	case []any:
		if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(value) {
			return follow(value[i], path[1:])
		} else if path[0] != "*" {
			return nil
		}
		var found []string
		for _, item := range value {
			more := follow(item, path[1:])
			if len(more) == 0 {
				more = []string{"missing"}
			}
			found = append(found, more...)
		}
		return found
	}
	return nil
}
