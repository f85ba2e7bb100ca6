package challenge

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/text"
)

var serialForm = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9 ._:/+-]{0,127}$`)

func checkSerial(serial string) error {
	if !serialForm.MatchString(serial) {
		return fmt.Errorf("%q is no serial: use up to 128 letters, digits, spaces and . _ : / + -",
			text.Clip(serial, 40))
	}
	return nil
}

// ErrNotSwapped marks hardware that has the ordered serials, but as they were before an amendment.
var ErrNotSwapped = errors.New("the challenge was amended")

func fold(serial string) string { return strings.ToLower(strings.TrimSpace(serial)) }

// CheckSerials refuses hardware on which any of the challenge's serials is not found, or which still has
// a part that an amendment replaces. If such parts are all that is wrong, the error wraps ErrNotSwapped.
func (s *Signed) CheckSerials(present []string) error {
	switch missing, unswapped := s.CompareSerials(present); {
	case len(missing) > 0:
		return fmt.Errorf("no part has the challenge's serial %s", text.Clip(strings.Join(missing, ", "), 1000))
	case len(unswapped) > 0:
		return fmt.Errorf("%w, and the hardware still has %s, which it replaces", ErrNotSwapped,
			text.Clip(strings.Join(unswapped, ", "), 1000))
	}
	return nil
}

// CompareSerials gives the serials that no part has now or had before an amendment,
// and those of the parts that an amendment replaces and that are still there.
func (s *Signed) CompareSerials(present []string) (missing, unswapped []string) {
	found := map[string]bool{}
	for _, serial := range present {
		found[fold(serial)] = true
	}
	listed := map[string]bool{}
	for _, serial := range s.Serials {
		listed[fold(serial)] = true
	}
	// left maps a serial to the part that it replaces, directly or by several swaps, if that part is still there.
	left := map[string]string{}
	for _, swap := range s.Swaps() {
		old := fold(swap.Old)
		left[fold(swap.New)] = left[old]
		if found[old] && (left[old] == "" || !listed[old]) {
			left[fold(swap.New)] = swap.Old
		}
	}
	for _, serial := range s.Serials {
		if old := left[fold(serial)]; old != "" && (!listed[fold(old)] || !found[fold(serial)]) {
			unswapped = append(unswapped, old)
		} else if !found[fold(serial)] {
			missing = append(missing, serial)
		}
	}
	return missing, unswapped
}
