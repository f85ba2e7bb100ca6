package store

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/audit"
)

// policy is all that an audit depends on, besides the bundle.
type policy struct {
	audit.Options
	// basis changes with whatever could change any bundle's audit. A signer's
	// own standing is left out, so that trusting one more vendor costs nothing.
	basis   string
	signers map[string]keys.Signer
}

func (s *Store) policy() (*policy, error) {
	o, err := s.options.Audit()
	if err != nil {
		return nil, fmt.Errorf("cannot read what bundles are audited against: %w", err)
	}
	if o.Signers == nil {
		o.Signers = o.Trusted
	}
	p := &policy{Options: o, signers: map[string]keys.Signer{}}
	for _, known := range o.Signers {
		p.signers[known.Key.Fingerprint()] = keys.NewSigner(known.Key, o.Signers)
	}
	facts := []any{s.options.Release, o.Hardware, o.Require}
	if o.Suite != nil {
		facts = append(facts, o.Suite.Resolved())
	}
	if o.Challenge != nil {
		facts = append(facts, o.Challenge.Head())
	}
	for _, known := range o.Trusted {
		if known.Role == keys.Customer {
			facts = append(facts, known.Key.Fingerprint())
		}
	}
	sum := sha256.New()
	err = json.NewEncoder(sum).Encode(facts)
	p.basis = hex.EncodeToString(sum.Sum(nil)[:12])
	return p, err
}

// holds reports whether an audit now would find what the item records.
func (p *policy) holds(it *item) bool {
	changed := func(then keys.Signer) bool {
		now, trusted := p.signers[then.Fingerprint]
		return trusted != then.Trusted || trusted && now != then
	}
	return it.Basis == p.basis && !changed(it.Signer) && !slices.ContainsFunc(it.NodeSigners, changed)
}

// thisProgram tells builds apart even if they carry the same version. One that cannot be read is like no other.
func thisProgram() string {
	path, _ := os.Executable()
	sum, err := hashFile(path)
	if err != nil {
		return rand.Text()
	}
	return sum
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return hex.EncodeToString(sum.Sum(nil)), err
}
