package challenge

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gpu-acceptance/appliance/bundles/internal/signed"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// longestReason is in characters.
const longestReason = 500

// Amendment is a later change to a challenge by its signer. It follows the challenge in the same file.
// It cannot change the suite, the images or the nonce, so the evidence from before it still answers the challenge.
type Amendment struct {
	// Follows is the ID of the amendment before it, or of the challenge if it is the first.
	Follows string `json:"follows"`
	// Time is when it was signed, by the signer's clock.
	Time  time.Time `json:"time"`
	Swaps []Swap    `json:"swaps,omitempty"`
	// NotAfter, unless zero, is the window's new and later end.
	NotAfter time.Time `json:"not_after,omitzero"`
	Reason   string    `json:"reason,omitempty"`
}

// Swap puts one serial in the place of another.
type Swap struct {
	Old string `json:"old"`
	New string `json:"new"`
}

// SignedAmendment is an amendment that the challenge's own key signed.
type SignedAmendment struct {
	// ID is the SHA-256 of the signed payload.
	ID string `json:"id"`
	Amendment
}

func amendmentKind() signed.Kind[Amendment] {
	return signed.Kind[Amendment]{
		Name: "amendment", Format: 2, Damaged: ErrDamaged, Newer: ErrNewer, Check: (*Amendment).check,
	}
}

func (a *Amendment) check() error {
	switch {
	case !hex256.MatchString(a.Follows) || a.Time.IsZero():
		return errors.New("it needs its time, and the ID of what it follows")
	case len(a.Swaps) == 0 && a.NotAfter.IsZero():
		return errors.New("it changes nothing")
	case utf8.RuneCountInString(a.Reason) > longestReason || text.Safe(a.Reason) != a.Reason:
		return fmt.Errorf("the reason must be one line of up to %d characters", longestReason)
	}
	for _, swap := range a.Swaps {
		if err := errors.Join(checkSerial(swap.Old), checkSerial(swap.New)); err != nil {
			return err
		}
	}
	return nil
}

// String gives the changes in words.
func (a Amendment) String() string {
	var changes []string
	for _, swap := range a.Swaps {
		changes = append(changes, swap.Old+" is replaced by "+swap.New)
	}
	if !a.NotAfter.IsZero() {
		changes = append(changes, "the window closes at "+stamp(a.NotAfter))
	}
	return strings.Join(changes, "; ")
}

// Head is the ID of the last amendment, or of the challenge if it has none. It stands for all the terms in force.
func (s *Signed) Head() string {
	if n := len(s.Amendments); n > 0 {
		return s.Amendments[n-1].ID
	}
	return s.ID
}

// Includes reports whether s is the same challenge as other, with all of its amendments and perhaps more.
func (s *Signed) Includes(other *Signed) bool {
	n := len(other.Amendments)
	return s.ID == other.ID && len(s.Amendments) >= n && (n == 0 || s.Amendments[n-1].ID == other.Head())
}

// IncludesFile is Includes for a challenge's file. It is false if the file is none.
func (s *Signed) IncludesFile(data []byte) bool {
	if bytes.Equal(data, s.File) {
		return true
	}
	other, err := Open(data)
	return err == nil && s.Includes(other)
}

// Later returns whichever of two copies of one challenge has all the amendments of both, and a if both do.
// It fails for two challenges, and for two copies that were amended apart.
func Later(a, b *Signed) (*Signed, error) {
	switch {
	case a.Includes(b):
		return a, nil
	case b.Includes(a):
		return b, nil
	case a.ID != b.ID:
		return nil, fmt.Errorf("%.12s and %.12s are two different challenges", a.ID, b.ID)
	}
	return nil, fmt.Errorf("two copies of challenge %.12s were amended apart: one ends with amendment %.12s, "+
		"the other with %.12s", a.ID, a.Head(), b.Head())
}

// Amend returns the challenge's file with one more amendment at its end. It sets Follows.
func (s *Signed) Amend(a Amendment, key keys.Private) ([]byte, error) {
	if !key.Public().Equal(s.Signer) {
		return nil, fmt.Errorf("only the key that signed the challenge, %s, can amend it", s.Signer.Fingerprint())
	}
	a.Follows = s.Head()
	envelope, err := amendmentKind().Sign(a, key)
	if err != nil {
		return nil, err
	}
	// A fresh copy shows whether the terms allow it, and leaves s as it is.
	trial, err := Open(s.File)
	if err != nil {
		return nil, err
	}
	if err := trial.apply(a); err != nil {
		return nil, err
	}
	file := append([]byte(strings.TrimSpace(text.Decode(s.File))+"\n"), envelope...)
	if _, err := Open(file); err != nil {
		return nil, fmt.Errorf("the amended challenge would not read back: %w", err)
	}
	return file, nil
}

// follow checks the next envelope of the file, and applies it.
func (s *Signed) follow(envelope []byte) error {
	file, err := amendmentKind().Open(envelope)
	switch {
	case errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewer):
		return err
	case err != nil:
		err = errors.New("it is another kind of file")
	case !file.Signer.Equal(s.Signer):
		err = fmt.Errorf("it was signed by %s, which is not the challenge's key", file.Signer.Fingerprint())
	case file.Content.Follows != s.Head():
		err = errors.New("it belongs to another challenge, or the one before it is missing")
	default:
		err = s.apply(file.Content)
	}
	if err != nil {
		return fmt.Errorf("%w: %w; ask its signer for the file again", ErrDamaged, err)
	}
	s.Amendments = append(s.Amendments, SignedAmendment{file.ID, file.Content})
	return nil
}

// apply changes the terms in force.
func (s *Signed) apply(a Amendment) error {
	if !a.NotAfter.IsZero() {
		if !a.NotAfter.After(s.NotAfter) {
			return fmt.Errorf("an amendment can only extend the window, which closes at %s", stamp(s.NotAfter))
		}
		s.NotAfter = a.NotAfter
	}
	places := map[string][]int{}
	for i, serial := range s.Serials {
		places[fold(serial)] = append(places[fold(serial)], i)
	}
	for _, swap := range a.Swaps {
		old, fresh := fold(swap.Old), fold(swap.New)
		switch {
		case places[old] == nil:
			return fmt.Errorf("the challenge does not list the serial %s, "+
				"and a part that is not listed can be replaced with no amendment", swap.Old)
		case places[fresh] != nil:
			return fmt.Errorf("the challenge lists the serial %s already", swap.New)
		}
		for _, i := range places[old] {
			s.Serials[i] = swap.New
		}
		places[fresh], places[old] = places[old], nil
	}
	return nil
}

// Swaps lists those of all the amendments, the oldest first.
func (s *Signed) Swaps() (all []Swap) {
	for _, a := range s.Amendments {
		all = append(all, a.Swaps...)
	}
	return all
}
