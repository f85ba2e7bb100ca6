package grade

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/vendors"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// watchAcross adds to the run what was recorded while a cluster's cross-node steps ran.
func (e node) watchAcross(run *rule.Run, session record.Session) []record.Finding {
	if session.Before >= 1 && session.Before <= len(run.Looks) {
		run.Looks[session.Before-1].Across = true
	}
	buckets, err := e.TelemetryAcross(session)
	if err != nil {
		return []record.Finding{
			record.NewFinding(record.Incomplete, "health-unread",
				"the sensors' record cannot be read: %v", err.Error()),
		}
	}
	run.Sensors.AddMixed(buckets)
	// It has no length if the host died. The fingerprints show that, and a rule reports it.
	if session.Across.Seconds == nil {
		return nil
	}
	length := max(*session.Across.Seconds, 0)
	run.MinutesAcross += length / 60
	if run.Expect == nil {
		return nil
	}
	var findings []record.Finding
	last := lastSamples(buckets)
	for _, part := range vendors.Parts(e.Hosts[0]) {
		if run.Sensors.HasWorked(part.SensorKey) && length-last[part.SensorKey] > mostUnwatched {
			finding := record.NewFinding(record.Incomplete, "health-unread",
				"its sensors were read for only %.0f of the %.0f s of the tests between nodes", last[part.SensorKey], length)
			finding.Labels = part.Labels()
			findings = append(findings, finding)
		}
	}
	return findings
}
