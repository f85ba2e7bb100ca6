package plausible

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
)

// Log identifies a log by its measured figures alone, so that changing the names in a copy hides nothing.
type Log struct {
	Sum     string `json:"sum"`
	Step    string `json:"step"`
	Attempt int    `json:"attempt"`
	Device  string `json:"device"`

	// telling is false if it has so few figures that two honest logs may share them.
	telling bool
}

func (a *attempt) Remember(p bench.Ran, figures []string, telling bool) {
	if len(figures) > 0 {
		sum := sha256.Sum256([]byte(strings.Join(figures, " ")))
		a.logs = append(a.logs, Log{
			Sum: hex.EncodeToString(sum[:16]), Step: a.Step.ID, Attempt: a.Number, Device: p.Device(), telling: telling,
		})
	}
}

// RememberTable takes the decimals in a tool's rows.
func (a *attempt) RememberTable(p bench.Ran) {
	var figures []string
	for line := range strings.Lines(p.Stdout) {
		if !bench.StartsWithDigit(strings.TrimSpace(line)) {
			continue
		}
		for cell := range strings.FieldsSeq(line) {
			if strings.Contains(cell, ".") {
				figures = append(figures, cell)
			}
		}
	}
	// Saturated links give similar figures on every server, so only many different figures identify a log.
	different := map[string]bool{}
	for _, figure := range figures {
		if different[figure] = true; len(different) == 16 {
			a.Remember(p, figures, true)
			return
		}
	}
}

func (c *checker) copies() {
	seen := map[string][]Log{}
	for _, log := range c.logs {
		earlier := seen[log.Sum]
		seen[log.Sum] = append(earlier, log)
		switch {
		case len(earlier) == 0:
		case log.telling || len(earlier) > 1:
			c.Breaches = append(c.Breaches, Breach{
				Code: CopiedLog, Step: log.Step, Attempt: log.Attempt, Device: log.Device,
			}.saying("its log has, to the last digit, the figures of %s", earlier[0].place()))
		default:
			c.Unchecked("%s and %s have the same figures, but too few to prove a copy", earlier[0].place(), log.place())
		}
	}
}

func (l Log) place() string {
	return fmt.Sprintf("%s in attempt %d at %s", l.Device, l.Attempt, l.Step)
}
