package main

import (
	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func countersignCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "countersign BUNDLE (--role ROLE | --decision accept|reject)",
		Short: "Add a witness's signature or the customer's decision, in a file beside the bundle",
		Long: "Verifies a bundle, and signs its ID with a role, a remark and the customer's decision.\n" +
			"Neither the bundle nor its verdict is changed.",
		Example: `  appliance countersign out.tgz --role witness --remark "Watched the run in hall 2" --key lin
  appliance countersign rack.tgz --decision accept --exception "node07: rail kit missing, due 15 March" --key wang`,
		Args: arguments(1, 1),
	}
	var r app.CountersignRequest
	flags := cmd.Flags()
	flags.StringVar(&r.Role, "role", "", "the `role` in which you sign: customer or witness")
	flags.StringVar(&r.Remark, "remark", "", "what you saw, or agree to, in `words`")
	decision := flags.String("decision", "", "the customer's `decision`: accept or reject")
	flags.StringArrayVar(&r.Exceptions, "exception", nil,
		"a `point` that the decision names, such as a part still owed; repeat for more")
	flags.StringVar(&r.Out, "out", "", "the `file` to write, in place of BUNDLE.ROLE"+app.CountersigEnding)
	flags.BoolVar(&r.Force, "force", false, "replace that file if it exists")
	addKeyFlag(cmd, &r.Key)
	addPubkeyFlag(cmd, &r.Pubkey)
	return action(cmd, func(a *app.App, args []string, out *output) error {
		r.Bundle = args[0]
		if flags.Changed("decision") {
			r.Decision = decision
		}
		made, err := a.Countersign(r)
		if err != nil {
			return err
		}
		table := text.Table{
			{"Written", made.Path}, {"Bundle", made.Bundle}, {"Role", string(made.Role)}, {"Key", made.Fingerprint},
		}
		if made.Decision != "" {
			table.Add("Decision", string(made.Decision))
		}
		for _, exception := range made.Exceptions {
			table.Add("Exception", exception)
		}
		return out.print(made, table.Write)
	})
}

// addCountersignatureFlags adds the flags with which a command asks for countersignatures.
func addCountersignatureFlags(cmd *cobra.Command, c *app.Countersignatures) {
	cmd.Flags().StringArrayVar(&c.Files, "countersignature", nil,
		"a countersignature's `file`, in place of those beside the bundle; repeat for more")
	cmd.Flags().StringArrayVar(&c.Roles, "require", nil,
		"require a countersignature by a trusted key in this `role`, customer or witness; repeat for both")
}
