// Package toytransport is a toy transport, whose nodes are all on this host.
package toytransport

import (
	"context"
	"os/exec"

	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
)

//toy:add "internal/cluster/transport/transports/transports.go" "slurm.Kind()," "toytransport.Kind(),"

// Kind is the line in the list of transports.
func Kind() transport.Kind {
	return transport.Kind{
		Flag:    transport.Flag{Name: "local", Usage: "test nodes on this host", Switch: true},
		Options: []transport.Flag{{Name: "local-names", Usage: "the `names` of the local nodes"}},
		Program: "sh",
		Open: func(_ context.Context, r transport.Request) (transport.Transport, []transport.Host, error) {
			hosts, err := transport.ParseNames(r.Given["local-names"])
			return local{}, hosts, err
		},
	}
}

type local struct{ transport.Direct }

func (local) Command(ctx context.Context, _ transport.Host, script string) *exec.Cmd {
	return transport.Command(ctx, "sh", []string{"-c", script})
}

func (local) Refusal(int, string) error { return nil }
