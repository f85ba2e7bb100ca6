package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

func challengeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "challenge",
		Short: "Write the customer's signed order for a run",
		Long: `Writes a signed order for one run: a fresh nonce, the suite with its limits, image digests, serials and a window.
The vendor answers it with ` + "`appliance run --challenge`" + `. It needs no engine and no network.`,
		Example: `  appliance challenge --suite order.yaml --lock order.lock --serial S123456 --valid-for 7d
  appliance challenge --kit kit.tar --out rack7.json`,
		Args: subcommandOnly,
	}
	cmd.AddCommand(showChallengeCommand(), amendChallengeCommand())
	var r app.ChallengeRequest
	addLockFlag(cmd, &r.Sources)
	addLimitFlags(cmd, &r.Limits)
	addKitPubkeyFlag(cmd, &r.Kit)
	addKeyFlag(cmd, &r.Key)
	optionalString(cmd, &r.Suite, "suite", manifests.DefaultSuite,
		"a built-in suite's `name`, or a file; with --kit, the kit's own")
	optionalString(cmd, &r.Kit.Path, "kit", "", "pin the images and the appliance in this kit's `file`")
	optionalString(cmd, &r.Window.From, "from", "",
		"the `time` at which the window opens: 2027-01-15, in UTC, or 2027-01-15T09:00:00+08:00 (default now)")
	optionalString(cmd, &r.Window.Until, "until", "", "the `time` at which it closes; a date counts to its end")
	optionalString(cmd, &r.Window.ValidFor, "valid-for", app.DefaultValidFor, "its `length`, in place of --until")
	flags := cmd.Flags()
	flags.StringVar(&r.Sources.Platform, "platform", "",
		"pin images for this `platform` alone, linux/amd64 or linux/arm64")
	flags.StringSliceVar(&r.Without, "without", nil,
		"pin no images for `hardware` that the server lacks: gpu, npu, rdma")
	flags.StringArrayVar(&r.Binaries, "binary", nil, "let only the appliance in this `file` run it; repeat for more")
	flags.StringArrayVar(&r.Serials, "serial", nil,
		"a `serial` that the server or one of its parts must have; repeat for more")
	flags.StringArrayVar(&r.SerialFiles, "serials", nil, "a `file` of such serials, as a list or a table")
	flags.StringArrayVar(&r.SerialColumns, "serials-column", nil,
		"of a table, read the `column` with this heading or number; repeat for more")
	flags.BoolVar(&r.RequireTPM, "require-tpm", false, "let only a run with TPM 2.0 quotes pass")
	flags.StringVar(&r.Out, "out", "challenge.json", "the `file` to write")
	flags.BoolVar(&r.Force, "force", false, "replace that file if it exists")
	return action(cmd, func(a *app.App, _ []string, out *output) error {
		made, err := a.Challenge(cmd.Context(), r)
		if err != nil {
			return err
		}
		return out.print(made, challengeTable(made).Write)
	})
}

func showChallengeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show FILE",
		Short: "Check a challenge's signature, and show what it orders",
		Args:  arguments(1, 1),
	}
	resolved := cmd.Flags().Bool("resolved", false, "print its whole suite, with every command and limit")
	return action(cmd, func(a *app.App, args []string, out *output) error {
		shown, err := a.ShowChallenge(args[0])
		if err != nil {
			return err
		}
		if !*resolved {
			return out.print(shown, challengeTable(shown).Write)
		}
		return out.print(shown, func(w io.Writer) {
			for line := range strings.Lines(shown.Suite) {
				fmt.Fprintln(w, text.Safe(strings.TrimSuffix(line, "\n")))
			}
		})
	})
}

func amendChallengeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "amend FILE",
		Short: "Accept a replaced part's serial, or extend the window",
		Long: `Adds a signed amendment to a challenge's file. Only the key that signed the challenge can.
The nonce, the suite and the images stay, so what was tested before still answers the challenge.`,
		Example: `  appliance challenge amend challenge.json --swap 1652920000101=1652920000977 --reason "GPU 3 replaced"
  appliance challenge amend challenge.json --valid-for 7d`,
		Args: arguments(1, 1),
	}
	var r app.AmendRequest
	optionalString(cmd, &r.Until, "until", "", "the later `time` at which the window closes; a date counts to its end")
	optionalString(cmd, &r.ValidFor, "valid-for", "", "close it this `length` from now, in place of --until")
	optionalString(cmd, &r.Out, "out", "", "write the amended challenge to this `file`, and leave FILE as it is")
	flags := cmd.Flags()
	flags.StringArrayVar(&r.Swaps, "swap", nil, "replace a listed serial, as `OLD=NEW`; repeat for more")
	flags.StringVar(&r.Reason, "reason", "", "one line of `text` that says why")
	flags.StringVar(&r.Key, "key", "",
		"sign with the key of this `name`, or in this file (default the one of yours that signed the challenge)")
	flags.BoolVar(&r.Force, "force", false, "replace the file of --out if it exists")
	return action(cmd, func(a *app.App, args []string, out *output) error {
		r.Challenge = args[0]
		amended, err := a.Amend(r)
		if err != nil {
			return err
		}
		return out.print(amended, challengeTable(amended).Write)
	})
}

func addAmendmentFlag(cmd *cobra.Command, files *[]string) {
	cmd.Flags().StringArrayVar(files, "amendment", nil,
		"follow the amendments to --challenge in this `file`, which challenge amend wrote")
}

func challengeTable(c *app.ShownChallenge) text.Table {
	window := c.Window()
	if c.CheckTime(time.Now()) != nil {
		window += " (NOT OPEN by this host's clock)"
	}
	const notPinned = "not pinned: the vendor's binary is the host image and the guard"
	table := text.Table{
		{"Challenge", c.Path}, {"ID", c.ID}, {"Signer", c.Signer.String()}, {"Nonce", c.Nonce},
		{"Window", window}, {"Suite", describeOrdered(c.Suite)},
		{"Serials", cmp.Or(strings.Join(c.Serials, ", "), "none: any server may answer")},
		{"Appliance", cmp.Or(strings.Join(c.Binaries, ", "), notPinned)},
	}
	if c.RequireTPM {
		table.Add("TPM", "required: a quote at the start and the end of each session")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Images)) {
		for _, platform := range slices.Sorted(maps.Keys(c.Images[name].Platforms)) {
			table.Add("Image", name+" "+platform+" "+c.Digest(name, platform))
		}
	}
	for i, a := range c.Amendments {
		said := fmt.Sprintf("%.12s, signed %s: %s", a.ID, a.Time.UTC().Format(time.DateOnly), a)
		if a.Reason != "" {
			said += ". Reason: " + a.Reason
		}
		table.Add(fmt.Sprintf("Amendment %d", i+1), said)
	}
	return table
}

func describeOrdered(resolved string) string {
	suite, err := plan.Load([]byte(resolved))
	if err != nil {
		return "this release cannot read it: " + err.Error()
	}
	return suite.Name + ": " + strings.Join(app.Summarise(suite).Entries, ", ")
}
