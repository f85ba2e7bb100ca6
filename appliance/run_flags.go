package main

import (
	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/cluster"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport/transports"
	"github.com/gpu-acceptance/appliance/internal/engine/engines"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/manifests"
)

// addRunOptionFlags adds the flags that say how steps run on this host. run, doctor, replay and serve have them.
func addRunOptionFlags(cmd *cobra.Command, o *app.RunOptions) {
	optionalString(cmd, &o.Engine, "engine", app.Auto, "auto, "+engines.All().Help())
	optionalString(cmd, &o.Passthrough, "passthrough", app.Auto, "how containers get GPUs: auto, cdi, nvidia or manual")
	optionalString(cmd, &o.Kit.Path, "kit", "",
		"take the suite and the images from this kit's `file`, or its first part, and use no network")
	addOfflineFlag(cmd, &o.Offline)
	addLockFlag(cmd, &o.Sources)
	addRegistryFlags(cmd, &o.Sources)
}

// addPlanFlags adds the flags that decide what runs, where and how. run and doctor have them.
func addPlanFlags(cmd *cobra.Command, r *app.RunRequest) {
	optionalString(cmd, &r.Suite, "suite", manifests.DefaultSuite, "a built-in suite's `name`, or a file")
	cmd.Flags().StringSliceVar(&r.Only, "only", nil, "only the suite's entries with these `names`, "+
		"or cluster.NAME for one between nodes; the rest count as not measured")
	optionalString(cmd, &r.Challenge, "challenge", "",
		"run exactly what the customer's challenge in this `file` orders")
	addAmendmentFlag(cmd, &r.Amendments)
	optionalString(cmd, &r.ChallengePubkey, "challenge-pubkey", "",
		"refuse a challenge that the public key in this `file` did not sign")
	addKitPubkeyFlag(cmd, &r.Kit)
	addRunOptionFlags(cmd, &r.RunOptions)
	addNodeFlags(cmd, &r.Nodes)
}

// addSealFlags adds the flags that say what a run writes. run and replay have them.
func addSealFlags(cmd *cobra.Command, r *app.RunRequest, dryRun *bool) {
	flags := cmd.Flags()
	flags.StringVar(&r.Bundle, "bundle", "", "the `file` to write: .tgz or .tar.zst")
	flags.BoolVar(dryRun, "dry-run", false, "show the steps and run nothing")
	flags.BoolVar(&r.Resume, "resume", false, "go on with an unfinished run")
	flags.BoolVar(&r.Force, "force", false, "replace the bundle's file and its report if they exist")
	optionalString(cmd, &r.Lang, "lang", report.English, "the `language` of the HTML report: en or zh")
	addKeyFlag(cmd, &r.Key)
}

func addNodeFlags(cmd *cobra.Command, n *app.Nodes) {
	flags := cmd.Flags()
	n.Flags = transport.Values{}
	for _, f := range transports.All().Flags() {
		if f.Switch {
			flags.Bool(f.Name, false, f.Usage)
		} else {
			flags.String(f.Name, "", f.Usage)
		}
		watch(cmd, f.Name, func(value string) {
			if before := n.Flags[f.Name]; f.List && before != "" {
				value = before + "," + value
			}
			n.Flags[f.Name] = value
		})
	}
	optional(cmd, flags.IntVar, &n.Parallel, "parallel", cluster.DefaultParallel,
		"how many nodes at a time are logged in to, sent images, or collected from")
	optional(cmd, durationVar(cmd), &n.Silence, "node-timeout", cluster.DefaultSilence,
		"give up a node whose heartbeat is missing for this `long`")
}
