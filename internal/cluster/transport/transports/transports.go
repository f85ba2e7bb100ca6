// Package transports is the one list of transports.
package transports

import (
	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport/kubernetes"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport/slurm"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport/ssh"
)

// All lists the transports.
func All() transport.List {
	return transport.List{
		ssh.Kind(),
		slurm.Kind(),
		kubernetes.Kind(),
	}
}
