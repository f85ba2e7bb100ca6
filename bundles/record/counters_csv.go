package record

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// ReadingHeader is the first row of counters.csv.
func ReadingHeader() []string {
	return []string{
		"seconds", "gpu", "occasion", "detail",
		"energy_j", "power_cap_s", "software_thermal_s", "hardware_thermal_s", "power_brake_s",
		"pcie_generation", "pcie_width", "counters", "errors", "listening", "xids",
	}
}

// Row gives the cells under ReadingHeader. An unknown value is an empty cell.
func (r Reading) Row() []string {
	var errs, xids []string
	for _, name := range slices.Sorted(maps.Keys(r.Errors)) {
		errs = append(errs, fmt.Sprintf("%s:%d", name, r.Errors[name]))
	}
	for _, xid := range r.Xids {
		xids = append(xids, strconv.Itoa(xid))
	}
	return []string{
		strconv.FormatFloat(r.Seconds, 'f', 3, 64), r.GPU, string(r.Occasion), r.Detail,
		cell(r.EnergyJoules), cell(r.PowerCapSeconds), cell(r.SoftwareThermalSeconds),
		cell(r.HardwareThermalSeconds), cell(r.PowerBrakeSeconds), cell(r.PCIeGeneration), cell(r.PCIeWidth),
		strconv.Itoa(r.Counters), strings.Join(errs, " "), strconv.FormatBool(r.Listening), strings.Join(xids, " "),
	}
}

// usualGPUs only sizes the first allocations.
const usualGPUs = 8

// ReadCounters reads a counters.csv. It ignores further columns, and a last line without
// its line break, which is what a power cut leaves. With an error, it gives the rows before that.
func ReadCounters(data []byte, mostRows int) (Readings, error) {
	file := csv.NewReader(bytes.NewReader(data[:bytes.LastIndexByte(data, '\n')+1]))
	file.ReuseRecord = true
	names := ReadingHeader()
	cells, err := file.Read()
	if err == nil && !slices.Equal(cells[:min(len(cells), len(names))], names) {
		err = fmt.Errorf("line 1 does not name the columns %s", strings.Join(names, ","))
	}
	readings, lines := Readings{}, bytes.Count(data, []byte("\n"))
	for rows := 0; err == nil; rows++ {
		if cells, err = file.Read(); err != nil {
			break
		}
		row := readingRow{cells: cells}
		r := row.reading()
		line, _ := file.FieldPos(0)
		switch {
		case row.bad != 0:
			err = fmt.Errorf("line %d: %s is nothing that a driver gives", line, names[row.bad-1])
		case rows >= mostRows:
			err = fmt.Errorf("line %d is over the limit on a run's readings", line)
		default:
			own := readings[r.GPU]
			if own == nil && len(readings) < usualGPUs {
				own = make([]Reading, 0, min(lines/usualGPUs, 1024))
			}
			readings[r.GPU] = append(own, r)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return readings, err
}

// readingRow reads one cell after another. bad numbers, from 1, the first that it could not read.
type readingRow struct {
	cells   []string
	at, bad int
}

func (r *readingRow) next() string {
	r.at++
	return r.cells[r.at-1]
}

func (r *readingRow) require(ok bool) {
	if !ok && r.bad == 0 {
		r.bad = r.at
	}
}

// number takes all that a counter of 64 bits can hold, since a faulty driver may give any of it.
func (r *readingRow) number(written string) float64 {
	value, err := strconv.ParseFloat(written, 64)
	r.require(err == nil && value >= 0 && value <= 1<<64)
	return value
}

func (r *readingRow) whole(written string) int {
	n, err := strconv.Atoi(written)
	r.require(err == nil && n >= 0)
	return n
}

func optional[T any](written string, read func(string) T) *T {
	if written == "" {
		return nil
	}
	return new(read(written))
}

func (r *readingRow) reading() (to Reading) {
	to.Seconds, to.GPU, to.Occasion, to.Detail = r.number(r.next()), r.next(), Occasion(r.next()), r.next()
	for _, total := range [...]**float64{
		&to.EnergyJoules, &to.PowerCapSeconds, &to.SoftwareThermalSeconds, &to.HardwareThermalSeconds, &to.PowerBrakeSeconds,
	} {
		*total = optional(r.next(), r.number)
	}
	to.PCIeGeneration, to.PCIeWidth = optional(r.next(), r.whole), optional(r.next(), r.whole)
	to.Counters = r.whole(r.next())
	for pair := range strings.FieldsSeq(r.next()) {
		name, count, _ := strings.Cut(pair, ":")
		n, err := strconv.ParseUint(count, 10, 64)
		r.require(err == nil && len(to.Errors) < min(to.Counters, mostCounters))
		if r.bad != 0 {
			break
		} else if to.Errors == nil {
			to.Errors = map[string]uint64{}
		}
		to.Errors[name] = n
	}
	listening, err := strconv.ParseBool(r.next())
	r.require(err == nil)
	to.Listening = listening
	for xid := range strings.FieldsSeq(r.next()) {
		if r.require(len(to.Xids) < MostXids); r.bad != 0 {
			break
		}
		to.Xids = append(to.Xids, r.whole(xid))
	}
	return to
}

// mostCounters is more than a GPU has.
const mostCounters = 2048

// MostXids is more than NVIDIA has numbers.
const MostXids = 256
