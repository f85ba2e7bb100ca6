package nvidia

import (
	"context"
	"encoding/json"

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
	if smi := m.Tool("nvidia-smi", "usr/bin"); smi != "" {
		raw["query"] = m.Run(ctx, []string{smi, "-q"})
		raw["topology"] = m.Run(ctx, []string{smi, "topo", "-m"})
		raw["nvlink"] = m.Run(ctx, []string{smi, "nvlink", "--status"})
	}
	return raw
}
