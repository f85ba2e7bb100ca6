package bench

import "strconv"

// Round keeps ten significant digits: all that any tool prints, and few enough
// that processors with and without fused multiply-add agree.
func Round(value float64) float64 { return ToDigits(value, 10) }

// ToDigits keeps so many significant digits.
func ToDigits(value float64, digits int) float64 {
	rounded, _ := strconv.ParseFloat(string(strconv.AppendFloat(make([]byte, 0, 32), value, 'g', digits, 64)), 64)
	return rounded
}

// Sum adds values up.
func Sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

// Mean is the plain average of one or more values.
func Mean(values []float64) float64 { return Sum(values) / float64(len(values)) }
