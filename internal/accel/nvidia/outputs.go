package nvidia

import (
	"context"
	"encoding/json"
	"path"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

// outputs gives what NVML told us, beside what nvidia-smi says of the same GPUs.
func outputs(ctx context.Context, m *collect.Machine, host *record.Fingerprint) collect.Raw {
	raw := collect.Raw{}
	if len(host.GPUs) > 0 {
		answers, err := json.MarshalIndent(map[string]any{"driver": host.NVIDIA, "gpus": host.GPUs}, "", "  ")
		raw["nvml"] = collect.NewOutput(string(answers)+"\n", err)
	}
	if smi := m.Tool("nvidia-smi", path.Join(operatorRoot(m), "usr/bin"), "usr/bin"); smi != "" {
		var env []string
		// The GPU Operator's nvidia-smi cannot find its own NVML from outside its container.
		if library := Library(m); path.IsAbs(library) {
			env = []string{"LD_PRELOAD=" + library}
		}
		raw["query"] = m.Run(ctx, []string{smi, "-q"}, env...)
		raw["topology"] = m.Run(ctx, []string{smi, "topo", "-m"}, env...)
		raw["nvlink"] = m.Run(ctx, []string{smi, "nvlink", "--status"}, env...)
	}
	return raw
}
