package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func writeVerification(w io.Writer, v *app.Verification) {
	if !v.Intact {
		text.Table{{"Bundle", v.Path}, {"Result", "NOT VERIFIED"}}.Write(w)
		return
	}
	result := "intact, signer not yet trusted"
	stranger := func(node app.VerifiedNode) bool { return !node.Signer.Trusted }
	if v.OK {
		result = "intact, signed by a trusted key"
	} else if v.Signer.Trusted && !slices.ContainsFunc(v.Nodes, stranger) {
		result = "intact, NOT COUNTERSIGNED as required"
	}
	table := text.Table{
		{"Bundle", v.Path}, {"ID", v.ID}, {"Members", strconv.Itoa(v.Members)}, {"Signer", v.Signer.String()},
	}
	signers := map[keys.Signer]int{}
	for _, node := range v.Nodes {
		signers[node.Signer]++
	}
	for _, node := range v.Nodes {
		if n := signers[node.Signer]; n > 0 {
			table.Add("Inside", text.Count(n, "node bundle")+" signed by "+node.Signer.String())
			delete(signers, node.Signer)
		}
	}
	for _, one := range v.Countersignatures {
		if one.Decision == "" {
			table.Add("Countersigned", describeCountersignature(one))
		}
	}
	table = append(table, report.DecisionRows(v.Countersignatures, v.Unread)...)
	if v.Decision == countersign.Reject {
		result += "; the customer has REJECTED the delivery"
	}
	table.Add("Result", result)
	table.Write(w)
}

func describeCountersignature(w countersign.Evaluated) string {
	if !w.Counts {
		return fmt.Sprintf("DOES NOT COUNT: %s, since %s", w.Fingerprint, w.Why)
	}
	said := fmt.Sprintf("%s (%s) %s, %s UTC", w.Name, w.Role, w.Fingerprint, w.Time.UTC().Format(time.DateTime))
	return text.Join(": ", said, w.Remark)
}

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify BUNDLE",
		Short: "Check that a bundle's bytes are whole, and who signed them",
		Long: "Checks that a bundle's bytes are whole and that a trusted key signed them.\n" +
			"It exits 0 or 4 whatever the verdict inside, which `appliance report` shows.",
		Args: arguments(1, 1),
	}
	var r app.VerifyRequest
	addPubkeyFlag(cmd, &r.Pubkey)
	addCountersignatureFlags(cmd, &r.Countersignatures)
	return action(cmd, func(a *app.App, args []string, out *output) error {
		r.Bundle = args[0]
		verified, err := a.Verify(r)
		if verified == nil {
			return err
		}
		return out.printPartial(verified, func(w io.Writer) { writeVerification(w, verified) }, err)
	})
}
