package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay BUNDLE --bundle FILE",
		Short: "Audit a bundle, run the same tests here or on a cluster, and compare",
		Long: "Audits a bundle, runs its suite here with the same images, seed and tuned shapes, and compares\n" +
			"every measurement. A cluster bundle is replayed whole on the nodes that the flags name, or one\n" +
			"--node of it on this host.\n" +
			"Images come only from your own lock, kit or challenge, or from your store for a run that you signed.\n" +
			"A custom step runs only if your own --challenge or --suite has it.\n" +
			"It exits 4 after a breach, 1 if a claim is not reproduced, and else with the worse of the two verdicts.",
		Example: `  appliance replay theirs.tgz --bundle ours.tgz --challenge challenge.json --kit order.kit
  appliance replay theirs.tgz --lock images.lock --dry-run
  appliance replay rack.tgz --hosts nodes.txt --bundle again.tgz --kit order.kit`,
		Args: arguments(1, 1),
	}
	var r app.ReplayRequest
	addRunOptionFlags(cmd, &r.Run.RunOptions)
	addSealFlags(cmd, &r.Run, &r.DryRun)
	addNodeFlags(cmd, &r.Run.Nodes)
	addOrderFlags(cmd, &r.Order)
	optionalString(cmd, &r.Node, "node", "", "of a cluster bundle, replay here the node with this `name`")
	cmd.Flags().Lookup("kit").Usage = "take the images from this kit's `file`, or its first part, and use no network"
	cmd.Flags().Lookup("resume").Usage = "go on with an unfinished replay of a cluster, and compare"
	cmd.Flags().Lookup("suite").Usage += ", and allow its custom steps and paths"
	cmd.Flags().Lookup("challenge").Usage += ", and allow its images, custom steps and paths"
	return action(cmd, func(a *app.App, args []string, out *output) error {
		r.Original = args[0]
		r.Announce = func(result *app.Replayed) {
			out.flush()
			writeRenamed(cmd, cmd.ErrOrStderr(), func(w io.Writer) { writeIntent(w, result) })
			fmt.Fprintln(cmd.ErrOrStderr())
		}
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		result, err := a.Replay(ctx, r)
		noteReplay(a, result)
		switch {
		case result.Outcome != nil:
			// The bundle is sealed, so nothing changes the exit code.
			if err := out.print(result, func(w io.Writer) { writeOutcome(w, result) }); err != nil {
				fmt.Fprintln(cmd.ErrOrStderr(), err)
			}
			return exitWith(result.Verdict)
		case result.Audit != nil && (out.json || r.DryRun || result.Preview == nil):
			return out.printPartial(result, func(w io.Writer) { writeIntent(w, result) }, err)
		}
		return err
	})
}

// replayJob is a replay that a server asked for.
func replayJob(ctx context.Context, a *app.App, job app.Job) (*app.Replayed, error) {
	r := app.ReplayRequest{Original: job.Replay, Order: app.Order{Suite: job.Run.Suite}, Run: job.Run}
	r.Run.Suite = nil
	if job.Node != "" {
		r.Node = &job.Node
	}
	r.Announce = func(result *app.Replayed) {
		var intent strings.Builder
		writeIntent(&intent, result)
		for line := range strings.Lines(intent.String()) {
			a.Progress.Note(strings.TrimSuffix(line, "\n"))
		}
	}
	result, err := a.Replay(ctx, r)
	noteReplay(a, result)
	return result, err
}

// writeOutcome prints the comparison, and what the replay's own run covers.
func writeOutcome(w io.Writer, r *app.Replayed) {
	r.Outcome.WriteText(w)
	fmt.Fprintln(w, text.Safe(report.Covers(r.Sealed.Assessment)))
}

// writeIntent prints the audit, and what will run.
func writeIntent(w io.Writer, r *app.Replayed) {
	report.WriteAudit(w, r.Audit)
	if r.Preview != nil {
		fmt.Fprintln(w, "\nThe replay")
		r.Plan.WriteText(w)
		fmt.Fprintln(w)
		writePreview(w, *r.Preview)
	}
}

// noteReplay tells of the replay's own bundle, if there is one.
func noteReplay(a *app.App, r *app.Replayed) {
	if r.Sealed == nil {
		return
	}
	a.Progress.Note("")
	onCluster := r.Preview == nil || r.Preview.Cluster != nil
	if onCluster && r.Sealed.Resume != nil {
		// On a resumed run, --force would seal changed hardware.
		dropped := func(arg string) bool { return arg == "--resume" || arg == "--force" }
		again := slices.Concat([]string{"appliance"}, slices.DeleteFunc(slices.Clone(os.Args[1:]), dropped))
		again = append(again, "--resume")
		a.Progress.Note("To run only what is unfinished, and compare again: " + text.ShellLine(again))
	}
	noteSealed(a, r.Sealed, !onCluster)
}
