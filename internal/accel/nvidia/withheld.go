package nvidia

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

// noteWithheld explains GPUs that NVML leaves out with no error, since this process may not open their nodes.
// Slurm does that to those that a job did not ask for. They are untested, and not at fault.
func noteWithheld(m *collect.Machine, f *record.Fingerprint) {
	unlisted := func(entry collect.BusEntry) bool {
		return Vendor().Claims(entry) && f.GPU(entry.Address) == nil
	}
	if f.NVIDIA.State != record.DriverOK || !slices.ContainsFunc(m.Bus(), unlisted) {
		return
	}
	minors, _ := m.Numbered("dev", "nvidia")
	var withheld []string
	for _, minor := range minors {
		if node := fmt.Sprint("/dev/nvidia", minor); errors.Is(m.MayUse(node), fs.ErrPermission) {
			withheld = append(withheld, node)
		}
	}
	if withheld != nil {
		f.NVIDIA.State = record.DriverUnasked
		f.NVIDIA.Why = "this process may not open " + strings.Join(withheld, ", ") +
			": in a Slurm job, ask for all of a node's GPUs with --gpus-per-node"
	}
}
