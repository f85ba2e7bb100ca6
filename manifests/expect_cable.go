package manifests

import (
	"cmp"
	"strings"
)

// The kinds of cable.
const (
	CableOptical = "optical"
	CableCopper  = "copper"
)

// ExpectCable describes the cables or modules in one kind of RDMA port.
type ExpectCable struct {
	Kind string `yaml:"kind,omitempty"`
	// Model is held against the maker and the part number.
	Model string `yaml:"model,omitempty"`
	// These are the highest bit error rates that pass, in place of the usual ones.
	RawBER       *float64 `yaml:"raw_ber,omitempty"`
	EffectiveBER *float64 `yaml:"effective_ber,omitempty"`
	SymbolBER    *float64 `yaml:"symbol_ber,omitempty"`
}

// Limited reports whether it has an error rate of its own.
func (c ExpectCable) Limited() bool { return cmp.Or(c.RawBER, c.EffectiveBER, c.SymbolBER) != nil }

func (c *ExpectCable) check(at Node) error {
	if c == nil {
		return nil
	}
	switch kind := strings.ToLower(strings.TrimSpace(c.Kind)); kind {
	case "":
		c.Kind = ""
	case "dac":
		c.Kind = CableCopper
	case "aoc", "fibre", "fiber":
		c.Kind = CableOptical
	default:
		if err := Choose("kind of cable", &c.Kind, CableOptical, CableCopper); err != nil {
			return at.At("kind").Errorf("%v", err)
		}
	}
	return cmp.Or(checkModel(at, &c.Model), checkErrorRate(at, "raw_ber", c.RawBER),
		checkErrorRate(at, "effective_ber", c.EffectiveBER), checkErrorRate(at, "symbol_ber", c.SymbolBER),
		checkGiven(at, c, "{kind: optical, raw_ber: 1e-7}"))
}

func checkErrorRate(at Node, key string, rate *float64) error {
	if rate == nil || *rate > 0 && *rate <= 1e-3 {
		return nil
	}
	return at.At(key).Errorf("%g is no bit error rate of a working link: write one like 1e-12, above 0 and up to 1e-3", *rate)
}
