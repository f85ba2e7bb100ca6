package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/report"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report BUNDLE",
		Short: "Audit a bundle, and show its verdict with all its results",
		Long: "Audits a bundle as `appliance audit` does, and shows that verdict with the figures and findings.\n" +
			"Under your --challenge or --suite, the HTML opens with a certificate of one page for both sides to sign.\n" +
			"It exits 4 after a breach, and else 0 whatever the verdict.",
		Example: `  appliance report results.tgz
  appliance report rack.tgz --challenge challenge.json --replay again.tgz --format html > certificate.html`,
		Args: arguments(1, 1),
	}
	format := cmd.Flags().String("format", report.Text, "one of "+strings.Join(report.Formats(), ", "))
	lang := cmd.Flags().String("lang", report.English,
		"the report's language: "+strings.Join(report.Languages(), " or "))
	var r app.ReportRequest
	optionalString(cmd, &r.Node, "node", "", "of a cluster bundle, give the own report of the node with this `name`")
	cmd.Flags().StringArrayVar(&r.Replays, "replay", nil,
		"add the result of the replay in this bundle `file`; may be given more than once")
	addAuditFlags(cmd, &r.AuditRequest)
	return action(cmd, func(a *app.App, args []string, out *output) error {
		if err := report.Choose(format, lang); err != nil {
			return err
		}
		if out.json && *format != report.Text && *format != report.JSON {
			return fmt.Errorf("--json and --format %s ask for different things: give one of them", *format)
		} else if out.json {
			*format = report.JSON
		}
		r.Bundle = args[0]
		reported, err := a.Report(r)
		if reported == nil {
			return err
		}
		return errors.Join(err, out.render(reported.Report, *format, *lang))
	})
}
