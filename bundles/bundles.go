// Package bundles seals a run's evidence into one signed file, and checks such
// files. docs/reference/bundle-format.md is the specification.
package bundles

import (
	"errors"
	"fmt"

	"github.com/gpu-acceptance/appliance/bundles/keys"
)

// The members that belong to the format itself, and the one that holds a customer's challenge.
const (
	AttestationMember = "attestation.json"
	SignerMember      = "signer.pub"
	ChallengeMember   = "challenge.json"
)

// The limits of a bundle. MaxMembers and MaxUnpacked count what the statement
// lists: signer.pub, but not attestation.json.
const (
	MaxEnvelope         = 32 << 20
	MaxMembers          = 100_000
	MaxMemberSize int64 = 2 << 30
	MaxUnpacked   int64 = 16 << 30
	MaxWindow           = 8 << 20
	MaxName             = 100

	maxSigner = 16 << 10
)

var (
	// ErrDamaged marks bytes that are not a whole bundle as its signer sealed it.
	ErrDamaged = errors.New("the bundle is damaged")
	// ErrNewer marks a validly signed bundle that needs a later release. The error is a *NewerError.
	ErrNewer = errors.New("the bundle's format is newer than this release")
)

// NewerError says who claims that a bundle has a later format. Anybody can make
// a key and claim so, which is why a caller should ask whether it trusts Signer.
type NewerError struct {
	Format string
	Signer keys.Public
}

func (e *NewerError) Error() string {
	return fmt.Sprintf("%v (%s); read it with a later appliance", ErrNewer, e.Format)
}

func (e *NewerError) Unwrap() error { return ErrNewer }

// Member is one signed file of a bundle.
type Member struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	// SHA256 is in lower-case hex.
	SHA256 string `json:"sha256"`
}

// Info describes a bundle whose bytes are whole.
type Info struct {
	// ID is the SHA-256 of the statement, in hex. Compression does not change it.
	ID string
	// Signer comes from the bundle itself and proves nothing until SignedBy knows it.
	Signer keys.Public
	// Members are in archive order, from signer.pub on.
	Members     []Member
	Compression Compression
	Kind        Kind
	// Nodes are the bundles inside a cluster bundle. Only Verify fills it in.
	Nodes []Nested
}

// SignedBy finds the signer among the trusted keys.
func (i *Info) SignedBy(trusted []keys.Trusted) (keys.Trusted, bool) {
	return keys.Find(trusted, i.Signer)
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

func changed(member, format string, args ...any) error {
	return damaged("member %+q was changed: %s", member, fmt.Sprintf(format, args...))
}
