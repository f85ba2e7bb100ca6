package bench

import (
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// smUnits are the parts of an SM that are tested, as the programs name them.
func smUnits() []string { return []string{"tensor", "fp32", "fp64", "integer", "shared"} }

func smUnitName(unit string) *record.Phrase {
	switch unit {
	case "tensor":
		return record.Say("tensor cores")
	case "fp32", "fp64":
		return record.Say("%s", strings.ToUpper(unit))
	case "integer":
		return record.Say("integer units")
	case "shared":
		return record.Say("shared memory")
	}
	return record.Say("%q", unit)
}

// smLine holds the fields of all the events.
type smLine struct {
	UUID       string  `json:"uuid"`
	CUDADriver string  `json:"cuda_driver"`
	SMs        int     `json:"sms"`
	Seconds    float64 `json:"seconds"`

	Unit   string `json:"unit"`
	SM     int    `json:"sm"`
	Rounds int64  `json:"rounds"`
	// SplitRounds counts the rounds in which no result had a majority.
	SplitRounds *int64 `json:"split_rounds"`
	Reached     []int  `json:"reached"`
}

// SMComparison is what one process printed of its GPU's SMs.
type SMComparison struct {
	// These come from the "device" event.
	UUID, CUDADriver string
	SMs              int

	byUnit map[string]smLine
	// wrong gives the units in which each SM differed from the majority.
	wrong map[int][]string
	split bool
	// Seconds is 0 unless the program sm finished.
	Seconds float64
}

// ReadSMs reads the comparison of SMs in the output of one of our programs.
func ReadSMs(r *Reading, stdout string) SMComparison {
	c := SMComparison{byUnit: map[string]smLine{}, wrong: map[int][]string{}}
	ReadEvents(r, stdout, func(event string, l smLine) {
		switch event {
		case "device":
			c.UUID, c.CUDADriver, c.SMs = l.UUID, l.CUDADriver, l.SMs
		case "wrong_sm":
			if len(c.wrong[l.SM]) < len(smUnits()) {
				c.wrong[l.SM] = append(c.wrong[l.SM], l.Unit)
			}
		case "sm_unit":
			c.byUnit[l.Unit] = l
			c.split = c.split || l.SplitRounds != nil && *l.SplitRounds != 0
		case "result":
			c.Seconds = l.Seconds
		}
	})
	return c
}

// reached counts the different SMs whose work in a unit was compared.
func (c SMComparison) reached(unit string) int {
	l := c.byUnit[unit]
	if l.Rounds < 1 || l.SplitRounds == nil {
		return 0
	}
	return len(slices.Compact(slices.Sorted(slices.Values(l.Reached))))
}

// Gap names the first unit that did not reach every SM, and counts the SMs that it did. The unit is nil if there is none.
func (c SMComparison) Gap() (unit *record.Phrase, reached int) {
	for _, name := range smUnits() {
		if reached = c.reached(name); reached != c.SMs || reached < 2 {
			return smUnitName(name), reached
		}
	}
	return nil, reached
}

// mostSMsNamed keeps a finding short. The output has every SM.
const mostSMsNamed = 6

// Blame adds one finding for all SMs that were wrong, and reports whether there were any.
func (c SMComparison) Blame(r *Reading) bool {
	var places []*record.Phrase
	for _, sm := range slices.Sorted(maps.Keys(c.wrong)) {
		var names []*record.Phrase
		for _, unit := range c.wrong[sm] {
			names = append(names, smUnitName(unit))
		}
		places = append(places, record.Say("SM %d (%s)", sm, joinPhrases(names)))
	}
	switch {
	case len(places) > mostSMsNamed:
		r.AddCoded(record.Fail, record.ReasonWrongSM, nil, "",
			"wrong results on %d SMs, among them %s", len(places), joinPhrases(places[:mostSMsNamed]))
	case len(places) > 0:
		r.AddCoded(record.Fail, record.ReasonWrongSM, nil, "", "wrong results on %s", joinPhrases(places))
	case c.split:
		r.AddCoded(record.Fail, record.ReasonWrongSM, nil, "",
			"wrong results on half of its SMs or more: the same work gave no result that most agree on")
	default:
		return false
	}
	return true
}

func joinPhrases(items []*record.Phrase) *record.Phrase {
	all := items[0]
	for _, item := range items[1:] {
		all = record.Say("%s, %s", all, item)
	}
	return all
}

// LocateWrongSM adds which SM is wrong, from the comparison that gemm, soak and linpack run after a wrong result.
// It adds nothing for output that has none.
func LocateWrongSM(r *Reading, stdout string) {
	if !strings.Contains(stdout, `"unit"`) {
		return
	}
	// The caller reads the same lines, and reports those that are damaged.
	c := ReadSMs(new(Reading), stdout)
	if gap, _ := c.Gap(); !c.Blame(r) && gap == nil {
		r.Add(record.Note, nil, "its %d SMs agreed when they were compared afterwards, "+
			"so the fault is intermittent or outside the units that were compared", c.SMs)
	}
}
