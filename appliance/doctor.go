package main

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/cluster"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what would stop a run on this host, and how to fix it",
		Long: `Plans a suite for this host, checks its order and tries its containers, without running a benchmark.
It exits 0 if a run could pass, 3 if it would be INCOMPLETE, and 1 if it would FAIL.`,
		Args: arguments(0, 0),
	}
	var r app.RunRequest
	addPlanFlags(cmd, &r)
	var planFlags []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { planFlags = append(planFlags, f.Name) })
	var capture *string
	optionalString(cmd, &capture, "capture", "",
		"only save what the accelerators' read-only tools print to this `file`, with serials and addresses replaced")
	return action(cmd, func(a *app.App, _ []string, out *output) error {
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		if capture != nil {
			if i := slices.IndexFunc(planFlags, cmd.Flags().Changed); i >= 0 {
				return fmt.Errorf("--capture reads only this host, and plans no run: leave out --%s", planFlags[i])
			}
			saved, err := a.Capture(ctx, *capture)
			if err != nil {
				return err
			}
			return out.print(saved, func(w io.Writer) {
				fmt.Fprintf(w, "Wrote %s to %s, with serials, names and addresses replaced. Read it before you send it.\n",
					text.Count(saved.Outputs, "output"), saved.File)
			})
		}
		checkup, err := a.Doctor(ctx, r)
		if err != nil {
			return err
		}
		return out.printVerdict(checkup, func(w io.Writer) { writeCheckup(w, checkup) }, checkup.Verdict)
	})
}

func writeCheckup(w io.Writer, checkup *app.Checkup) {
	if survey := checkup.Preview.Cluster; survey != nil {
		surveyTable(survey).Write(w)
		writeFindings(w, survey.Grouped())
	} else {
		host := checkup.Preview.Host
		table := text.Table{
			{"Suite", host.Suite + ", " + text.Count(len(host.Steps), "step")},
			{"Engine", engineOf(host)},
		}
		if len(host.Order) > 0 {
			table.Add("Order", orderMet(host))
		}
		table.Write(w)
		writeFindings(w, checkup.Findings)
	}
	if checkup.Ready {
		fmt.Fprintln(w, "\nNothing would stop a run.")
	} else {
		fmt.Fprintf(w, "\nA run would be %s.\n", checkup.Verdict)
	}
}

// orderMet counts the items that are as ordered. It gives "" if nothing was ordered.
func orderMet(host *run.Preview) string {
	if len(host.Order) == 0 {
		return ""
	}
	met := slices.DeleteFunc(slices.Clone(host.Order), func(l record.OrderLine) bool { return l.Status != record.Pass })
	return fmt.Sprintf("%d of %d items are as ordered", len(met), len(host.Order))
}

func surveyTable(survey *cluster.Survey) text.Table {
	var ready int
	var skews []float64
	for _, node := range survey.Nodes {
		if node.Verdict == record.VerdictPass {
			ready++
		}
		if node.SkewSeconds != nil {
			skews = append(skews, math.Abs(*node.SkewSeconds))
		}
	}
	table := text.Table{{"Suite", survey.Suite}, {"Nodes", fmt.Sprintf("%d of %d ready", ready, len(survey.Nodes))}}
	for _, group := range groupNodes(survey, engineOf) {
		table.Add("Engine", group.key+": "+text.Some(group.names))
	}
	for _, group := range groupNodes(survey, orderMet) {
		if group.key != "" {
			table.Add("Order", group.key+": "+text.Some(group.names))
		}
	}
	if len(skews) > 0 {
		table.Add("Clocks", fmt.Sprintf("within %.3f s of this host's", slices.Max(skews)))
	}
	return table
}
