// Package cluster runs a suite on many nodes, and between them, and seals one bundle.
//
// The coordinator starts this same binary on each node, through a transport, and talks
// to it over that command's standard input and output alone. A node holds no key, and
// whatever it sends is checked before it is used.
package cluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/cluster/assemble"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
	"github.com/gpu-acceptance/appliance/internal/compare/replay"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/grade"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// The defaults of Config.
const (
	// DefaultParallel is under 10, since a jump host's sshd starts to refuse at 10 logins at once.
	DefaultParallel = 8
	DefaultSilence  = time.Minute
	defaultSlack    = 15 * time.Minute
)

// Config says what to run, and where.
type Config struct {
	run.Config
	Hosts     []transport.Host
	Transport transport.Transport
	// Parallel is how many nodes at a time are connected to, sent images, or collected from.
	Parallel int
	// Silence is how long either end may miss the other's heartbeat.
	Silence time.Duration
	// Slack is how long past its deadline a node's work may go on, while its heartbeat still comes.
	Slack time.Duration
	// Replay, if set, is the plan that the run repeats. Its nodes are paired once they have been reached.
	Replay *replay.Cluster
	// Repair, if set, is the delivery of which only the nodes that did not pass are tested again.
	Repair *Repair
	// Announce, if set, gets the survey before anything runs. It then has to print the doctor's findings.
	Announce func(*Survey)
}

// Sealed is the bundle of a cluster, with its summary.
type Sealed struct {
	run.Written
	Summary *delivery.Summary
}

type coordinator struct {
	Config
	started time.Time
	binary  binary
	journal *journal
	nodes   []*node
	sender  *sender
	tally   *tally
	suites  evidence.Suites
	slots   chan nothing
	// watched are the nodes that record their health, and have done so since watchedSince.
	watched      []*node
	watchedSince time.Time

	// mu guards machines, and the journal's Cluster.
	mu       sync.Mutex
	machines map[string]*machine
}

func open(cfg Config) (_ *coordinator, err error) {
	cfg.Parallel = cmp.Or(cfg.Parallel, DefaultParallel)
	cfg.Silence = cmp.Or(cfg.Silence, DefaultSilence)
	cfg.Slack = cmp.Or(cfg.Slack, defaultSlack)
	c := &coordinator{
		Config: cfg, started: time.Now(), slots: make(chan nothing, cfg.Parallel), machines: map[string]*machine{},
	}
	if c.journal, err = openJournal(cfg.Config, cfg.Repair); err != nil {
		return nil, err
	}
	if c.binary, err = readBinary(cfg.Self); err != nil {
		return nil, err
	}
	c.sender = &sender{Config: &c.journal.Config, obtained: map[string]*images.Image{}}
	c.tally = newTally(cfg.Progress, len(cfg.Hosts))
	return c, c.listNodes()
}

// listNodes holds a resumed run to the delivery that it began with, in whatever order the list now has it.
// The list of a repair may leave out the nodes that are not needed.
func (c *coordinator) listNodes() error {
	cluster, given := &c.journal.Cluster, map[string]transport.Host{}
	repair := c.journal.repair() != nil
	for _, host := range c.Hosts {
		given[strings.ToLower(host.Name)] = host
		if !c.Resume && !repair {
			cluster.Nodes = append(cluster.Nodes, record.ClusterNode{
				Name: host.Name, Why: "the coordinator stopped before it had this node's evidence",
			})
		}
	}
	var differ []string
	for i, entry := range cluster.Nodes {
		host, listed := given[strings.ToLower(entry.Name)]
		delete(given, strings.ToLower(entry.Name))
		if !listed && !repair {
			differ = append(differ, entry.Name)
		}
		c.nodes = append(c.nodes, &node{
			host: transport.Host{Name: entry.Name, User: host.User}, place: i, listed: listed,
			loaded: map[string]bool{},
		})
	}
	for _, host := range given {
		differ = append(differ, host.Name)
	}
	slices.Sort(differ)
	if len(differ) > 0 && repair {
		return fmt.Errorf("the delivery has no node %s: list each by the name that it had in the first run",
			text.Some(differ))
	} else if len(differ) > 0 {
		return fmt.Errorf("the unfinished run has other nodes, by %s: "+
			"give the same ones, or leave out --resume to start anew", text.Some(differ))
	}
	return nil
}

func (c *coordinator) where(keep func(*node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return !keep(n) })
}

func (c *coordinator) session() *record.Session {
	return &c.journal.Cluster.Sessions[len(c.journal.Cluster.Sessions)-1]
}

// Run runs the suite and seals the bundle. Cancelling ctx stops the nodes, and still seals.
// Any error but run.ErrUnsealed means that nothing was run.
func Run(ctx context.Context, cfg Config) (*Sealed, error) {
	c, err := open(cfg)
	if err != nil {
		return nil, err
	}
	defer c.journal.unlock()
	if err := c.journal.CheckTarget(); err != nil {
		return nil, err
	}
	if c.Resume {
		if err := c.journal.takeLock(); err != nil {
			return nil, err
		}
	}
	defer c.leave()
	survey, err := c.survey(ctx, false)
	if err != nil {
		return nil, err
	}
	c.tell(survey)
	if err := c.checkStartable(); err != nil {
		return nil, err
	}
	if tested := c.inRole(underTest); !slices.ContainsFunc(tested, (*node).alive) && !c.Resume {
		return nil, fmt.Errorf("%w: no node can take part. %s %s",
			run.ErrUnsealed, tested[0].host.Name, *tested[0].lost.Load())
	}
	if err := c.begin(survey); err != nil {
		return nil, c.journal.Unwritable(err)
	}
	c.runSuites(ctx)
	sealed, err := c.finish(ctx)
	if err != nil {
		return nil, c.journal.Unsealed(err)
	}
	return sealed, nil
}

// tell prints the doctor's findings. The run goes on, since they will be in its evidence.
func (c *coordinator) tell(survey *Survey) {
	if c.Announce != nil {
		c.Announce(survey)
		return
	}
	if survey.Repair != nil {
		c.Progress.Note(survey.Repair.String())
	}
	found := slices.DeleteFunc(survey.Grouped(), func(f record.Finding) bool {
		return f.Code == "node-lost" || f.Status.Rank() < record.Warn.Rank()
	})
	for _, f := range found[:min(len(found), manyLines)] {
		c.Progress.Note(text.Clip(strings.TrimSpace(strings.ToUpper(string(f.Status))+" "+f.Message+" "+f.Fix), 1000))
	}
	if len(found) > manyLines {
		c.Progress.Note(fmt.Sprintf("`appliance doctor` lists %d more", len(found)-manyLines))
	}
}

func (c *coordinator) begin(survey *Survey) error {
	j := c.journal
	session := j.NewSession(c.started, record.Engine{})
	// If any node uses plain processes, the session records that.
	for _, n := range c.where((*node).alive) {
		if session.Engine.Kind == "" || !n.Engine.InContainers() {
			session.Engine = n.Engine
		}
	}
	if session.Engine.Kind == "" {
		session.Engine = j.Cluster.Sessions[0].Engine
	}
	for _, f := range survey.Grouped() {
		if f.Code == "clock-skew" || f.Code == "same-machine" {
			session.Warnings = append(session.Warnings, f.Message)
		}
	}
	j.Cluster.Sessions = append(j.Cluster.Sessions, session)
	if err := j.begin(); err != nil {
		return err
	}
	return c.dropStrays()
}

// finish runs the cross-node steps, and seals.
func (c *coordinator) finish(ctx context.Context) (*Sealed, error) {
	j := c.journal
	hosts := make([]*record.Fingerprint, len(c.nodes))
	for i, n := range c.nodes {
		if t := cmp.Or(n.tested, n.replaced); t != nil {
			hosts[i] = t.host
		}
	}
	suite, err := j.Suite.ForCluster(hosts, j.Hardware)
	if err != nil {
		return nil, err
	}
	if err := j.Write(record.SuiteMember, suite.Resolved()); err != nil {
		return nil, err
	}
	left, err := c.runAcross(ctx, suite)
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		c.session().Stopped = err.Error()
	}
	left = left || err != nil
	for i, n := range c.nodes {
		if why := n.lost.Load(); why != nil && j.Cluster.Nodes[i].Bundle == nil {
			j.Cluster.Nodes[i].Why = "it " + *why
		} else if why != nil {
			c.session().Warnings = append(c.session().Warnings, n.host.Name+" "+*why+".")
		}
		left = left || n.role == underTest && (n.tested == nil || n.tested.resumable)
	}
	j.Cluster.Closing = j.CloseSession(j.Cluster.Sessions)
	if err := j.save(); err != nil {
		return nil, err
	}
	return c.seal(ctx, left)
}

// seal writes the bundle. left is true if a later session would find steps to run.
func (c *coordinator) seal(ctx context.Context, left bool) (_ *Sealed, err error) {
	if err := c.dropStrays(); err != nil {
		return nil, err
	}
	c.Progress.Note("Sealing the cluster's bundle")
	j, sealed := c.journal, &Sealed{}
	sealed.Written, err = j.Commit(func(w io.Writer, compression bundles.Compression) (id string, err error) {
		id, sealed.Summary, err = assemble.Seal(w, j.Members(), j.Private, compression)
		return id, err
	})
	if err != nil {
		return nil, err
	}
	exhausted := slices.ContainsFunc(sealed.Summary.Findings, func(f record.Finding) bool {
		return f.Code == grade.CodeExhausted && f.Status == record.Incomplete
	})
	sealed.Resumable = !exhausted && (left || len(sealed.Summary.Unwatched) > 0)
	// On NFS, a folder with an open file cannot be removed.
	j.unlock()
	j.Forget(sealed.Resumable)
	if !sealed.Resumable {
		each(c.where((*node).alive), func(n *node) { c.forget(ctx, n) })
	}
	return sealed, nil
}
