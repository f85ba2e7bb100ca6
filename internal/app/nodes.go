package app

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/gpu-acceptance/appliance/internal/cluster"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport/transports"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Nodes name the nodes of a cluster. The zero value means this host alone.
type Nodes struct {
	// Flags are those of transports.All that were given.
	Flags transport.Values
	// Parallel and Silence are as in cluster.Config, and have its defaults.
	Parallel *int
	Silence  *time.Duration
}

func (s *Setup) useNodes(ctx context.Context, dryRun bool) error {
	asked := s.request.Nodes
	s.Parallel = valueOr(asked.Parallel, cluster.DefaultParallel)
	s.Silence = valueOr(asked.Silence, cluster.DefaultSilence)
	switch {
	case s.Parallel < 1 || s.Parallel > transport.MaxNodes:
		return fmt.Errorf("--parallel is %d: give 1 to %d", s.Parallel, transport.MaxNodes)
	case s.Silence < time.Second || s.Silence > time.Hour:
		return fmt.Errorf("--node-timeout is %s: give 1s to 1h", s.Silence)
	}
	nodes, err := transports.All().Open(ctx,
		transport.Request{Given: asked.Flags, DryRun: dryRun, Note: s.app.Progress.Note})
	switch {
	case err != nil:
		return err
	case nodes != nil:
		s.Transport, s.Hosts, s.nodeArgs = nodes.Transport, nodes.Hosts, nodes.Args
		names := make([]string, len(s.Hosts))
		for i, host := range s.Hosts {
			names[i] = host.String()
		}
		s.app.Progress.Note(fmt.Sprintf("The list names %s: %s", text.Count(len(names), "node"), text.Some(names)))
	case asked.Parallel != nil || asked.Silence != nil:
		return fmt.Errorf("--parallel and --node-timeout are for clusters: add %s, or leave them out",
			transports.All().Choices())
	}
	return nil
}

// ServeNode makes this host a node of the coordinator at the other end of in and out.
// It gives up once the coordinator's heartbeat has been missing for the length of silence.
func (a *App) ServeNode(ctx context.Context, silence time.Duration, in io.Reader, out io.Writer) error {
	cfg, err := a.hostConfig()
	if err != nil {
		return err
	}
	if cfg.Images, err = a.ImageStore(); err != nil {
		return err
	}
	return cluster.Serve(ctx, cfg, max(silence, time.Second), in, out)
}
