package audit

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/manifests"
)

// reference is a suite that the bundle's own is compared with.
type reference struct {
	suite  *plan.Suite
	table  manifests.Hardware
	limits Limits
	name   string
}

// references lists the challenge's suite and then the reader's. With neither, it gives the nearest built-in one,
// which decides nothing. The last one sets whose limits decide.
func (x *examination) references(own *plan.Suite) (all []reference, err error) {
	table := *x.options.Hardware
	if x.answered != nil {
		suite, err := x.shared.Load([]byte(x.answered.Suite))
		if err != nil {
			return nil, fmt.Errorf("the challenge's suite: %w", err)
		}
		// A challenge holds its whole table, and the run must have kept to it.
		all = append(all, reference{suite, manifests.Hardware{}, OfChallenge, "your challenge"})
	}
	if suite := x.options.Suite; suite != nil {
		all = append(all, reference{suite, table, OfSuite, "your suite " + suite.Name})
	}
	if len(all) == 0 {
		suite, err := x.shared.builtInLike(own)
		if err != nil {
			return nil, err
		}
		all = append(all, reference{suite, table, OfVendor, "the built-in suite " + suite.Name + " and hardware table"})
	}
	x.Limits, x.Reference = all[len(all)-1].limits, all[len(all)-1].name
	return all, nil
}

// depart records how the bundle's suite differs from a reference. A difference from a challenge is a breach.
func (x *examination) depart(from reference, departures []string) {
	if from.limits != OfChallenge {
		x.Departures = slices.Concat(departures, x.Departures)
		return
	}
	for _, departure := range departures {
		x.Check(Order).breach("suite-differs", "the suite that ran is not the challenge's: %s", departure)
	}
}

// chooseLimits returns a server's evidence under the suite that decides.
func (x *examination) chooseLimits(own *evidence.Node, attempts map[string][]record.Attempt) (*evidence.Node, error) {
	references, err := x.references(own.Suite)
	if err != nil {
		return nil, err
	}
	deciding := own
	for _, ref := range references {
		fitted, err := x.shared.For(ref.suite, own.Hosts[0], ref.table)
		if err != nil {
			return nil, err
		}
		compared, err := x.shared.compare(own.Suite, fitted)
		if err != nil {
			return nil, err
		}
		departures, retries := slices.Clone(compared.departures), own.Run.Options.Retries
		if ref.limits != OfChallenge {
			departures = x.excuseLaterEntries(departures, fitted, own.Hosts[0], ref.limits == OfVendor)
		}
		allowed, _ := fitted.Retries(nil)
		if retries > allowed {
			departures = append(departures, fmt.Sprintf("the run's retries: %d, not %d", retries, allowed))
			if ref.limits == OfChallenge {
				x.Check(Order).breach("retries",
					"the run allowed itself %d retries, and the challenge allows %d", retries, allowed)
			}
		}
		x.depart(ref, departures)
		if ref.limits == OfVendor || compared.same && retries <= allowed {
			deciding = own
			continue
		}
		deciding = new(*own)
		deciding.Suite, deciding.Plan = fitted, plan.Build(fitted, own.Hosts[0], own.Run.Seed)
		deciding.Run.Options.Retries = min(retries, allowed)
		x.checkOrdered(deciding, attempts, ref)
	}
	return deciding, nil
}

// checkOrdered checks that the steps of the reader's suite are those that ran.
func (x *examination) checkOrdered(ordered *evidence.Node, attempts map[string][]record.Attempt, ref reference) {
	for _, step := range ordered.Plan.Steps {
		// The built-in suites change with the rules, so an older release may have had another of the same name.
		older := x.Older != nil && (x.olderRules() || x.olderEntry(ordered.Suite, step.Benchmark))
		made, planned := attempts[step.ID]
		switch {
		case !planned && older:
			x.lacks(true, notRecorded, "step %s is not recorded", step.ID)
		case !planned:
			x.Check(Order).breach("step-missing", "%s plans %s, which the suite that ran left out", ref.name, step.ID)
		}
		for _, attempt := range made {
			x.compareStep(step, attempt.Step, ref.name+" plans", older, true)
		}
	}
}

// compareStep holds what ran against what was planned. An older release may honestly have run something else.
func (x *examination) compareStep(planned, ran record.Step, planner string, older, asked bool) {
	if older {
		planned, ran = binding.Unidentified(planned), binding.Unidentified(ran)
	}
	switch difference := stepDifference(planned, ran, planner); {
	case difference == "":
	case older:
		x.remarkOlder(asked, olderCommand, "%s", difference)
		x.Older.addLacking(record.Say("%s: it ran with the command of an earlier release", planned.ID))
	default:
		x.Check(Order).breach("step-differs", "%s", difference)
	}
}
