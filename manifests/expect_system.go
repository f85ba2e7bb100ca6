package manifests

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

var (
	runForm       = regexp.MustCompile(`\d+|\pL+`)
	vForm         = regexp.MustCompile(`\bv(\d)`)
	osVersionForm = regexp.MustCompile(`(>=\s*)?\b\d+(\.\d+)*`)
)

func isNumber(run string) bool { return run[0] >= '0' && run[0] <= '9' }

// withoutV reads V2.1 as 2.1.
func withoutV(name string) string { return vForm.ReplaceAllString(strings.ToLower(name), "$1") }

// HoldRelease is VersionMatches for a BIOS, kernel or OS. Their letters are no hexadecimal digits, so 2.1a
// is older than 2.4. It gives Incomplete if the version is unknown, or "or newer" spans two ways of numbering.
func HoldRelease(ordered, version string) record.Status {
	ordered, orNewer := strings.CutPrefix(ordered, ">=")
	want, have := runForm.FindAllString(withoutV(ordered), -1), runForm.FindAllString(withoutV(version), -1)
	if len(have) == 0 {
		return record.Incomplete
	}
	for i, w := range want {
		h := "0" // 2.1 is 2.1.0, and comes before 2.1a
		if i < len(have) {
			h = have[i]
		}
		order := cmp.Compare(h, w)
		if isNumber(h) && isNumber(w) {
			order = compareDigits(h, w)
		}
		switch {
		case order == 0:
			continue
		case orNewer && i < len(have) && (isNumber(h) != isNumber(w) || i == 0 && !isNumber(w)):
			return record.Incomplete
		case orNewer && order > 0:
			return record.Pass
		}
		return record.Fail
	}
	return record.Pass
}

// splitOS reads "Rocky Linux 8.9 (Green Obsidian)" as its words and its version.
func splitOS(name string) (words []string, version string) {
	name = strings.NewReplacer("rhel", "red hat enterprise linux ", "sles", "suse linux enterprise server ").
		Replace(strings.ToLower(name))
	name = withoutV(name)
	version = osVersionForm.FindString(name)
	return wordForm.FindAllString(strings.Replace(name, version, " ", 1), -1), version
}

// HoldOS compares an operating system's name with the order. Each word of the order must be in the name.
// The version is compared as a whole, so that Rocky Linux 8.9 does not meet an order for Rocky 9.
func HoldOS(ordered, name string) record.Status {
	words, want := splitOS(ordered)
	known, have := splitOS(name)
	switch {
	case name == "":
		return record.Incomplete
	case !allAmong(words, known):
		return record.Fail
	case want == "":
		return record.Pass
	}
	status := HoldRelease(want, have)
	// Debian's name gives 12 and never 12.5.
	if status == record.Fail && strings.HasPrefix(strings.TrimLeft(want, ">= "), have+".") {
		return record.Incomplete
	}
	return status
}

func isOS(name string) bool {
	words, _ := splitOS(name)
	return len(words) > 0
}

func checkOS(at Node, name *string) error {
	*name = strings.TrimSpace(*name)
	_, version := splitOS(*name)
	if *name != "" && !isOS(*name) || strings.ContainsAny(*name, "<>=") && !strings.HasPrefix(version, ">=") {
		return at.At("os").Errorf(`%q names no operating system: write it like Ubuntu 22.04, or "Ubuntu >= 22.04"`,
			*name)
	}
	return nil
}

// ExpectDIMMs describes every memory module.
type ExpectDIMMs struct {
	Count *int `yaml:"count,omitempty"`
	// Size is that of one module. Once checked, its unit is a binary one.
	Size *Quantity `yaml:"size,omitempty"`
	Type string    `yaml:"type,omitempty"`
	// Speed is the least that they run at.
	Speed *Quantity `yaml:"speed,omitempty"`
}

// MTps is the unit of a DIMM's speed.
const MTps = "MT/s"

func dimmTypes() []string { return []string{"DDR3", "DDR4", "DDR5", "LPDDR3", "LPDDR4", "LPDDR5"} }

// DIMMType gives a module's type, or "" where the firmware says only "RAM" or the like.
func DIMMType(dimm record.DIMM) string {
	if slices.Contains(dimmTypes(), dimm.Type) {
		return dimm.Type
	}
	return ""
}

// DIMMs lists a host's memory modules. The firmware's table also holds a processor's own HBM, and persistent memory.
func DIMMs(host *record.Fingerprint) []record.DIMM {
	return only(host.Memory.DIMMs, func(d record.DIMM) bool {
		return !strings.HasPrefix(d.Type, "HBM") && d.Type != "non-volatile"
	})
}

func (d *ExpectDIMMs) check(at Node) error {
	if d == nil {
		return nil
	}
	if d.Type = strings.TrimSpace(d.Type); d.Type != "" {
		if err := Choose("type of DIMM", &d.Type, dimmTypes()...); err != nil {
			return at.At("type").Errorf("%v", err)
		}
	}
	// Quotations say "4800 MHz" for 4800 MT/s.
	if d.Speed != nil && (strings.EqualFold(d.Speed.Unit, MHz) || strings.EqualFold(d.Speed.Unit, MTps)) {
		d.Speed.Unit = MTps
	}
	return cmp.Or(checkCount(at, "count", d.Count, 1), checkMemory(at, "size", d.Size),
		checkAmount(at, "speed", d.Speed, MTps), checkGiven(at, d, "{type: DDR5, speed: 4800 MT/s}"))
}
