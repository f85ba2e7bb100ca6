package collect

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Raw is what one source captured, by names that the source chooses. A name becomes part of a member's name.
type Raw map[string]Output

// Output is what a tool printed, or what a file held.
type Output struct {
	// Command is empty for a file.
	Command []string `json:"command,omitempty"`
	// Text is stored byte for byte, in a member of its own.
	Text    string  `json:"-"`
	Failure Failure `json:"failure,omitempty"`
	// Why explains the failure to people. Logic reads Failure.
	Why string `json:"why,omitempty"`
}

// Failure says how running a tool, or reading a file, went wrong. It is empty after a success.
type Failure string

// The failures.
const (
	FailureAbsent      Failure = "absent"
	FailureDenied      Failure = "denied"
	FailureInterrupted Failure = "interrupted"
	// FailureError is any other: an exit code, a crash, or no answer in time.
	FailureError Failure = "error"
)

// NewOutput records some text, and the error that came with it.
func NewOutput(content string, err error) Output {
	if err == nil {
		return Output{Text: content}
	}
	out := Output{Text: content, Failure: FailureError, Why: err.Error()}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		out.Failure = FailureAbsent
	case errors.Is(err, fs.ErrPermission):
		out.Failure = FailureDenied
	}
	return out
}

func indexName(source string) string        { return source + "/index.json" }
func outputName(source, name string) string { return source + "/" + name + ".out" }

// Files gives the files that hold a source's raw output, by the names that record.RawMember takes.
func (r Raw) Files(source string) map[string][]byte {
	index, _ := json.MarshalIndent(r, "", "  ") // strings alone cannot fail
	files := map[string][]byte{indexName(source): index}
	for name, out := range r {
		files[outputName(source, name)] = []byte(out.Text)
	}
	return files
}

// Members names the members that hold a source's raw output for the nth fingerprint.
func (r Raw) Members(n int, source string) []string {
	members := []string{record.RawMember(n, indexName(source))}
	for name := range r {
		members = append(members, record.RawMember(n, outputName(source, name)))
	}
	return members
}

// ErrNoRaw means that nothing of a source is stored with a fingerprint.
var ErrNoRaw = errors.New("no raw output is stored")

// LoadRaw reads the raw output that goes with the nth fingerprint.
func LoadRaw(members record.Members, n int, source string) (Raw, error) {
	member := record.RawMember(n, indexName(source))
	index, err := members.Read(member)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoRaw
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", member, err)
	}
	if len(index) > MaxOutput {
		return nil, fmt.Errorf("%s is over the limit of 1 MiB", member)
	}
	var raw Raw
	if err := record.Unmarshal(index, &raw); err != nil {
		return nil, fmt.Errorf("%s: %w", member, err)
	}
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		if !outputNameForm.MatchString(name) {
			return nil, fmt.Errorf("%s: %+q cannot name an output", member, text.Clip(name, 80))
		}
		file := record.RawMember(n, outputName(source, name))
		data, err := members.Read(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		if len(data) > MaxOutput {
			return nil, fmt.Errorf("%s is over the limit of 1 MiB", file)
		}
		out := raw[name]
		out.Text = string(data)
		raw[name] = out
	}
	return raw, nil
}

var outputNameForm = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)
