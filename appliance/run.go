package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run --bundle FILE",
		Short: "Fingerprint this host, run a suite, grade it and seal a signed bundle",
		Example: `  appliance run --bundle out.tgz
  appliance run --bundle out.tgz --suite order.yaml
  appliance run --bundle out.tgz --hosts nodes.txt
  appliance run --bundle rack-2.tgz --hosts nodes.txt --repair rack.tgz
  appliance run --bundle out.tgz --resume`,
		Args: arguments(0, 0),
	}
	var r app.RunRequest
	var dryRun bool
	addPlanFlags(cmd, &r)
	addSealFlags(cmd, &r, &dryRun)
	addLimitFlags(cmd, &r.Limits)
	optionalString(cmd, &r.Repair, "repair", "",
		"a cluster's bundle `file`: keep its evidence, and test again only the nodes that did not pass")
	return action(cmd, func(a *app.App, _ []string, out *output) error {
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		if dryRun {
			preview, err := a.DryRun(ctx, r)
			if err != nil {
				return err
			}
			return out.print(preview, func(w io.Writer) { writePreview(w, preview) })
		}
		sealed, err := a.Run(ctx, r)
		if err != nil {
			return err
		}
		// The bundle is sealed, so a report that cannot be shown does not change the exit code.
		a.Progress.Note("")
		if err := printSealed(out, sealed); err != nil {
			a.Progress.Note(fmt.Sprintf("The bundle is sealed, but its report cannot be shown: %v. "+
				"To get it: appliance report %s", err, text.ShellWord(sealed.Path)))
		}
		noteReplayed(a, sealed)
		noteSealed(a, sealed, true)
		if err := sealed.Breach(); err != nil {
			return err
		}
		return exitWith(sealed.Verdict)
	})
}

func printSealed(out *output, sealed *app.Sealed) error {
	if sealed.Unread != nil {
		return sealed.Unread
	}
	format := report.Text
	if out.json {
		format = report.JSON
	}
	return out.render(sealed.Report, format, report.English)
}

// noteSealed says where the page is and, with resume, how `appliance run` would finish the run.
func noteSealed(a *app.App, sealed *app.Sealed, resume bool) {
	if sealed.Page != "" {
		a.Progress.Note("The report is in " + sealed.Page)
	}
	if sealed.PageErr != nil {
		a.Progress.Note(fmt.Sprintf("No report was written: %v. The bundle is whole. To get its report: "+
			"appliance report %s --format html --lang %s > FILE",
			sealed.PageErr, text.ShellWord(sealed.Path), sealed.Lang))
	}
	if resume && sealed.Resume != nil {
		a.Progress.Note("To run only the steps that are unfinished: " + text.ShellLine(sealed.Resume))
	}
	if sealed.Repair != nil {
		a.Progress.Note("After the repair, to test only what did not pass: " + text.ShellLine(sealed.Repair))
	}
}

// noteReplayed is for a cluster's replay that `run --resume` finished, since that compares nothing.
func noteReplayed(a *app.App, sealed *app.Sealed) {
	if sealed.Assessment == nil || sealed.Assessment.Delivery == nil {
		return
	}
	if original := sealed.Assessment.Delivery.Cluster.Replays; original != nil {
		a.Progress.Note(fmt.Sprintf("This is the replay's own verdict. "+
			"To compare it with bundle %.12s, which it repeats: appliance diff THAT %s",
			original.ID, text.ShellWord(sealed.Path)))
	}
}
