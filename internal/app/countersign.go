package app

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/keys"
)

// CountersigEnding ends the name of a countersignature, which sits beside its bundle as BUNDLE.ROLE.countersig.
const CountersigEnding = ".countersig"

// CountersignRequest describes a witness's or the customer's signature of a bundle.
type CountersignRequest struct {
	Bundle string
	// Pubkey is the file of the only key that may have signed the bundle.
	Pubkey            *string
	Role, Remark, Key string
	// Decision, unless nil, is the customer's, so Role may then be empty.
	Decision   *string
	Exceptions []string
	// Out is the file to write, by default beside the bundle.
	Out   string
	Force bool
}

// Countersigned is a countersignature that was written.
type Countersigned struct {
	Path string `json:"path"`
	countersign.Statement
	Fingerprint string `json:"fingerprint"`
}

// statement gives all that is to be signed but the bundle and the time.
func (r CountersignRequest) statement() (s countersign.Statement, err error) {
	s.Remark, s.Exceptions = r.Remark, r.Exceptions
	switch {
	case r.Decision != nil:
		r.Role = cmp.Or(r.Role, string(keys.Customer))
		if s.Decision, err = countersign.ParseDecision(*r.Decision); err != nil {
			return s, fmt.Errorf("--decision: %w", err)
		}
	case len(r.Exceptions) > 0:
		return s, errors.New("--exception belongs to a decision: add --decision accept or --decision reject")
	case r.Role == "":
		return s, errors.New("say how you sign: --role witness or --role customer, or --decision accept or reject")
	}
	if s.Role, err = countersign.ParseRole(r.Role); err != nil {
		return s, fmt.Errorf("--role: %w", err)
	}
	return s, nil
}

// Countersign verifies a bundle, and signs its ID. The bundle is not changed.
func (a *App) Countersign(r CountersignRequest) (*Countersigned, error) {
	statement, err := r.statement()
	if err != nil {
		return nil, err
	}
	trusted, err := a.Trusted(r.Pubkey)
	if err != nil {
		return nil, err
	}
	info, err := ReadBundle(r.Bundle, trusted, bundles.Verify)
	if err != nil {
		return nil, err
	}
	if signer := keys.NewSigner(info.Signer, trusted); !signer.Trusted {
		return nil, Distrust(r.Bundle, signer, r.Pubkey)
	}
	key, err := a.signingKey(r.Key)
	if err != nil {
		return nil, err
	}
	if key.Public().Equal(info.Signer) {
		return nil, fmt.Errorf("this key signed the bundle, so it never counts as its %s: give another with --key",
			statement.Role)
	}
	// The time orders one key's decisions, so a second is too coarse.
	statement.Bundle, statement.Time = info.ID, time.Now().UTC().Truncate(time.Millisecond)
	made := &Countersigned{
		Path:        cmp.Or(r.Out, r.Bundle+"."+string(statement.Role)+CountersigEnding),
		Statement:   statement,
		Fingerprint: key.Public().Fingerprint(),
	}
	if sameFile(r.Bundle, made.Path) {
		return nil, errors.New("--out is the bundle itself: a countersignature is a file of its own")
	}
	data, err := countersign.Sign(made.Statement, key)
	if err != nil {
		return nil, err
	}
	if err := writeSigned(made.Path, data, r.Force); err != nil {
		return nil, err
	}
	return made, nil
}
