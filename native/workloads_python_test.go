package native

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gpu-acceptance/appliance/test/tier"
)

func TestWorkloadsPassTheirPythonTests(t *testing.T) {
	tier.Need(t, tier.PyTorch)
	files, err := filepath.Glob("workloads_test/test_*.py")
	if err != nil || len(files) == 0 {
		t.Fatalf("no Python tests were found: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			python := exec.CommandContext(t.Context(), tier.Python(), "-B", "-m", "unittest", "discover", "-s", "workloads_test", "-p", filepath.Base(file))
			python.Env = append(python.Environ(), "OMP_NUM_THREADS=1")
			if output, err := python.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}
