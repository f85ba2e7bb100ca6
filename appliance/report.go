package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/manifests"
)

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report BUNDLE",
		Short: "Verify a bundle and show its results, worked out again from the raw output",
		Args:  arguments(1, 1),
	}
	format := cmd.Flags().String("format", "text", "text or json")
	pubkey, out := pubkeyFlag(cmd), newOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := manifests.Choose("format", format, "text", "json"); err != nil {
			return err
		}
		out.json = out.json || *format == "json"
		trusted, err := trustedKeys(cmd, *pubkey)
		if err != nil {
			return err
		}
		bundle, err := readBundle(args[0], trusted, bundles.Open)
		if err != nil {
			return err
		}
		defer bundle.Close()
		about := report.Bundle{Path: args[0], ID: bundle.ID, Signer: report.NewSigner(bundle.Signer, trusted)}
		if !about.Signer.Trusted {
			return distrust(about, *pubkey)
		}
		result, err := report.Recompute(about, bundle)
		if err != nil {
			return &exitError{exitEvidence, fmt.Errorf("%s is signed, but its evidence cannot be read: %w", args[0], err)}
		}
		return out.print(result, result.WriteText)
	}
	return cmd
}
