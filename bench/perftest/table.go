package perftest

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
)

// The columns that are read, named as the headers have them.
const (
	columnBytes      = "#bytes"
	columnIterations = "#iterations"
	columnAverage    = "BW average"
	columnRate       = "MsgRate"
	columnMean       = "t_avg"
	columnMedian     = "t_typical"
	columnP99        = "99% percentile"
)

// gbpsPerMiB converts both "MiB/sec" and "MB/sec", which perftest printed for the same unit until 2024.
const gbpsPerMiB = 8 * (1 << 20) / 1e9

type column struct{ name, unit string }

var columnHead = regexp.MustCompile(`^(?:(#\w+|tps average)|([^\s\[\]#][^\[\]#]*)\[([^\[\]]*)\])`)

// parseHeader gives nil for a header that is damaged, or whose units are not known.
func parseHeader(line string) []column {
	if len(line) > 400 {
		return nil
	}
	var columns []column
	measures := false
	for rest := strings.TrimSpace(line); rest != ""; {
		match := columnHead.FindStringSubmatch(rest)
		if match == nil {
			return nil
		}
		rest = strings.TrimSpace(rest[len(match[0]):])
		c := column{strings.Join(strings.Fields(match[1]+match[2]), " "), match[3]}
		switch c.name {
		case columnAverage:
			measures = true
			if !slices.Contains([]string{"Gb/sec", "MiB/sec", "MB/sec"}, c.unit) {
				return nil
			}
		case columnMean, columnMedian, columnP99:
			measures = true
			if c.unit != "usec" {
				return nil
			}
		}
		columns = append(columns, c)
	}
	if !measures || columns[0].name != columnBytes {
		return nil
	}
	return columns
}

// row is one line of results.
type row struct {
	size, iterations int64
	// direction is set in the extra tables of --report-both.
	direction string
	// A figure is in its metric's unit, and 0 if the table lacks it.
	gbps, mean, median, p99 float64
}

// Why a row gives no figure.
const (
	rowDamaged   = "is cut short or mixed with other output"
	rowUntimed   = "has no usable figure, as when perftest cannot tell the CPU's frequency"
	rowMismatch  = "has a bandwidth that is not its size times its message rate, so its unit is in doubt"
	rowNoTraffic = "shows that not one message got through"
)

// parseRow reads as many words as there are columns.
func parseRow(columns []column, words []string) (r row, fault string) {
	var rate, unit, step float64
	hasRate, timed := false, true
	for i, c := range columns {
		value, ok := bench.Number(words[i])
		switch {
		case c.name[0] == '#':
			if !ok || value < 0 || value != math.Trunc(value) || value > 1<<53 {
				return r, rowDamaged
			}
		case slices.Contains([]string{"nan", "inf", "n/a"}, strings.ToLower(strings.TrimPrefix(words[i], "-"))):
			value = 0
		case !ok || value < 0 || !complete(words[i], c.unit):
			return r, rowDamaged
		}
		switch c.name {
		case columnBytes:
			r.size = int64(value)
		case columnIterations:
			r.iterations = int64(value)
		case columnAverage:
			unit, step, timed = gbpsPerMiB, 0.01, ok
			if c.unit == "Gb/sec" {
				unit = 1
			}
			r.gbps = value * unit
		case columnRate:
			rate, hasRate = value, true
		case columnMean:
			r.mean, timed = value, timed && value > 0
		case columnMedian:
			r.median, timed = value, timed && value > 0
		case columnP99:
			r.p99, timed = value, timed && value > 0
		}
	}
	byRate := gbpsAt(r.size, rate)
	switch {
	case r.iterations == 0:
		return r, rowNoTraffic
	case !timed || unit > 0 && r.gbps == 0 && byRate == 0:
		return r, rowUntimed
	case hasRate && !agrees(r.gbps, step*unit, r.size, rate):
		return r, rowMismatch
	case r.gbps == 0:
		// Two decimals round the smallest messages' bandwidth away.
		r.gbps = byRate
	}
	return r, ""
}

// complete reports whether a number has all the decimals that perftest prints.
func complete(word, unit string) bool {
	_, decimals, _ := strings.Cut(word, ".")
	return strings.ContainsAny(word, "eE") || len(decimals) == 6 || len(decimals) == 2 && unit != "Mpps"
}

func gbpsAt(size int64, mpps float64) float64 { return float64(size) * mpps * 8 / 1e3 }

// agrees compares a bandwidth with its message rate, allowing for the last digit of each.
func agrees(gbps, lastDigit float64, size int64, mpps float64) bool {
	return math.Abs(gbps-gbpsAt(size, mpps)) <= lastDigit+gbpsAt(size, 1e-6)+gbps/100
}

// figures gives the row's measurements.
func (r row) figures(each func(bench.Metric, float64)) {
	for i, value := range []float64{r.gbps, r.mean, r.median, r.p99} {
		if value > 0 {
			each([]bench.Metric{bandwidth(), latency(""), latency("_median"), latency("_p99")}[i], value)
		}
	}
}
