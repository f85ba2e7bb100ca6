package delivery

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/grade/health"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// checkPartners adds to the result of a repair's series what is wrong with the nodes that it leans on.
func (e cluster) checkPartners(
	series record.Series, result *schedule.Result, p *proof, worked work, last bool, watch Watcher,
) error {
	if series.Repair == 0 {
		return nil
	}
	say := func(node string, f record.Finding) {
		f.Labels, f.Fix = f.Labels.With(labelsOf(node)), fixRepair
		result.Findings, result.Doubts[node] = append(result.Findings, f), true
	}
	var unfit []string
	planned := map[string]bool{}
	for _, id := range series.Bundles {
		node := p.bundles[id]
		if planned[node.name] = true; !slices.Contains(series.Partners, node.name) {
			continue
		}
		if !p.proven[node.Tested] {
			unfit = append(unfit, node.name)
		}
		found, err := e.gradeLooks(series.Repair, node, worked[node.name], p, watch)
		if err != nil {
			return err
		}
		for _, f := range found {
			say(node.name, f)
		}
	}
	// The other nodes show which ports belong together, and who has to meet whom.
	for _, name := range slices.Sorted(maps.Keys(p.current)) {
		if p.proven[p.current[name]] && !planned[name] && e.Cluster.Repairs[series.Repair-1].Find(name) == nil {
			unfit = append(unfit, name)
		}
	}
	if last && unfit != nil {
		for _, node := range series.Retested {
			say(node, record.NewFinding(record.Incomplete, "partner-unproven",
				"Its repair does not rest on the nodes that had passed: see %s.", text.Some(unfit)))
		}
	}
	return nil
}

// gradeLooks checks that a partner is the server that passed, and that it stayed healthy while it served.
func (e cluster) gradeLooks(
	repair int, node named, worked map[int]float64, p *proof, watch Watcher,
) ([]record.Finding, error) {
	var looks []record.Look
	if err := e.ReadJSON(e.Cluster.LooksMember(repair, node.name), &looks); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	looks = slices.DeleteFunc(looks, func(l record.Look) bool { return l.Host == nil })
	run := rule.Run{Expect: node.suite.Expect(), Hardware: node.suite.Hardware, Sensors: rule.Sensors{}}
	for _, look := range looks {
		read := rule.Look{Fingerprint: look.Host, Closing: look.Closing, Across: !look.Closing}
		if look.Log != nil {
			read.Log = record.ReadKernelLog(*look.Log)
		}
		run.Looks = append(run.Looks, read)
		watch.Look(node.name, look, read.Log)
	}
	var found []record.Finding
	for _, session := range slices.Sorted(maps.Keys(worked)) {
		run.MinutesAcross += worked[session] / 60
		// If the coordinator died, the next session's first look closes this one.
		before := func(l record.Look) bool { return l.Session == session && !l.Closing }
		after := func(l record.Look) bool { return l.Session == session && l.Closing || l.Session > session }
		if !slices.ContainsFunc(looks, before) || !slices.ContainsFunc(looks, after) {
			found = record.AddOnce(found, record.NewFinding(record.Incomplete, "health-unwatched",
				"It served as a partner in a repair, and its health during that is not on record."))
		}
	}
	if len(looks) == 0 {
		return found, nil
	}
	for _, look := range looks {
		if changes := grade.Changes(node.Host, look.Host); len(changes) > 0 {
			found = append(found, record.NewFinding(record.Incomplete, "partner-changed",
				"It is no longer the hardware that passed: %s.", text.Clip(strings.Join(changes, "; "), 600)))
			break
		}
	}
	ofHealth, _ := health.Check(run)
	for _, f := range ofHealth {
		if f.Status != record.Fail || f.Cause != record.CauseHardware {
			continue
		}
		if f.IsUncorrectable() {
			p.addUncorrectable(node, f)
		}
		f.Phrase = record.Say("As a partner in a repair: %s", schedule.MessageOf(f))
		f.Message, f.FixPhrase = f.Phrase.String(), nil
		found = append(found, f)
	}
	return found, nil
}

// addUncorrectable keeps a partner's error, which its own bundle lacks.
func (p *proof) addUncorrectable(node named, f record.Finding) {
	one := faultOf(f, node.name, node.Host, false)
	if p.current[node.name] == node.Tested {
		p.unrepaired = append(p.unrepaired, one)
	} else {
		p.faults = append(p.faults, one)
	}
}
