package compare

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/collect/tpm"
)

// TPMMatch says whether B's quotes come from the TPM that signed A's. It is empty if A has none.
// It goes by quotes alone, since any host can claim a key in its fingerprint.
type TPMMatch string

// The matches.
const (
	SameTPM TPMMatch = "same"
	// UnshownTPM is that of a B with no quote.
	UnshownTPM TPMMatch = "not-shown"
	OtherTPM   TPMMatch = "other"
)

func matchTPMs(a, b audit.TPM) TPMMatch {
	switch {
	case a.ID == "":
		return ""
	case b.ID == "":
		return UnshownTPM
	case a.ID != b.ID:
		return OtherTPM
	}
	return SameTPM
}

// swapTPM takes the word of the quotes over that of the first fingerprints, in which a TPM may be unread.
func (h *Hardware) swapTPM(was, is string) {
	part := func(id string) *Part { return &Part{Place: "tpm0", Model: "TPM 2.0", Serial: id} }
	h.Parts = slices.DeleteFunc(h.Parts, func(p Pair) bool { return p.Kind == tpm.Kind })
	h.Parts = append(h.Parts, Pair{Kind: tpm.Kind, Fate: Swapped, A: part(was), B: part(is)})
	h.Identity = identityOf(h.Parts)
}

// Worse gives the one that shows less.
func (m TPMMatch) Worse(other TPMMatch) TPMMatch {
	order := []TPMMatch{"", SameTPM, UnshownTPM, OtherTPM}
	return order[max(slices.Index(order, m), slices.Index(order, other))]
}

// Sentence says what the match means for a replay. It is nil for the empty match.
func (m TPMMatch) Sentence() *record.Phrase {
	switch m {
	case SameTPM:
		return record.Say("The TPM that signed the bundle's quotes has signed the replay's too.")
	case UnshownTPM:
		return record.Say("No quote of the replay shows that the bundle's TPM is here.")
	case OtherTPM:
		return record.Say("ANOTHER TPM signed the replay's quotes. A new board or new TPM firmware explains that, " +
			"and so does a bundle from another machine or a software TPM.")
	}
	return nil
}
