package binding

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// mostExact bounds the work that one log can ask for. An honest one has at most eight exact samples.
const mostExact = 16

// Verified is what the check values of one process's output show. Lines count from 1, and 0 means none.
type Verified struct {
	// Starts has one for each device.
	Starts []Start
	// Altered is the first line that lacks its check value or has a wrong one.
	Altered int
	// Miscomputed is the first line whose sample is not what the seed gives.
	Miscomputed int
}

// Verify checks the output of a process. Miscomputed means something only if that ended well.
func Verify(command []string, stdout string) (v Verified) {
	var keys []Key
	number, exact := 0, 0
	for line := range strings.Lines(stdout) {
		number++
		line = strings.TrimSpace(line)
		text, check := cutCheck(line)
		// Only where ranks share an output does every line name its device.
		at := len(v.Starts) - 1
		if device := Field(text, "uuid"); device != "" {
			at = slices.IndexFunc(v.Starts, func(s Start) bool { return s.Device == device })
		}
		if at < 0 && len(v.Starts) < mostDevices {
			if start, ok := StartOf(line); ok {
				at, v.Starts, keys = len(v.Starts), append(v.Starts, start), append(keys, start.Key())
			}
		}
		if at < 0 || keys[at].check(text) != check {
			if v.Altered == 0 && needsCheck(line) {
				v.Altered = number
			}
			continue
		}
		if exact == mostExact {
			continue
		}
		if want := v.Starts[at].Exact(command, line); want != "" {
			if exact++; v.Miscomputed == 0 && Field(line, "sample") != want {
				v.Miscomputed = number
			}
		}
	}
	return v
}

// End is the last line of a program that did all its work.
const End = `{"event":"end"}`

// mostDevices is more than one process has ranks.
const mostDevices = 256

// needsCheck is false for a line that claims nothing: the end, an error, or what the reader cannot read and so
// reports, such as a library's warning or a line that was cut.
func needsCheck(line string) bool {
	var head struct{ Event string }
	return line != End && record.Unmarshal([]byte(line), &head) == nil &&
		!slices.Contains([]string{"", "end", "error"}, head.Event)
}
