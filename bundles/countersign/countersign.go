// Package countersign writes, reads and evaluates detached signatures over a
// bundle's ID. docs/reference/countersign.md describes the file.
package countersign

import (
	"errors"
	"fmt"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/gpu-acceptance/appliance/bundles/internal/signed"
	"github.com/gpu-acceptance/appliance/bundles/keys"
)

// MaxRemark is the most bytes that a remark may hold.
const MaxRemark = 4096

var (
	// ErrDamaged marks bytes that are not a countersignature as its signer made it.
	ErrDamaged = errors.New("the countersignature is damaged")
	// ErrNewer marks a validly signed countersignature that needs a later release.
	ErrNewer = errors.New("the countersignature is newer than this release")

	bundleID = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// Statement is what a witness or the customer signs.
type Statement struct {
	// Bundle is the bundle's ID.
	Bundle string    `json:"bundle"`
	Role   keys.Role `json:"role"`
	Remark string    `json:"remark,omitempty"`
	// Time is by the signer's own clock.
	Time time.Time `json:"time"`
	// Decision is empty unless the customer records one.
	Decision Decision `json:"decision,omitempty"`
	// Exceptions are the points that the customer names with a decision. They never change a verdict.
	Exceptions []string `json:"exceptions,omitempty"`
}

// Signed is a statement whose signature is good.
type Signed struct {
	Statement
	// Signer comes from the file itself, so it proves nothing until Check finds it among the trusted keys.
	Signer keys.Public
	// ID is the SHA-256 of what was signed, so every copy of the file has the same.
	ID string
}

func kind() signed.Kind[Statement] {
	return signed.Kind[Statement]{
		Name: "countersign", Format: 2, Damaged: ErrDamaged, Newer: ErrNewer, Check: (*Statement).check,
	}
}

// Sign returns the countersignature's file.
func Sign(s Statement, key keys.Private) ([]byte, error) {
	k := kind()
	// Only a decision needs format 2, which a release that would take a rejection for consent refuses to read.
	if s.Decision == "" {
		k.Format = 1
	}
	return k.Sign(s, key)
}

// Open checks a countersignature's file. The error wraps ErrDamaged or ErrNewer, or neither for another kind of file.
func Open(data []byte) (*Signed, error) {
	file, err := kind().Open(data)
	if err != nil {
		return nil, err
	}
	return &Signed{file.Content, file.Signer, file.ID}, nil
}

// ParseRole reads a role that may countersign, in any letter case.
func ParseRole(s string) (keys.Role, error) {
	role, err := keys.ParseRole(s)
	if err != nil || role == keys.Vendor {
		return "", fmt.Errorf("%.40q cannot countersign: the roles are %s and %s", s, keys.Customer, keys.Witness)
	}
	return role, nil
}

func (s *Statement) check() error {
	switch {
	case !bundleID.MatchString(s.Bundle):
		return errors.New("it names no bundle's ID")
	case s.Role != keys.Customer && s.Role != keys.Witness:
		return fmt.Errorf("its role is neither %s nor %s", keys.Customer, keys.Witness)
	case len(s.Remark) > MaxRemark || !utf8.ValidString(s.Remark):
		return fmt.Errorf("a remark is at most %d bytes of UTF-8", MaxRemark)
	case s.Time.IsZero():
		return errors.New("it has no time")
	}
	return s.checkDecision()
}
