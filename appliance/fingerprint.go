package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/report"
)

func fingerprintCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "fingerprint", Short: "Print the hardware inventory", Args: arguments(0, 0)}
	asSuite := cmd.Flags().Bool("as-suite", false, "print a suite whose expect block orders what this host has")
	return action(cmd, func(a *app.App, _ []string, out *output) error {
		host, err := a.Fingerprint(cmd.Context())
		if err != nil {
			return err
		}
		if !*asSuite {
			return out.print(host, report.FingerprintTable(host).Write)
		}
		suite, err := a.SuiteLike(host)
		if err != nil {
			return err
		}
		return out.printData(map[string]string{"suite": suite}, func(w io.Writer) { fmt.Fprint(w, suite) })
	})
}
