package transports_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport/transports"
)

func TestFlagsChooseTheNodes(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("PATH", dir)
	for name, content := range map[string]string{"nodes": "n[1-2]", "ssh": "", "ssh.exe": ""} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		given     transport.Values
		job, want string
	}{
		{transport.Values{"slurm": "false"}, "", "<nil> <nil>"},
		{transport.Values{"hosts": "nodes", "slurm": "false"}, "", "[n1 n2] [--hosts nodes]"},
		{transport.Values{"hosts": ""}, "", "cannot read the host list"},
		{transport.Values{"hosts": "nodes", "slurm": "true"}, "", "--hosts and --slurm are two ways"},
		{transport.Values{"slurm": "true"}, "", "sbatch or salloc"},
		{transport.Values{"slurm": "true"}, "n[", "SLURM_JOB_NODELIST: "},
		{transport.Values{"slurm": "true"}, "n1", "there is no srun"},
	} {
		t.Setenv("SLURM_JOB_NODELIST", c.job)
		nodes, err := transports.All().Open(t.Context(), transport.Request{Given: c.given})
		if got := fmt.Sprint(nodes, err); !strings.Contains(got, c.want) {
			t.Errorf("%v gave %s, want %q", c.given, got, c.want)
		}
	}
}
