package nvidia

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

// The child's arguments are "inventory [INDEX]", "watch" or "track". It writes one JSON
// message a line: Started, then Driver or Fault, then messages about GPUs.
// Under "watch" it samples every GPU for each round number on its standard input.
// Under "track" it reads their counters likewise, the error counters too if WithErrors follows the
// number, and sends each new Xid at once.
const (
	VerbInventory = "inventory"
	VerbWatch     = "watch"
	VerbTrack     = "track"
	WithErrors    = " errors"
)

// Message is one line that the child writes.
type Message struct {
	// Started comes before the first call into NVML.
	Started bool `json:"started,omitempty"`

	Driver  *record.Driver `json:"driver,omitempty"`
	Indexes []int          `json:"indexes,omitempty"`

	// Index is NVML's, and means something only to the child that gave it.
	Index int `json:"index"`
	// GPU comes first with its identity only, so that one that hangs can be named.
	GPU     *record.GPU     `json:"gpu,omitempty"`
	Unread  []string        `json:"unread,omitempty"`
	Sample  *record.Sample  `json:"sample,omitempty"`
	Reading *record.Reading `json:"reading,omitempty"`
	Xid     *int            `json:"xid,omitempty"`
	Round   int             `json:"round,omitempty"`
	Fault   *Fault          `json:"fault,omitempty"`
	// Final marks the last message about a GPU.
	Final bool `json:"final,omitempty"`
}

// Name names the GPU that the message is about.
func (m Message) Name() string {
	switch {
	case m.GPU == nil || m.GPU.UUID == "":
		return fmt.Sprintf("the GPU at NVML's index %d", m.Index)
	case m.GPU.PCI.Address == "":
		return m.GPU.UUID
	}
	return m.GPU.UUID + " at " + m.GPU.PCI.Address
}

// Fault is why the driver, or one GPU, gave no answer.
type Fault struct {
	State record.DriverState `json:"state"`
	Why   string             `json:"why"`
}

func (f *Fault) Error() string { return f.Why }

func (f *Fault) driver() record.Driver { return record.Driver{State: f.State, Why: f.Why} }

// nvmlChild is the parent's end of nvmlchild.Serve.
type nvmlChild struct {
	collect.Child
	started bool
}

func startNVML(ctx context.Context, m *collect.Machine, args ...string) (*nvmlChild, error) {
	if err := CheckBuild(); err != nil {
		return nil, err
	}
	if len(m.Helper) == 0 {
		return nil, errors.New("no command was given for it")
	}
	return &nvmlChild{Child: m.Start(ctx, slices.Concat(m.Helper, args))}, nil
}

func (c *nvmlChild) next() (Message, error) {
	for {
		line, err := c.Next()
		if errors.Is(err, io.EOF) {
			err = errors.New("it ended early")
		}
		if err != nil {
			return Message{}, err
		}
		var m Message
		switch {
		case json.Unmarshal([]byte(line), &m) != nil: // NVML prints some warnings to standard output
		case m.Started:
			c.started = true
		default:
			return m, nil
		}
	}
}

// driver waits until NVML is up.
func (c *nvmlChild) driver() (Message, error) {
	m, err := c.next()
	switch {
	case err != nil:
		return m, err
	case m.Fault != nil:
		return m, m.Fault
	case m.Driver == nil:
		return m, errors.New("it did not describe the driver")
	}
	return m, nil
}
