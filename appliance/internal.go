package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/internal/accel/nvidia/nvmlchild"
	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
	"github.com/gpu-acceptance/appliance/internal/guard"
	"github.com/gpu-acceptance/appliance/internal/hostbench"
	"github.com/gpu-acceptance/appliance/internal/mpilaunch"
)

// internalCommand holds what the appliance starts as its own children.
func internalCommand() *cobra.Command {
	child := func(name string, run func(cmd *cobra.Command, args []string) error) *cobra.Command {
		return &cobra.Command{Use: name, Args: cobra.MinimumNArgs(1), DisableFlagParsing: true, RunE: run}
	}
	cmd := group("internal", "Used by the appliance itself",
		child("guard", func(cmd *cobra.Command, args []string) error {
			return &exitError{code: guard.Main(args[0], nvmlchild.VisibleGPUs, cmd.ErrOrStderr())}
		}),
		child("mpi", func(cmd *cobra.Command, args []string) error {
			self, err := guard.Self()
			if err != nil {
				return err
			}
			self = append(self, "internal", "mpi")
			code, err := mpilaunch.Main(cmd.Context(), self, args, cmd.OutOrStdout(), cmd.ErrOrStderr())
			if err != nil {
				code = guard.ExitRefused
			}
			return &exitError{code: code, err: err}
		}),
		child("node", serveNode),
		&cobra.Command{Use: "job", Args: arguments(0, 0), RunE: serveJob},
		child("nvml", func(cmd *cobra.Command, args []string) error {
			return nvmlchild.Serve(args, cmd.InOrStdin(), cmd.OutOrStdout())
		}),
		child("tool", func(_ *cobra.Command, args []string) error { return probe.ExecTool(args) }),
		child("hostbench", func(cmd *cobra.Command, args []string) error {
			return hostbench.Main(args, cmd.OutOrStdout())
		}),
	)
	cmd.Hidden = true
	return cmd
}

// serveNode is what the coordinator starts on each node. Its argument is how long a heartbeat may be missing.
func serveNode(cmd *cobra.Command, args []string) error {
	silence, err := time.ParseDuration(args[0])
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	return app.New(nil).ServeNode(ctx, silence, cmd.InOrStdin(), cmd.OutOrStdout())
}

// serveJob is what a server starts for each run or replay.
func serveJob(cmd *cobra.Command, _ []string) error {
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	return app.ServeJob(cmd.InOrStdin(), cmd.OutOrStdout(), func(a *app.App, job app.Job) (any, error) {
		if job.Replay != "" {
			return replayJob(ctx, a, job)
		}
		sealed, err := a.Run(ctx, job.Run)
		if err != nil {
			return nil, err
		}
		noteSealed(a, sealed, true)
		return nil, sealed.Breach()
	})
}
