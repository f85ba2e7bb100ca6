package main

import (
	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/internal/report"
)

func fingerprintCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "fingerprint", Short: "Print the hardware inventory", Args: arguments(0, 0)}
	out := newOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		prober, _, err := newProber()
		if err != nil {
			return err
		}
		host := prober.Fingerprint(cmd.Context())
		return out.print(host, report.FingerprintTable(host).Write)
	}
	return cmd
}
