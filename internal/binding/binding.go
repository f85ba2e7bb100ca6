// Package binding ties the output of our own programs to one seed, device and start.
//
// A device's first line names those three, and they make a key. The key chooses which results are read back for a
// line's "sample", and goes into the "check" that ends each line. Where the arithmetic is exact, the audit works
// the sample out again. native/common/binding.cuh and native/workloads/binding.py do the same sums.
//
// The key is no secret: it stops a forger who has an editor, and not one who writes a program.
package binding

import (
	"strconv"
	"strings"
)

// Start is what a device's first line says.
type Start struct {
	Seed   uint64
	Device string
	// UnixMilli is the host's time. It tells apart two runs that answer one challenge.
	UnixMilli int64
}

// Key follows from a Start.
type Key uint64

// Key works the key out.
func (s Start) Key() Key {
	const basis = 0xcbf29ce484222325
	return Key(fnv(basis, strconv.FormatUint(s.Seed, 10)+" "+s.Device+" "+strconv.FormatInt(s.UnixMilli, 10)))
}

const checkField = `,"check":"`

// Checked adds the check value to a line of JSON that has no line end, in place of any that it has.
func (k Key) Checked(line string) string {
	text, _ := cutCheck(line)
	return text + checkField + k.check(text) + `"}`
}

func (k Key) check(text string) string { return hex(mix(fnv(uint64(k), text))) }

// cutCheck splits a line into the text that its check value covers, and that value or "".
func cutCheck(line string) (text, check string) {
	const digits = 16
	if at := len(line) - len(checkField) - digits - len(`"}`); at > 0 &&
		strings.HasPrefix(line[at:], checkField) && strings.HasSuffix(line, `"}`) {
		return line[:at], line[at+len(checkField):][:digits]
	}
	return strings.TrimSuffix(line, "}"), ""
}

// Sample sums up four of so many results, at places that the key chooses.
func (k Key) Sample(count int, read func(place int) uint64) string {
	var sum uint64
	for i := 0; i < 4 && count > 0; i++ {
		sum = mix(sum + read(int(bitsOf(uint64(k)).at(i)%uint64(count)))) //nolint:gosec // under count
	}
	return hex(sum)
}

// fnv is FNV-1a, which is short in all three languages. hash/fnv cannot go on from a state.
func fnv(state uint64, text string) uint64 {
	for i := range len(text) {
		state = (state ^ uint64(text[i])) * 0x100000001b3
	}
	return state
}

func hex(word uint64) string {
	digits := strconv.FormatUint(word, 16)
	return "0000000000000000"[len(digits):] + digits
}

// Field gives the text of a number or of a plain string in one of our lines, or "". It is far quicker than a
// decoder, and is right for a line whose check value holds, since our programs write no spaces and no key twice.
func Field(line, key string) string {
	_, rest, _ := strings.Cut(line, `"`+key+`":`)
	if quoted, isString := strings.CutPrefix(rest, `"`); isString {
		value, _, _ := strings.Cut(quoted, `"`)
		return value
	}
	return rest[:max(strings.IndexAny(rest, ",}"), 0)]
}

// StartOf reads a device's first line, and reports whether it is one.
func StartOf(line string) (s Start, ok bool) {
	var err error
	if s.UnixMilli, err = strconv.ParseInt(Field(line, "started_ms"), 10, 64); err != nil {
		return s, false
	}
	s.Device = Field(line, "uuid")
	s.Seed, err = strconv.ParseUint(Field(line, "seed"), 10, 64)
	return s, err == nil
}
