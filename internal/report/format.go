package report

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// figure gives four significant digits, and never an exponent. What rounds up to 100.0 counts as that size.
func figure(value float64) string {
	decimals := 0
	if size := math.Abs(value) * 1.00005; size > 0 {
		decimals = min(max(3-int(math.Floor(math.Log10(size))), 0), 9)
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// short is figure without the zeros that end it, for bounds and axes.
func short(value float64) string {
	s := figure(value)
	if strings.Contains(s, ".") {
		s = strings.TrimSuffix(strings.TrimRight(s, "0"), ".")
	}
	return s
}

func gibibytes(bytes *uint64) string {
	if bytes == nil {
		return ""
	}
	return fmt.Sprintf("%.1f GiB", float64(*bytes)/(1<<30))
}

func orUnknown(s string) string { return cmp.Or(s, "unknown") }
