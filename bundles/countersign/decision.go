package countersign

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/gpu-acceptance/appliance/bundles/keys"
)

// Decision is what the customer decides about a delivery. It is no verdict, and changes none.
type Decision string

// The decisions.
const (
	Accept Decision = "accept"
	Reject Decision = "reject"
)

// The most exceptions of one decision, and the most bytes of each.
const (
	MaxExceptions = 128
	MaxException  = 512
)

// ParseDecision reads a decision in any letter case.
func ParseDecision(s string) (Decision, error) {
	d := Decision(strings.ToLower(strings.TrimSpace(s)))
	if d != Accept && d != Reject {
		return "", fmt.Errorf("%.40q is no decision: give %s or %s", s, Accept, Reject)
	}
	return d, nil
}

func (s *Statement) checkDecision() error {
	switch {
	case s.Decision == "" && len(s.Exceptions) > 0:
		return errors.New("an exception needs a decision")
	case s.Decision == "":
		return nil
	case s.Decision != Accept && s.Decision != Reject:
		return fmt.Errorf("its decision is neither %s nor %s", Accept, Reject)
	case s.Role != keys.Customer:
		return fmt.Errorf("only the %s decides: a %s can leave a remark", keys.Customer, s.Role)
	case len(s.Exceptions) > MaxExceptions:
		return fmt.Errorf("a decision has at most %d exceptions", MaxExceptions)
	}
	for i, exception := range s.Exceptions {
		if strings.TrimSpace(exception) == "" || len(exception) > MaxException || !utf8.ValidString(exception) {
			return fmt.Errorf("exception %d must name its point in 1 to %d bytes of UTF-8", i+1, MaxException)
		}
	}
	return nil
}

// Decided gives the decision that stands, or "" if no trusted customer has made one.
func Decided(all []Evaluated) Decision {
	var decided Decision
	for _, e := range all {
		if e.Standing == Rejects {
			return Reject
		} else if e.Counts && e.Decision == Accept {
			decided = Accept
		}
	}
	return decided
}

// replaces reports whether e is a later decision by the key that made the other. In a tie, the rejection stands.
func (e Evaluated) replaces(other Evaluated) bool {
	if e.Fingerprint != other.Fingerprint || e.Decision == "" || other.Decision == "" {
		return false
	}
	return e.Time.After(other.Time) || e.Time.Equal(other.Time) && e.Decision == Reject && other.Decision == Accept
}
