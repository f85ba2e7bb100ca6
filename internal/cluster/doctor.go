package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/internal/run/doctor"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// maxSkew is how far a node's clock may be from the coordinator's before its logs are hard to line up.
const maxSkew = 2 * time.Second

// Survey is what `doctor` and `run --dry-run` find on a cluster. Each finding about a node has that as a label.
type Survey struct {
	doctor.Diagnosis
	Suite string       `json:"suite"`
	Nodes []NodeSurvey `json:"nodes"`
	// Across names the suite's entries that would run across nodes.
	Across []string `json:"across,omitempty"`
	// BurnInSeconds has the duration of those that are burn-ins.
	BurnInSeconds map[string]float64 `json:"burn_in_seconds,omitempty"`
	// Repair is set if the run is one. Nodes then has only those that take part.
	Repair *RepairPlan `json:"repair,omitempty"`
}

// NodeSurvey is one node's part of a Survey.
type NodeSurvey struct {
	Name    string         `json:"name"`
	Verdict record.Verdict `json:"best_verdict"`
	// SkewSeconds is how far its clock is ahead of the coordinator's.
	SkewSeconds *float64 `json:"clock_skew_seconds,omitempty"`
	// Preview is nil if the node cannot take part, or has nothing left to run.
	Preview *run.Preview `json:"preview,omitempty"`
}

// Examine visits every node as a run would, and runs no benchmark. With dryRun it starts no container either.
func Examine(ctx context.Context, cfg Config, dryRun bool) (*Survey, error) {
	c, err := open(cfg)
	if err != nil {
		return nil, err
	}
	defer c.leave()
	return c.survey(ctx, dryRun)
}

func (c *coordinator) survey(ctx context.Context, dryRun bool) (*Survey, error) {
	if err := c.recallReplay(); err != nil {
		return nil, err
	}
	if err := c.recall(); err != nil {
		return nil, err
	}
	if c.journal.repair() == nil {
		c.reach(ctx, c.where(func(n *node) bool { return c.needsSuite(n) || len(c.across()) > 0 }), dryRun)
	} else if err := c.reachForRepair(ctx, dryRun); err != nil {
		return nil, err
	}
	if err := c.pairNodes(); err != nil {
		return nil, err
	}
	var hosts []*record.Fingerprint
	for _, n := range c.where((*node).alive) {
		hosts = append(hosts, n.Host)
	}
	c.sender.opts = c.journal.ImageOptions(hosts...)
	each(c.where((*node).alive), func(n *node) {
		if err := c.examine(ctx, n, dryRun); err != nil {
			c.lose(n, "cannot take part", err)
		}
	})
	if ctx.Err() != nil {
		return nil, fmt.Errorf("stopped before anything ran: %w", context.Cause(ctx))
	}
	if err := c.checkSerials(); err != nil {
		return nil, err
	}
	return c.diagnose(), c.checkFits()
}

func (c *coordinator) reach(ctx context.Context, nodes []*node, dryRun bool) {
	c.Progress.Note("Reaching " + text.Count(len(nodes), "node"))
	each(nodes, func(n *node) {
		if !n.listed {
			c.lose(n, "cannot be reached", errors.New("it is not in the list"))
		} else if err := c.connect(ctx, n); err != nil {
			c.lose(n, "cannot be reached", err)
		} else if err := c.join(ctx, n, dryRun); err != nil {
			c.lose(n, "cannot take part", err)
		}
	})
}

// across names the cross-node entries that are to run.
func (c *coordinator) across() (names []string) {
	for _, entry := range c.journal.Suite.Cluster {
		if len(c.nodes) > 1 && !c.journal.Overdue && entry.ChosenAcross(c.journal.Only) {
			names = append(names, entry.Name)
		}
	}
	return names
}

func (c *coordinator) examine(ctx context.Context, n *node, dryRun bool) error {
	j := c.journal
	n.machine.turn.Lock()
	defer n.machine.turn.Unlock()
	if !c.needsSuite(n) {
		// The cross-node steps are planned from its bundle.
		if changes := grade.Changes(n.tested.host, n.Host); len(changes) > 0 {
			return fmt.Errorf("this is not the hardware that its suite ran on: %s. "+
				"Put it back, or let the run end and then test it again with --repair", strings.Join(changes, "; "))
		} else if dryRun {
			return nil
		}
		return c.call(ctx, n, 0, opSweep, nothing{}, nil)
	}
	suite, err := c.suites.For(j.Suite, n.Host, j.Hardware)
	if err != nil {
		return err
	}
	suite, original, err := n.repeat(suite)
	if err != nil {
		return err
	}
	n.suite, n.images = suite.Resolved(), run.ImagesOf(plan.Build(suite, n.Host, j.Cluster.Seed).Next(j.Only, nil)...)
	if err := c.call(ctx, n, 0, opOffer, c.sender.offer(sendable(n, n.images)), nil); err != nil {
		return err
	}
	var found examined
	if err := c.call(ctx, n, 0, opExamine, examination{n.suite, dryRun, original}, &found); err != nil {
		return err
	}
	mismatched := func(s run.PreviewStep) bool { return len(s.Launches) != len(s.Processes) }
	if found.Preview == nil || slices.ContainsFunc(found.Preview.Steps, mismatched) {
		return errors.New("its plan makes no sense")
	}
	n.examined = found
	return nil
}

// checkSerials refuses a delivery that is not the ordered one. While a node is missing, only the audit can tell.
func (c *coordinator) checkSerials() error {
	var hosts []*record.Fingerprint
	for _, n := range c.nodes {
		if n.Host == nil || c.journal.Challenge == nil || c.journal.Resume || c.journal.repair() != nil {
			return nil
		}
		hosts = append(hosts, n.Host)
	}
	if err := c.journal.Challenge.CheckSerials(sources.Serials(hosts...)); err != nil {
		return fmt.Errorf("these are not the ordered servers: %w. `appliance fingerprint` lists a node's; "+
			"some can be read only by root", err)
	}
	return nil
}

func (c *coordinator) diagnose() *Survey {
	s := &Survey{Suite: c.journal.Suite.Name}
	var ofNode map[string][]record.Finding
	s.Across, ofNode = c.estimate()
	s.BurnInSeconds = c.burnIns(s.Across)
	s.Findings = append([]record.Finding{}, ofNode[""]...)
	hosts := make([]*record.Fingerprint, len(c.nodes))
	for i, n := range c.nodes {
		hosts[i] = n.Host
	}
	machines := len(hosts) - grade.Repeats(hosts)
	tooFew, order := grade.NodeCount(c.journal.Suite, machines, c.journal.Cluster.Replays == nil)
	s.Findings, s.Order = append(s.Findings, slices.Concat(tooFew, c.neverPass(s.Across))...), order
	for _, n := range c.where(func(n *node) bool { return n.role != bystander }) {
		found := append(c.findings(n), ofNode[n.host.Name]...)
		about := NodeSurvey{Name: n.host.Name, Verdict: grade.Judge(found), Preview: n.Preview}
		if n.machine != nil {
			about.SkewSeconds = new(n.skew.Round(time.Millisecond).Seconds())
		}
		for _, f := range found {
			f.Labels = f.Labels.With(record.Labels{bench.LabelNode: n.host.Name})
			s.Findings = append(s.Findings, f)
		}
		s.Nodes = append(s.Nodes, about)
	}
	if c.journal.repair() != nil {
		c.planRepair(s)
	}
	s.Verdict = grade.Judge(s.Findings)
	s.Ready = s.Verdict == record.VerdictPass
	return s
}

// neverPass reports those of the named cross-node entries that `suites check` would refuse.
func (c *coordinator) neverPass(names []string) (found []record.Finding) {
	for _, entry := range c.journal.Suite.Cluster {
		if err := c.journal.Suite.NeverPasses(entry, true); err != nil && slices.Contains(names, entry.Name) {
			found = append(found, record.Finding{
				Status: record.Incomplete, Code: "never-passes",
				Message: fmt.Sprintf("%s between nodes can never pass: %v.", entry.Name, err),
			})
		}
	}
	return found
}

func (c *coordinator) findings(n *node) []record.Finding {
	found := slices.Clone(n.Diagnosis.Findings[:min(len(n.Diagnosis.Findings), 200)])
	add := func(status record.Status, code, message, fix string) {
		found = append(found, record.Finding{Status: status, Code: code, Message: message, Fix: fix})
	}
	if why := n.lost.Load(); why != nil {
		add(record.Incomplete, "node-lost", "It "+*why+".", "")
	}
	if n.machine != nil && n.skew.Abs()-n.doubt > maxSkew {
		side := "behind"
		if n.skew > 0 {
			side = "ahead of"
		}
		add(record.Warn, "clock-skew", fmt.Sprintf("Its clock is %s %s the coordinator's.",
			n.skew.Abs().Round(time.Second), side),
			"Set both from one source, as with chrony. Each node holds a challenge's window against its own clock.")
	}
	if !n.alive() {
		return found
	}
	if len(n.machine.nodes) > 1 {
		names := text.Some(slices.Sorted(slices.Values(n.machine.nodes)))
		add(record.Warn, "same-machine", "One machine answers to the names "+names+", so they take turns.",
			"Check that the host list names each server once.")
	}
	for _, entry := range c.journal.Suite.Cluster {
		if !slices.Contains(c.across(), entry.Name) || entry.Lacks(n.Host) != "" {
			continue
		}
		for _, name := range sendable(n, []string{entry.Benchmark.Needs().Image}) {
			if err := c.sender.Images.CanObtain(name, c.sender.opts); err != nil {
				add(record.Warn, "image-missing", fmt.Sprintf(
					"Unless it has its own image %s, %s cannot run across nodes: %v.", name, entry.Name, err), "")
			}
		}
	}
	return found
}

// Grouped gives each finding once, and starts its message with the nodes that have it.
func (s *Survey) Grouped() (grouped []record.Finding) {
	index, names := map[string]int{}, [][]string{}
	for _, f := range s.Findings {
		name := f.Labels[bench.LabelNode]
		f.Labels = f.Labels.With(nil)
		delete(f.Labels, bench.LabelNode)
		key := fmt.Sprint(f.Status, f.Labels, f.Message)
		if f.Code == "node-lost" {
			// ssh's message contains the node's name, which would keep equal reasons apart.
			key = strings.ReplaceAll(key, " "+name, "")
		}
		i, seen := index[key]
		if !seen {
			i, index[key], grouped, names = len(grouped), len(grouped), append(grouped, f), append(names, nil)
		}
		names[i] = append(names[i], name)
	}
	for i := range grouped {
		if names[i][0] != "" {
			grouped[i].Message = text.Some(slices.Compact(names[i])) + ": " + grouped[i].Message
		}
	}
	return grouped
}
