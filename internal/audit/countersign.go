package audit

import (
	"fmt"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/countersign"
)

// checkCountersignatures evaluates those that the reader has. Only a role that is required can make a breach.
func (x *examination) checkCountersignatures() {
	check, o := x.Check(Signer), x.options
	all, err := countersign.Check(x.ID, x.Signer.Fingerprint, o.Countersignatures, o.Trusted, o.Require...)
	x.Countersignatures, x.Decision, x.Unread = all, countersign.Decided(all), o.Unread
	if err != nil {
		check.breach("countersignature-missing", "%v", err)
	}
	for _, c := range all {
		if c.Counts {
			said := fmt.Sprintf("countersigned by %s (%s): %s", c.Name, c.Role, c.Remark)
			check.remark(OK, "countersigned", "%s", strings.TrimSuffix(said, ": "))
		} else if err == nil && c.Decision == "" {
			check.remark(OK, "countersignature-ignored",
				"the countersignature of %s does not count: %s", c.Fingerprint, c.Why)
		}
	}
}
