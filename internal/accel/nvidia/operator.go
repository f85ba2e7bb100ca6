package nvidia

import (
	"path"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/collect"
)

// operatorRoot gives the folder in which the GPU Operator's container has the driver, or "/" where the driver is
// the host's own. The Operator's validator names it, and older ones leave that file empty.
func operatorRoot(m *collect.Machine) string {
	for line := range strings.Lines(m.Text("/run/nvidia/validations/driver-ready")) {
		if root, named := strings.CutPrefix(line, "NVIDIA_DRIVER_ROOT="); named {
			return path.Join("/", strings.TrimSpace(root))
		}
	}
	// The validator writes nothing while a GPU is faulty, and that is when the driver has most to say.
	if usual := "/run/nvidia/driver"; m.Exists(usual, "usr/bin/nvidia-smi") {
		return usual
	}
	return "/"
}

// Library gives the name by which NVML is loaded. The loader does not look in the GPU Operator's folder, and must not
// be sent there: that has a C library of its own.
func Library(m *collect.Machine) string {
	const name = "libnvidia-ml.so.1"
	if root := operatorRoot(m); root != "/" {
		for _, dir := range []string{"usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu", "usr/lib64", "lib64"} {
			if m.Exists(root, dir, name) {
				return m.Path(root, dir, name)
			}
		}
	}
	return name
}
