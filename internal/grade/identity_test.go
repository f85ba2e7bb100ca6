package grade

import (
	"strings"
	"testing"
)

func TestPlaceholdersIdentifyNothing(t *testing.T) {
	for _, value := range []string{
		"", "0", "N/A", "[N/A]", "To be filled by O.E.M.", "Default string", "System Serial Number", "Not Specified", "0123456789", "123456789",
		"0000000000000", "0000:0000:0000:0000", "FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF", "03000200-0400-0500-0006-000700080009", "..........",
	} {
		if Identifies(strings.ToLower(value)) {
			t.Errorf("%q is taken for an identity", value)
		}
	}
}
