package grade

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/grade/health"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// withHealth adds the findings on the order and on health to those of the steps, and gives the order's lines.
func (e node) withHealth(findings []record.Finding) ([]record.Finding, []record.OrderLine, error) {
	run := rule.Run{Expect: e.Suite.Expect(), Hardware: e.Suite.Hardware, Sensors: rule.Sensors{}}
	for i, host := range e.Hosts {
		look := rule.Look{Fingerprint: host}
		// The last fingerprint of a session that was resumed.
		look.Closing = slices.ContainsFunc(e.Run.Sessions, func(s record.Session) bool { return s.After == i+1 })
		var err error
		if look.Log, err = e.KernelLog(i + 1); err != nil {
			return nil, nil, err
		}
		// A crash can leave a fingerprint of no session, whose recount may have come before it or after.
		opening := slices.ContainsFunc(e.Run.Sessions, func(s record.Session) bool { return s.Before == i+1 })
		// The audit reports one that is gone or damaged.
		if recount, _ := e.Recount(i + 1); recount != nil && (opening || look.Closing) {
			look.Recounted = recount.Applied(host)
		}
		run.Looks = append(run.Looks, look)
	}
	watched := vendors.Watched(e.Hosts[0], e.Run.Sessions[0].Appliance.Revisions.Rules)
	for _, step := range e.Plan.Steps {
		attempts, err := e.Attempts(step.ID)
		if err != nil {
			return nil, nil, err
		}
		for _, attempt := range attempts {
			findings = append(findings, e.watch(&run, step, attempt, watched)...)
		}
	}
	for _, session := range e.Run.Sessions {
		findings = append(findings, e.addReadings(&run, session)...)
		if session.Across != nil {
			findings = append(findings, e.watchAcross(&run, session)...)
		}
	}
	found, order := health.Check(run)
	return sayThrottlingOnce(findings, found), order, nil
}

// addReadings adds those of the GPUs' counters in a session. The audit reports any that are missing.
func (e node) addReadings(run *rule.Run, session record.Session) []record.Finding {
	if session.Before < 1 || session.Before > len(run.Looks) {
		return nil
	}
	var err error
	// A power cut may leave anything at the end of a file.
	if run.Looks[session.Before-1].Readings, err = e.Counters(session); err == nil || session.After == 0 {
		return nil
	}
	return []record.Finding{
		record.NewFinding(record.Incomplete, "health-unread", "the sensors' record cannot be read: %v", err.Error()),
	}
}

// watchedBy lists the accelerators of a process that should have samples.
type watchedBy func(record.Process) []collect.Part

// watch adds an attempt's telemetry to the run.
func (e node) watch(run *rule.Run, step record.Step, attempt record.Attempt, watched watchedBy) []record.Finding {
	if attempt.Seconds != nil {
		run.Minutes += max(*attempt.Seconds, 0) / 60
	}
	for i, process := range step.Processes {
		for _, part := range watched(process) {
			if i < len(attempt.Exits) && attempt.Exits[i].OK() {
				run.Sensors.Worked(part.SensorKey)
			}
		}
	}
	buckets, err := e.Telemetry(step.ID, attempt.Number)
	run.Sensors.Add(buckets)
	if err == nil && run.Expect != nil {
		return unwatched(step, attempt, buckets, watched)
	}
	if _, reportsItself := e.Suite.Entry(step.Benchmark).Benchmark.(bench.Deriver); err == nil || reportsItself {
		return nil
	}
	finding := record.NewFinding(record.Incomplete, "health-unread",
		"the sensors' record cannot be read: %v", err.Error())
	finding.Origin = record.Origin{Benchmark: step.Benchmark, Step: step.ID, Attempt: attempt.Number}
	return []record.Finding{finding}
}

// mostUnwatched is how many seconds before a process's end its GPU's samples may stop.
const mostUnwatched = 20

// unwatched reports accelerators whose samples of a step are missing. Those of other steps say nothing of its heat.
func unwatched(step record.Step, attempt record.Attempt, buckets []record.Bucket, watched watchedBy) []record.Finding {
	last := lastSamples(buckets)
	var findings []record.Finding
	for i, exit := range attempt.Exits[:min(len(attempt.Exits), len(step.Processes))] {
		for _, part := range watched(step.Processes[i]) {
			if exit.OK() && exit.Seconds != nil && *exit.Seconds-last[part.SensorKey] > mostUnwatched {
				finding := record.NewFinding(record.Incomplete, "health-unread",
					"its sensors were read for only %.0f of %.0f s", last[part.SensorKey], *exit.Seconds)
				finding.Labels = part.Labels()
				finding.Origin = record.Origin{Benchmark: step.Benchmark, Step: step.ID, Attempt: attempt.Number}
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

// lastSamples gives the time of each GPU's last sample.
func lastSamples(buckets []record.Bucket) map[string]float64 {
	last := map[string]float64{}
	for _, b := range buckets {
		last[b.GPU] = max(last[b.GPU], b.LastSeconds)
	}
	return last
}

// sayThrottlingOnce joins the two lists. If a soak and a health rule
// both report that one GPU was throttled, only the more serious finding stays.
func sayThrottlingOnce(findings, ofHealth []record.Finding) []record.Finding {
	for _, found := range ofHealth {
		soaks := func(f record.Finding) bool {
			return strings.HasPrefix(found.Code, "throttle-") && f.Status == record.Warn &&
				f.Labels[bench.LabelGPU] == found.Labels[bench.LabelGPU] && f.Reason == record.ReasonThrottled
		}
		if found.Status == record.Fail {
			findings = slices.DeleteFunc(findings, soaks)
		} else if i := slices.IndexFunc(findings, soaks); i >= 0 {
			findings[i].Cause = found.Cause
			continue
		}
		findings = append(findings, found)
	}
	return findings
}
