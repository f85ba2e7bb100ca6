package manifests

import (
	"fmt"
	"strings"
)

// Choose finds a word among the choices, whatever its letter case and the
// spaces around it, and rewrites it to the choice's spelling.
func Choose(what string, word *string, choices ...string) error {
	for _, choice := range choices {
		if strings.EqualFold(strings.TrimSpace(*word), choice) {
			*word = choice
			return nil
		}
	}
	return Unknown(what, *word, choices)
}

// Unknown is the error for a word that is none of the choices.
func Unknown(what, word string, choices []string) error {
	if len(choices) == 0 {
		return fmt.Errorf("unknown %s %q: there are none here", what, word)
	}
	return fmt.Errorf("unknown %s %q: use one of %s", what, word, strings.Join(choices, ", "))
}
