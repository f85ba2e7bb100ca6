package app

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/internal/audit"
)

// Countersignatures are those that the reader of a bundle asks for: named Files, and Roles that must have signed.
type Countersignatures struct{ Files, Roles []string }

// load puts in the options the required roles, the named files, and then those beside the bundle.
// Named files take the place of those beside it, but never of a decision, so that no flag hides a rejection.
func (c Countersignatures) load(o *audit.Options, bundle string) error {
	o.Countersignatures, o.Require, o.Unread = nil, nil, nil
	for _, names := range c.Roles {
		for name := range strings.SplitSeq(names, ",") {
			role, err := countersign.ParseRole(name)
			if err != nil {
				return fmt.Errorf("--require: %w", err)
			}
			o.Require = append(o.Require, role)
		}
	}
	for _, path := range c.Files {
		one, err := loadSigned(path, countersign.Open, countersign.ErrDamaged)
		if err != nil {
			return err
		}
		o.Countersignatures = append(o.Countersignatures, one)
	}
	for _, path := range countersignaturesBeside(bundle) {
		one, err := loadSigned(path, countersign.Open, countersign.ErrDamaged)
		known := func(other *countersign.Signed) bool { return other.ID == one.ID }
		switch {
		case err != nil && len(c.Files) == 0 && len(c.Roles) > 0:
			return err
		case err != nil:
			// The reader did not ask for this file, so it must not take the verdict away.
			o.Unread = append(o.Unread, err.Error())
		case (len(c.Files) == 0 || one.Decision != "") && !slices.ContainsFunc(o.Countersignatures, known):
			o.Countersignatures = append(o.Countersignatures, one)
		}
	}
	return nil
}

func countersignaturesBeside(bundle string) (paths []string) {
	dir, prefix := filepath.Dir(bundle), filepath.Base(bundle)+"."
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) && strings.HasSuffix(entry.Name(), CountersigEnding) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// require puts a bundle's countersignatures in the options of its audit.
func (c Countersignatures) require(o *audit.Options, path string) error {
	if err := c.load(o, path); err != nil {
		return err
	}
	// Naming a file asks for its role, or exit 0 would seem to vouch for it.
	for _, named := range o.Countersignatures[:len(c.Files)] {
		o.Require = append(o.Require, named.Role)
	}
	return nil
}

// checkCountersignatures evaluates a verified bundle's countersignatures by the user's trusted keys.
// A --pubkey plays no part, since it names only the bundle's signer.
func (a *App) checkCountersignatures(c Countersignatures, v *Verification) error {
	var o audit.Options
	err := c.load(&o, v.Path)
	if v.Unread = o.Unread; err != nil || len(o.Countersignatures)+len(o.Require) == 0 {
		return err
	}
	trusted, err := a.Trusted(nil)
	if err != nil {
		return err
	}
	v.Countersignatures, err = countersign.Check(v.ID, v.Signer.Fingerprint, o.Countersignatures, trusted, o.Require...)
	v.Decision = countersign.Decided(v.Countersignatures)
	if err != nil && len(o.Countersignatures) == 0 {
		return BadEvidence.Errorf("%w: no %s.*%s is there, so name the file with --countersignature",
			err, v.Path, CountersigEnding)
	} else if err != nil {
		return &Error{BadEvidence, err}
	}
	// A file that was named must count, or exit 0 would seem to vouch for it.
	for i, file := range c.Files {
		if one := v.Countersignatures[i]; !one.Counts {
			return BadEvidence.Errorf("%s does not count: %s", file, one.Why)
		}
	}
	return nil
}
