package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit/plausible"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/revision"
	"github.com/gpu-acceptance/appliance/internal/schedule"
)

// rounds checks the cross-node steps against their plan, as package delivery grades them.
type rounds struct {
	x         *examination
	evidence  *evidence.Delivery
	revisions record.Revisions
	check     *Check
	plausible *plausible.Rounds
	entries   []entry
	// explained holds the members that the plan accounts for.
	explained map[string]bool

	series, session int
	nodes           map[string]*record.Fingerprint
	// diverged is true once a step of the series was not the planned one, and ran once any is on record.
	diverged, ran bool
	// looked is the last look at a partner, and lookedIn its session.
	looked   logReading
	lookedIn int
}

func newRounds(x *examination, own *evidence.Delivery) *rounds {
	return &rounds{
		x: x, evidence: own, revisions: own.RevisionsAcross(), check: x.Check(Order),
		plausible: plausible.NewRounds(own.Suite, *x.options.Hardware), explained: map[string]bool{},
	}
}

// unplanned reports a step or member that today's schedule does not lead to. Each round depends on how the rounds
// before it were graded, so an older release may honestly have run others. Those are then not graded.
func (r *rounds) unplanned(code, format string, args ...any) {
	ranOlder := func(entry plan.Entry) bool { return r.evidence.RanOlder(entry.Name) }
	if r.revisions.Rules < revision.Rules || slices.ContainsFunc(r.evidence.Suite.Cluster, ranOlder) {
		r.x.lacks(true, "older-schedule", format, args...)
	} else {
		r.check.breach(code, format, args...)
	}
}

// Series implements delivery.Watcher.
func (r *rounds) Series(n int, nodes []schedule.Node) {
	r.series, r.nodes, r.diverged, r.ran = n, map[string]*record.Fingerprint{}, false, false
	r.looked = logReading{}
	for _, node := range nodes {
		r.nodes[node.Name] = node.Host
	}
}

// Round implements delivery.Watcher.
func (r *rounds) Round(round delivery.Round) {
	attempt, sessions := round.Attempt, r.evidence.Cluster.Sessions
	r.explained[round.Dir.Record()], r.explained[round.Dir.Logs()] = true, true
	r.entries, r.ran = append(r.entries, entryOf(round.Dir, attempt)), true
	r.diverged = round.Differs
	if round.Planned == nil {
		r.unplanned("member-unplanned", "no planned step accounts for %s", round.Dir.Record())
		return
	}
	const planner = "the cluster's own suite and seed plan"
	step := *round.Planned
	r.x.testedPortsAcross = r.x.testedPortsAcross || usesPorts(step)
	if round.Differs {
		difference := cmp.Or(stepDifference(step, attempt.Step, planner),
			step.ID+" ran with other labels than were planned")
		if delivery.SameJobs(step, attempt.Step) {
			r.check.breach("step-differs", "%s", difference)
		} else {
			r.unplanned("step-differs", "%s", difference)
		}
		return
	}
	older := r.evidence.RanOlder(step.Benchmark)
	if older {
		r.x.compareStep(step, attempt.Step, planner, true, r.x.Limits != OfVendor)
	}
	if attempt.Number != 1 || attempt.Retry {
		r.check.breach("attempt-missing",
			"%s was recorded as attempt %d, and those before it are gone", step.ID, attempt.Number)
	}
	if attempt.Session < max(r.session, 1) || attempt.Session > len(sessions) {
		r.check.breach("session-missing",
			"%s ran in session %d, which is out of order or not in %s", step.ID, attempt.Session, record.ClusterMember)
		return
	}
	r.session = attempt.Session
	if cluster := &r.evidence.Cluster; cluster.RepairOf(attempt.Session) != cluster.Series[r.series-1].Repair {
		r.check.breach("session-missing",
			"%s ran in session %d, which is out of order or not in %s", step.ID, attempt.Session, record.ClusterMember)
	}
	if r.x.answered != nil {
		if err := r.x.answered.CheckTime(attempt.Started); err != nil {
			r.check.breach("outside-window", "%s started at %v", step.ID, err)
		}
	}
	// An attempt with no exits is one during which the coordinator died.
	if len(attempt.Exits) > 0 && !exitsMatch(step, attempt) {
		r.check.breach("step-differs", "%s records the ends of other processes than were planned", step.ID)
		return
	}
	for i, exit := range attempt.Exits {
		// A node that was lost may never have said what it ran.
		if exit.Ending != record.NotStarted && exit.Ending != record.Lost {
			process := processOf(step, attempt.Step, i, older)
			checkProcess(r.check, step.ID, process, exit, sessions[attempt.Session-1], r.nodes[process.Node])
		}
	}
	attempt.Step = step
	r.plausible.Round(attempt, round.Streams, r.nodes)
}

// End implements delivery.Watcher.
func (r *rounds) End(result schedule.Result, next *record.Step) {
	r.plausible.Rates(result.Measurements, r.nodes)
	cluster := r.evidence.Cluster
	switch {
	case next == nil || r.diverged || r.series < len(cluster.Series):
	case r.ran && r.session == len(cluster.Sessions) && cluster.Sessions[r.session-1].Stopped == "":
		r.unplanned("step-missing", "%s is not in the bundle, and the run did not stop before it", next.ID)
	default:
		r.check.remark(Incomplete, "not-run", "the cross-node tests stop before %s", next.ID)
	}
}

// checkMembers refuses whatever a run of the cluster's own suite would not have left.
func (r *rounds) checkMembers() {
	always := []string{
		bundles.SignerMember, bundles.ChallengeMember, record.SuiteMember, record.ClusterMember, record.ResultsMember,
	}
	for _, series := range r.evidence.Cluster.Series {
		for _, partner := range series.Partners {
			r.explained[r.evidence.Cluster.LooksMember(series.Repair, partner)] = true
		}
	}
	for _, m := range r.evidence.Listed {
		if !r.explained[m.Name] && !bundles.IsNested(m.Name) && !slices.Contains(always, m.Name) {
			report := r.check.breach
			if strings.HasPrefix(m.Name, "steps/") {
				report = r.unplanned
			}
			report("member-unplanned", "no planned step accounts for %s", m.Name)
		}
	}
}
