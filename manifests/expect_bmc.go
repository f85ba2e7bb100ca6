package manifests

import (
	"cmp"
	"strings"
)

// ExpectBMC describes the management controller, and what only it can tell.
type ExpectBMC struct {
	// Firmware is read by VersionMatches.
	Firmware string `yaml:"firmware,omitempty"`
	// PowerSupplies is the least number that is fitted.
	PowerSupplies *int `yaml:"power_supplies,omitempty"`
}

func (b *ExpectBMC) check(at Node) error {
	if b == nil {
		return nil
	}
	// A longer version could never match, and would fail a server that has it.
	if len(wordForm.FindAllString(strings.ToLower(b.Firmware), -1)) > 2 {
		return at.At("firmware").Errorf("a BMC tells only the first two numbers of its version, such as 7.10: "+
			"shorten %q to what `appliance fingerprint` shows", b.Firmware)
	}
	return cmp.Or(checkVersion(at, "firmware", &b.Firmware), checkCount(at, "power_supplies", b.PowerSupplies, 1),
		checkGiven(at, b, `{power_supplies: 6, firmware: ">= 1.13"}`))
}
