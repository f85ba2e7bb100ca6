package record

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/text"
)

// BucketHeader is the first row of a telemetry.csv that holds buckets.
func BucketHeader() []string {
	header := []string{"seconds", "gpu", "last_seconds", "samples", "throttle_counts"}
	for _, s := range new(Bucket).sensors() {
		header = append(header, s.column+"_samples", s.column+"_min", s.column+"_mean", s.column+"_max")
	}
	return header
}

// Row gives the cells under BucketHeader. An unread sensor's cells are empty.
func (b Bucket) Row() []string {
	var counts []string
	for _, mask := range slices.Sorted(maps.Keys(b.Throttle)) {
		counts = append(counts, fmt.Sprintf("%d:%d", mask, b.Throttle[mask]))
	}
	short := func(value float64) string { return cell(new(math.Round(value*1000) / 1000)) }
	row := []string{short(b.Seconds), b.GPU, short(b.LastSeconds), strconv.Itoa(b.Samples), strings.Join(counts, " ")}
	for _, s := range b.sensors() {
		if r := *s.field; r != nil {
			row = append(row, strconv.Itoa(r.Samples), short(r.Min), short(r.Mean), short(r.Max))
		} else {
			row = append(row, "", "", "", "")
		}
	}
	return row
}

// ReadTelemetry reads a telemetry.csv of samples or of buckets, row by row, and stops at its first error.
// It ignores columns that it does not know, and a last line without its line break, which is what a power cut leaves.
// Buckets share their equal ranges and masks, so the caller must not change those.
func ReadTelemetry(data []byte) iter.Seq2[Bucket, error] {
	return func(yield func(Bucket, error) bool) {
		file := csv.NewReader(bytes.NewReader(data[:bytes.LastIndexByte(data, '\n')+1]))
		file.ReuseRecord = true
		header, err := file.Read()
		row := newTelemetryRow(header)
		if err == nil && (row.seconds.index < 0 || row.gpu.index < 0) {
			err = errors.New("line 1 does not name the columns seconds and gpu")
		}
		for err == nil {
			if row.cells, err = file.Read(); err != nil {
				break
			}
			if b := row.bucket(); row.err != nil {
				line, _ := file.FieldPos(0)
				err = fmt.Errorf("line %d: %w", line, row.err)
			} else if !yield(b, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(Bucket{}, err)
		}
	}
}

// column is a column's name and its place in a row, which is -1 if the file does not have it.
type column struct {
	name  string
	index int
}

// telemetryRow reads the cells of one row after another, and keeps the first error.
type telemetryRow struct {
	indexes                         map[string]int
	seconds, gpu, samples, throttle column
	sensors                         [sensorCount]column

	cells []string
	err   error

	// An audit reads thousands of rows for each node, and most cells repeat. These let rows share their values.
	last     Bucket
	lastRead [sensorCount]string
	lastMask string
	ranges   map[string]*Range
	gpus     map[string]string
	summed   [sensorCount][4]column
}

func newTelemetryRow(header []string) *telemetryRow {
	r := &telemetryRow{indexes: map[string]int{}, ranges: map[string]*Range{}, gpus: map[string]string{}}
	for i, name := range header {
		r.indexes[strings.ToLower(strings.TrimSpace(name))] = i
	}
	r.seconds, r.gpu = r.column("seconds"), r.column("gpu")
	r.samples, r.throttle = r.column("samples"), r.column("throttle")
	for i, s := range r.last.sensors() {
		r.sensors[i] = r.column(s.column)
		if r.samples.index >= 0 {
			for k, suffix := range []string{"_samples", "_min", "_mean", "_max"} {
				r.summed[i][k] = r.column(s.column + suffix)
			}
		}
	}
	return r
}

func (r *telemetryRow) column(name string) column {
	if i, ok := r.indexes[name]; ok {
		return column{name, i}
	}
	return column{name, -1}
}

func (r *telemetryRow) cell(c column) string {
	if c.index < 0 {
		return ""
	}
	return strings.TrimSpace(r.cells[c.index])
}

func (r *telemetryRow) require(ok bool, c column, want string) {
	if !ok && r.err == nil {
		r.err = fmt.Errorf("%s is %q, not %s", c.name, text.Clip(r.cell(c), 40), want)
	}
}

// number is bounded, so that no sum of them overflows.
func (r *telemetryRow) number(c column) float64 {
	value, err := strconv.ParseFloat(r.cell(c), 64)
	r.require(err == nil && math.Abs(value) <= 1e12, c, "a number that a sensor or clock gives")
	return value
}

func (r *telemetryRow) count(c column, most int) int {
	n, err := strconv.Atoi(r.cell(c))
	r.require(err == nil && n >= 1 && n <= most, c, "a count of the row's samples")
	return n
}

func (r *telemetryRow) bucket() Bucket {
	seconds := r.number(r.seconds)
	gpu, known := r.gpus[r.cell(r.gpu)]
	if !known {
		gpu = strings.Clone(r.cell(r.gpu))
		r.gpus[gpu] = gpu
	}
	if r.samples.index >= 0 {
		return r.readBucket(seconds, gpu)
	}
	return r.readSample(seconds, gpu)
}

// readSample starts from the previous sample, and parses only the cells that differ.
func (r *telemetryRow) readSample(seconds float64, gpu string) Bucket {
	b := &r.last
	b.Seconds, b.LastSeconds, b.GPU, b.Samples = seconds, seconds, gpu, 1
	for i, s := range b.sensors() {
		cell := r.cell(r.sensors[i])
		if cell == r.lastRead[i] {
			continue
		}
		r.lastRead[i], *s.field = cell, r.ranges[cell]
		if cell != "" && *s.field == nil {
			*s.field = rangeOf(new(r.number(r.sensors[i])))
			// Whole numbers repeat most, and there are few that are this short.
			if len(cell) <= 4 {
				r.ranges[strings.Clone(cell)] = *s.field
			}
		}
	}
	if cell := r.cell(r.throttle); cell != r.lastMask {
		r.lastMask, b.Throttle = cell, nil
		if cell != "" {
			// Sample.Row rounds a mask with every bit set up to 2⁶⁴, which reads as that mask again.
			mask, err := strconv.ParseUint(cell, 10, 64)
			r.require(err == nil || cell == "18446744073709552000", r.throttle, "a bit mask")
			b.Throttle = map[uint64]int{mask: 1}
		}
	}
	return *b
}

func (r *telemetryRow) readBucket(seconds float64, gpu string) Bucket {
	last := r.column("last_seconds")
	b := Bucket{Seconds: seconds, GPU: gpu, LastSeconds: r.number(last), Samples: r.count(r.samples, math.MaxInt32)}
	r.require(b.LastSeconds >= b.Seconds, last, "at or after seconds")
	for i, s := range b.sensors() {
		samples, least, mean, most := r.summed[i][0], r.summed[i][1], r.summed[i][2], r.summed[i][3]
		if r.cell(samples) == "" {
			continue
		}
		read := Range{
			Samples: r.count(samples, b.Samples),
			Min:     r.number(least),
			Mean:    r.number(mean),
			Max:     r.number(most),
		}
		r.require(read.Min <= read.Mean && read.Mean <= read.Max, mean, "between the least and the greatest")
		*s.field = &read
	}
	counts, left := r.column("throttle_counts"), b.Samples
	for pair := range strings.FieldsSeq(r.cell(counts)) {
		before, after, _ := strings.Cut(pair, ":")
		mask, maskErr := strconv.ParseUint(before, 10, 64)
		n, err := strconv.Atoi(after)
		valid := maskErr == nil && err == nil && n >= 1 && n <= left
		r.require(valid, counts, "pairs like 4:60 that count the row's samples")
		if b.Throttle == nil {
			b.Throttle = map[uint64]int{}
		}
		b.Throttle[mask] += n
		left -= n
	}
	return b
}
