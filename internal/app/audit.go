package app

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/audit"
)

// AuditRequest is all that the reader of a bundle holds it to.
type AuditRequest struct {
	Order
	Countersignatures Countersignatures
}

// Audits are the assessments of several bundles, which have also been held against each other.
type Audits struct {
	Exit    int                 `json:"exit"`
	Bundles []*audit.Assessment `json:"bundles"`
	// Distrust says how to trust the first signer that is not trusted. It may be nil.
	Distrust error `json:"-"`
}

// Audit assesses bundles. What is wrong with one is in its assessment, and is no error.
func (a *App) Audit(r AuditRequest, paths ...string) (*Audits, error) {
	options, err := a.AuditOptions(r.Order)
	if err != nil {
		return nil, err
	}
	all := &Audits{}
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			continue
		}
		if err := r.Countersignatures.require(&options, path); err != nil {
			return nil, err
		}
		assessment, err := assessFile(path, options)
		if KindOf(err) == BadEvidence {
			assessment = audit.Damaged(err)
			assessment.Path = path
		} else if err != nil {
			return nil, err
		}
		if signer := assessment.Signer; signer != nil && !signer.Trusted && all.Distrust == nil {
			all.Distrust = Distrust(path, *signer, r.Pubkey)
		}
		assessment.Trim()
		all.Bundles = append(all.Bundles, assessment)
	}
	audit.Across(all.Bundles)
	all.Exit = audit.Exit(all.Bundles)
	return all, nil
}

// Assess is audit.Assess for a bundle that the user knows by a name.
func Assess(bundle *bundles.Bundle, name string, o audit.Options) (*audit.Assessment, error) {
	assessment, err := audit.Assess(bundle, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	assessment.Path = name
	return assessment, nil
}

// assessFile closes the bundle again. A file that is damaged is BadEvidence.
func assessFile(path string, o audit.Options) (*audit.Assessment, error) {
	bundle, err := ReadBundle(path, o.Signers, bundles.Open)
	if err != nil {
		return nil, err
	}
	defer bundle.Close()
	return Assess(bundle, path, o)
}

// assessOwn assesses a bundle that this user has just signed. Its key may sign even if it is not among the trusted.
func assessOwn(bundle *bundles.Bundle, name string, o audit.Options) (*audit.Assessment, error) {
	known := keys.NewSigner(bundle.Signer, o.Trusted)
	o.Signers = append(slices.Clone(o.Signers), keys.Trusted{Key: bundle.Signer})
	assessment, err := Assess(bundle, name, o)
	if err != nil {
		return nil, err
	}
	assessment.Signer = &known
	return assessment, nil
}

// distrusted is an error if a key that is not trusted signed the bundle, or any bundle inside it.
func distrusted(a *audit.Assessment, pubkey *string) error {
	if !a.Signer.Trusted {
		return Distrust(a.Path, *a.Signer, pubkey)
	}
	if a.Stranger != nil {
		return distrustNode(a.Path, a.Stranger.Node, a.Stranger.Signer)
	}
	return nil
}

// rejection is an error if the bundle fails its audit.
func rejection(a *audit.Assessment) error {
	if a.Exit != audit.ExitBreach {
		return nil
	}
	if breach := a.Breach(); breach != nil {
		return BadEvidence.Errorf("%s does not pass its audit: %s", a.Path, breach.Message)
	}
	return BadEvidence.Errorf("%s does not pass its audit", a.Path)
}
