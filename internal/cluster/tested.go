package cluster

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/evidence"
)

// tested is what the coordinator remembers of a node's bundle.
type tested struct {
	// watchedBy is the ID of the cluster for which the run's last session recorded the node's health, if it did.
	run, watchedBy string
	// host is the first fingerprint, and hostSum that member's hash.
	host    *record.Fingerprint
	hostSum [sha256.Size]byte
	verdict record.Verdict
	// missing is true if this session has steps to run on the node, and resumable if one without --only would.
	missing, resumable bool
}

// grade works out a node's results from its raw output. The node's own results are not used.
func (c *coordinator) grade(members record.Members) (t *tested, written []byte, err error) {
	ev, err := evidence.ReadNode(members)
	if err != nil {
		return nil, nil, err
	}
	if !c.suites.Same(ev.Suite, c.journal.Suite, c.Replay != nil) {
		return nil, nil, errors.New("it ran another suite than it was given")
	}
	results, err := audit.Grade(ev)
	if err != nil {
		return nil, nil, err
	}
	first, err := members.Read(record.FingerprintMember(1))
	if err != nil {
		return nil, nil, err
	}
	written, err = json.MarshalIndent(results, "", "  ")
	last := cmp.Or(ev.Run.Sessions[len(ev.Run.Sessions)-1].Across, &record.Across{})
	return &tested{
		run: ev.Run.ID, watchedBy: last.Cluster, host: ev.Hosts[0], hostSum: sha256.Sum256(first),
		verdict:   results.Verdict,
		missing:   len(ev.Plan.Next(c.journal.Only, results.Steps)) > 0,
		resumable: len(ev.Plan.Next(nil, results.Steps)) > 0,
	}, append(written, '\n'), err
}

// sealNode signs a node's bundle. One that it replaces is kept, unless this extends it.
func (c *coordinator) sealNode(n *node, members fs.FS, t *tested, extends bool) error {
	cluster := &c.journal.Cluster
	c.mu.Lock()
	entry := cluster.Nodes[n.place]
	c.mu.Unlock()
	old := entry.Bundle
	if old != nil && !extends {
		entry.Earlier = append(slices.Clone(entry.Earlier), *old)
	}
	entry.Why, entry.Bundle = "", &record.NodeBundle{Member: record.NodeMember(n.place+1, len(entry.Earlier)+1)}
	path, err := c.journal.MakePath(entry.Bundle.Member)
	if err != nil {
		return err
	}
	file, err := atomicfile.Create(path, 0o600)
	if err != nil {
		return err
	}
	defer file.Discard()
	if entry.Bundle.ID, err = bundles.Seal(file, members, c.journal.Private, bundles.Zstd); err != nil {
		return err
	}
	if err := file.Commit(true); err != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	// A resumed run keeps the first fingerprint, from which the cross-node steps were planned. So those stay valid.
	if old != nil && n.tested != nil && n.tested.hostSum == t.hostSum {
		c.replaceInSeries(old.ID, entry.Bundle.ID)
	}
	cluster.Nodes[n.place], n.tested = entry, t
	return c.journal.save()
}

// replaceInSeries puts a later bundle of a node's run in the place of an earlier one, in every series.
func (c *coordinator) replaceInSeries(earlier, later string) {
	for _, series := range c.journal.Cluster.Series {
		if i := slices.Index(series.Bundles, earlier); i >= 0 {
			series.Bundles[i] = later
		}
	}
}

// recall reads the bundles that earlier sessions sealed.
func (c *coordinator) recall() error {
	errs := make([]error, len(c.nodes))
	each(c.nodes, func(n *node) {
		if c.journal.Cluster.Nodes[n.place].Bundle != nil {
			defer c.slot()()
			if err := c.recallNode(n); err != nil {
				errs[n.place] = fmt.Errorf("the bundle of %s in %s cannot be read: %w; start a new run",
					n.host.Name, c.journal.Dir(), err)
			}
		}
	})
	return cmp.Or(errs...)
}

func (c *coordinator) recallNode(n *node) error {
	bundle, err := c.openNode(n)
	if err != nil {
		return err
	}
	defer bundle.Close()
	if n.tested, _, err = c.grade(bundle); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	at := c.journal.Cluster.Nodes[n.place].Bundle
	if bundle.ID != at.ID && n.tested.watchedBy != c.journal.runID() {
		return errors.New("it is not the one that was sealed")
	}
	// The coordinator may have died between extending a bundle and entering its new ID.
	c.replaceInSeries(at.ID, bundle.ID)
	at.ID = bundle.ID
	return nil
}

// openNode opens the node's bundle that counts.
func (c *coordinator) openNode(n *node) (*bundles.Bundle, error) {
	c.mu.Lock()
	name := c.journal.Cluster.Nodes[n.place].Bundle.Member
	c.mu.Unlock()
	file, err := c.journal.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return bundles.Open(file)
}

// dropStrays removes a node's bundle that was sealed, and never entered, when the coordinator died.
func (c *coordinator) dropStrays() error {
	listed := map[string]bool{}
	for _, entry := range c.journal.Cluster.Nodes {
		for _, earlier := range entry.Earlier {
			listed[earlier.Member] = true
		}
		if entry.Bundle != nil {
			listed[entry.Bundle.Member] = true
		}
	}
	for _, name := range c.journal.Names() {
		if bundles.IsNested(name) && !listed[name] {
			path, err := c.journal.MakePath(name)
			if err != nil {
				return err
			}
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	return nil
}
