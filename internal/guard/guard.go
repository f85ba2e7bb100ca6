// Package guard is the first process of every container, and the parent of
// every plain process. It proves that the devices arrived, starts the program,
// and ends it at its deadline whether or not the appliance is still there.
package guard

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/native"
)

// Exit codes of the guard's own, as timeout(1) has them.
const (
	ExitTimedOut = 124
	ExitRefused  = 125
)

// Orders tell the guard what to check and run.
type Orders struct {
	// Command may be empty: then only the checks run.
	Command  []string      `json:"command,omitempty"`
	Deadline time.Duration `json:"deadline"`
	// With Files or Python, the program starts in Scratch, which holds them. Python is the digest of native.Workloads.
	Files   map[string]string `json:"files,omitempty"`
	Python  string            `json:"python,omitempty"`
	Scratch string            `json:"scratch,omitempty"`
	// The program starts in its own folder if that holds one of the files that Beside names.
	Beside []string `json:"beside,omitempty"`
	// Nodes must be there, and GPUs must be exactly the UUIDs that NVML shows.
	Nodes []string `json:"nodes,omitempty"`
	GPUs  []string `json:"gpus,omitempty"`
	// CPUs and MemoryNodes are set where no cgroup holds the program to them.
	CPUs        string `json:"cpus,omitempty"`
	MemoryNodes string `json:"memory_nodes,omitempty"`
	Memlock     bool   `json:"memlock,omitempty"`
	// Tethered says that the guard's standard input is a socket to the appliance, as Tether describes.
	Tethered bool `json:"tethered,omitempty"`
}

// Argument encodes the orders for the guard's command line.
func (o Orders) Argument() string {
	data, _ := json.Marshal(o)
	return string(data)
}

// Main carries out the orders in argument and returns the exit code.
func Main(argument string, visibleGPUs func() ([]string, error), stderr io.Writer) int {
	var orders Orders
	err := json.Unmarshal([]byte(argument), &orders)
	code := 0
	if err == nil {
		code, err = orders.carryOut(visibleGPUs, stderr)
	}
	if err == nil {
		return code
	}
	fmt.Fprintln(stderr, "appliance:", err)
	if errors.Is(err, errDeadline) {
		return ExitTimedOut
	}
	return ExitRefused
}

var errDeadline = errors.New("stopped at the deadline")

func (o Orders) carryOut(visibleGPUs func() ([]string, error), stderr io.Writer) (int, error) {
	// The appliance may be dead by then.
	defer os.RemoveAll(o.Scratch)
	deadline := time.After(o.Deadline)
	cut, err := o.takeTether()
	if err != nil {
		return 0, err
	}
	// A faulty driver can hang the checks too.
	checked := make(chan error, 1)
	go func() { checked <- o.check(visibleGPUs, stderr) }()
	select {
	case <-deadline:
		return 0, fmt.Errorf("%w, while the driver had not answered", errDeadline)
	case <-cut:
		return 0, errCut
	case err := <-checked:
		if err != nil || len(o.Command) == 0 {
			return 0, err
		}
	}
	if err := o.fillScratch(); err != nil {
		return 0, err
	}
	if dir := o.workingFolder(); dir != "" {
		if err := os.Chdir(dir); err != nil {
			return 0, err
		}
	}
	return o.supervise(deadline, cut)
}

func (o Orders) fillScratch() error {
	for name, content := range o.Files {
		if err := os.WriteFile(filepath.Join(o.Scratch, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	if o.Python == "" {
		return nil
	}
	if own := native.WorkloadsDigest(); o.Python != own {
		return fmt.Errorf("the plan names the Python %s, and this binary carries %s: use one release on all hosts",
			o.Python, own)
	}
	return os.CopyFS(o.Scratch, native.Workloads)
}

// workingFolder gives the folder to start the program in, or "" for the present one.
func (o Orders) workingFolder() string {
	if len(o.Files) > 0 || o.Python != "" {
		return o.Scratch
	}
	program, err := exec.LookPath(o.Command[0])
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		// Starting the program reports this.
		return ""
	}
	for _, name := range o.Beside {
		if _, err := os.Stat(filepath.Join(filepath.Dir(program), name)); err == nil {
			return filepath.Dir(program)
		}
	}
	return ""
}

func (o Orders) check(visibleGPUs func() ([]string, error), stderr io.Writer) error {
	for _, node := range o.Nodes {
		if _, err := os.Stat(node); err != nil {
			return fmt.Errorf("the device node %s did not arrive: %w", node, err)
		}
	}
	if len(o.GPUs) == 0 {
		return nil
	}
	seen, err := visibleGPUs()
	if err != nil {
		return fmt.Errorf("no GPU can be seen in the container: %w", err)
	}
	slices.Sort(seen)
	fmt.Fprintln(stderr, record.ProofPrefix, strings.Join(seen, " "))
	if asked := slices.Sorted(slices.Values(o.GPUs)); !slices.Equal(seen, asked) {
		return fmt.Errorf("the container has the GPUs %v, not the %v that were asked for", seen, asked)
	}
	return nil
}
