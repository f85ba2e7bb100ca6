// Package bound gives simulated output the seed, device, samples and check values of a real program's.
// It is also what a forger would have to write.
package bound

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/binding"
)

var (
	startFields = regexp.MustCompile(`"seed":"\d+","started_ms":\d+,`)
	sampleField = regexp.MustCompile(`"sample":"\w*",`)
)

// Output binds what a process printed, as if it had started then.
func Output(process record.Process, started time.Time, stdout string) string {
	devices := append(binding.DevicesOf(process), "")
	return rewrite(stdout, func(line string, start *binding.Start) string {
		if start.UnixMilli == 0 {
			if start.Device == "" {
				start.Device, line = devices[0], prepend(line, `"uuid":%q,`, devices[0])
			}
			start.Seed, start.UnixMilli = binding.SeedOf(process), started.UnixMilli()
			line = prepend(startFields.ReplaceAllString(line, ""), `"seed":"%d","started_ms":%d,`, start.Seed, start.UnixMilli)
		}
		if sample := start.Exact(process.Command, line); sample != "" {
			if binding.Field(line, "sample") != "" {
				line = sampleField.ReplaceAllString(line, "")
			}
			line = prepend(line, `"sample":%q,`, sample)
		}
		return line
	})
}

// Rechecked only works the check values out again, for output that was edited.
// With it, a test shows that a second source finds an edit, and not the check value.
func Rechecked(stdout string) string {
	return rewrite(stdout, func(line string, start *binding.Start) string {
		if printed, ok := binding.StartOf(line); ok {
			*start = printed
		}
		return line
	})
}

// rewrite gives edit each line that needs a check value, with the start of its device, and then adds that value.
func rewrite(stdout string, edit func(line string, start *binding.Start) string) string {
	var out strings.Builder
	starts, start := map[string]*binding.Start{}, &binding.Start{}
	for whole := range strings.Lines(stdout) {
		line := strings.TrimSuffix(whole, "\n")
		if event := binding.Field(line, "event"); event == "" || event == "end" || event == "error" || !strings.HasSuffix(line, "}") {
			out.WriteString(whole)
			continue
		}
		if device := binding.Field(line, "uuid"); device != "" {
			if starts[device] == nil {
				starts[device] = &binding.Start{Device: device}
			}
			start = starts[device]
		}
		line = edit(line, start)
		out.WriteString(start.Key().Checked(line) + "\n")
	}
	return out.String()
}

// prepend puts fields after the first one, which tests know a line by.
func prepend(line, format string, args ...any) string {
	first, rest, more := strings.Cut(line, `,"`)
	if !more {
		return "{" + fmt.Sprintf(format, args...) + line[1:]
	}
	return first + "," + fmt.Sprintf(format, args...) + `"` + rest
}
