package main

import (
	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func extractCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "extract CLUSTER-BUNDLE NODE --bundle FILE",
		Short: "Take one node's bundle out of a cluster bundle",
		Long: `Copies a node's bundle out of a cluster bundle. It is a whole bundle, with its own ID and signature.
The tests between nodes stay in the cluster bundle, so a node for which they were due cannot audit as PASS alone.`,
		Example: "  appliance extract rack.tgz gpu017 --bundle gpu017.tgz",
		Args:    arguments(2, 2),
	}
	var r app.ExtractRequest
	addNewBundleFlags(cmd, &r.To)
	cmd.Flags().IntVar(&r.Earlier, "earlier", 0,
		"take the `n`th of the node's replaced bundles, counted from the oldest")
	addPubkeyFlag(cmd, &r.Pubkey)
	return action(cmd, func(a *app.App, args []string, out *output) error {
		r.Cluster, r.Node = args[0], args[1]
		e, err := a.Extract(r)
		if err != nil {
			return err
		}
		table := text.Table{{"Bundle", e.Path}, {"Node", e.Node}, {"ID", e.ID}, {"Signer", e.Signer.String()}}
		if e.Delivery != "" {
			table.Add("Note", "The tests between nodes stay in "+r.Cluster+", so alone this bundle is INCOMPLETE at best")
		}
		return out.print(e, table.Write)
	})
}
