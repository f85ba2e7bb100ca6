// Package slurm reaches the nodes of the current Slurm allocation with srun.
package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
)

// Kind is the line in the list of transports.
func Kind() transport.Kind {
	return transport.Kind{
		Flag: transport.Flag{
			Name: "slurm", Usage: "test the nodes of this Slurm allocation, through srun", Switch: true,
		},
		Program: "srun",
		Open:    open,
	}
}

func open(context.Context, transport.Request) (transport.Transport, []transport.Host, error) {
	nodes := os.Getenv("SLURM_JOB_NODELIST")
	if nodes == "" {
		return nil, nil, errors.New("this is not inside a Slurm job, as SLURM_JOB_NODELIST is not set: " +
			"start it with sbatch or salloc")
	}
	hosts, err := transport.ParseNames(nodes)
	if err != nil {
		return nil, nil, fmt.Errorf("SLURM_JOB_NODELIST: %w", err)
	}
	return Transport{}, hosts, nil
}

// Transport is srun.
type Transport struct{ transport.Direct }

// Command implements transport.Transport.
func (Transport) Command(ctx context.Context, host transport.Host, script string) *exec.Cmd {
	args := []string{
		"--nodelist=" + host.Name, "--nodes=1", "--ntasks=1", "--ntasks-per-node=1", "--job-name=appliance",
		// All that the job has on the node, shared with its other steps.
		"--whole", "--overlap", "--cpu-bind=none", "--mpi=none",
		// Otherwise Slurm holds output back until a line ends.
		"--unbuffered", "--quiet", "--chdir=/", "--export=ALL", "/bin/sh", "-c", script,
	}
	// These variables would label or redirect the streams.
	return transport.Command(ctx, "srun", args, "SLURM_LABELIO=",
		"SLURM_STDINMODE=", "SLURM_STDOUTMODE=", "SLURM_STDERRMODE=", "SRUN_INPUT=", "SRUN_OUTPUT=", "SRUN_ERROR=")
}

// Refusal implements transport.Transport. srun's own message is clear enough.
func (Transport) Refusal(int, string) error { return nil }
