package collect

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Machine is a source's only way to the host. Whoever makes one supplies the means to start programs, so a
// source does not import os/exec, and the audit can link it for its pure half.
type Machine struct {
	// Root is the folder that holds sys, proc, etc and dev: "/" on the real host.
	Root string
	// Helper is the command that serves NVML, with the arguments appended to it.
	Helper []string
	// Carried gives the command that starts a kit's own copy of a program, or nil.
	Carried func(name string) []string
	// Deadline is how long drivers have to answer.
	Deadline time.Duration
	// Start runs a program with env added to its environment, until ctx ends.
	Start func(ctx context.Context, argv []string, env ...string) Child
	// LookPath finds a program on the real host's PATH.
	LookPath func(name string) (string, error)
	// OpenIPMI opens the device node of a BMC.
	OpenIPMI func(path string) (IPMI, error)
	// OpenTPM opens the device node of a TPM.
	OpenTPM func(path string) (io.ReadWriteCloser, error)
	// HealthLog asks the NVMe controller at a device node for its health log. It may block for minutes.
	HealthLog func(node string) ([]byte, error)

	mu   sync.Mutex
	gaps []record.Gap

	scan sync.Once
	bus  []BusEntry
}

// Real reports whether this is the real host, and not a folder that stands in for one.
func (m *Machine) Real() bool { return m.Root == "/" }

// Path gives the path of a file of the host.
func (m *Machine) Path(parts ...string) string { return filepath.Join(m.Root, filepath.Join(parts...)) }

// Exists reports whether a file or folder is there.
func (m *Machine) Exists(parts ...string) bool {
	_, err := os.Stat(m.Path(parts...))
	return err == nil
}

// Read gives a file without the white space around it.
func (m *Machine) Read(parts ...string) (string, error) {
	data, err := os.ReadFile(m.Path(parts...))
	return strings.Trim(string(data), " \t\r\n\x00"), err
}

// Text gives "" for a file that cannot be read.
func (m *Machine) Text(parts ...string) string {
	s, _ := m.Read(parts...)
	return s
}

// Need is Text for a file whose absence is a gap.
func (m *Machine) Need(what string, parts ...string) string {
	s, err := m.Read(parts...)
	m.Gap(what, err)
	return s
}

// List gives the names in a folder.
func (m *Machine) List(parts ...string) ([]string, error) {
	entries, err := os.ReadDir(m.Path(parts...))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Devices lists a sysfs folder that the kernel makes only when it has such
// devices. Its absence means none, provided that sysfs itself is there.
func (m *Machine) Devices(what, parent, dir string) []string {
	names, err := m.List(parent, dir)
	if !errors.Is(err, fs.ErrNotExist) || !m.Exists(parent) {
		m.Gap(what, err)
	}
	return names
}

// Numbered gives, in order, each N for which dir holds an entry named prefixN.
func (m *Machine) Numbered(dir, prefix string) ([]int, error) {
	names, err := m.List(dir)
	var numbers []int
	for _, name := range names {
		rest, ok := strings.CutPrefix(name, prefix)
		if n := Whole(rest); ok && n != nil {
			numbers = append(numbers, *n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// Gap notes that something could not be read because of err, unless err is nil.
func (m *Machine) Gap(what string, err error) {
	if err == nil {
		return
	}
	why := err.Error()
	if errors.Is(err, fs.ErrPermission) {
		why = "permission denied: run as root" // without the path, so that repeats become one gap
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gaps = append(m.gaps, record.Gap{What: what, Why: why})
}

// Gaps lists what could not be read so far.
func (m *Machine) Gaps() []record.Gap {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.gaps)
}
