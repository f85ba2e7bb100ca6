package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/progress"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// needsSuite reports whether a node has steps of its own left to run. One that has lost
// its run, as to a new disk, begins anew, since its health between nodes is recorded there.
func (c *coordinator) needsSuite(n *node) bool {
	if n.role != underTest {
		return false
	}
	return n.tested == nil || n.tested.missing || n.Host != nil && n.Kept != n.tested.run && len(c.across()) > 0
}

// runSuites runs the single-node suite on all nodes at once.
func (c *coordinator) runSuites(ctx context.Context) {
	nodes := c.where(func(n *node) bool { return n.alive() && c.needsSuite(n) })
	if len(nodes) == 0 {
		return
	}
	expect := 0.0
	for _, n := range nodes {
		// Pulling and building show their own progress, so they come before the stage starts.
		for _, name := range sendable(n, n.images) {
			c.sender.obtain(ctx, name)
		}
		expect = max(expect, n.seconds())
	}
	c.tally.begin()
	end := c.Progress.Start(progress.Step{
		Title: "The suite on " + text.Count(len(nodes), "node"), ExpectSeconds: expect,
	})
	each(nodes, func(n *node) {
		if what, err := c.runSuite(ctx, n); err != nil {
			c.lose(n, what, err)
		} else {
			c.tally.finish(n.host.Name, n.tested.verdict)
		}
	})
	status := record.Pass
	failed := func(n *node) bool { return n.tested != nil && n.tested.verdict == record.VerdictFail }
	incomplete := func(n *node) bool { return !n.alive() || n.tested.verdict != record.VerdictPass }
	if slices.ContainsFunc(nodes, failed) {
		status = record.Fail
	} else if slices.ContainsFunc(nodes, incomplete) {
		status = record.Incomplete
	}
	end(status)
}

func (c *coordinator) runSuite(ctx context.Context, n *node) (what string, err error) {
	var members []member
	n.machine.turn.Lock()
	if err = context.Cause(ctx); err == nil {
		_, err = c.supply(ctx, n, sendable(n, n.images))
	}
	if err == nil {
		err = c.call(ctx, n, 0, opSuite, n.suite, &members)
	}
	n.machine.turn.Unlock()
	if err != nil {
		return "did not finish its suite", err
	}
	release := c.slot()
	err = c.collect(n, members, false, c.membersOf(ctx, n))
	release()
	if err != nil {
		return "did not hand over its evidence", err
	}
	if !n.tested.resumable && len(c.journal.Suite.Cluster) == 0 {
		c.forget(ctx, n)
	}
	return "", nil
}

// forget has a node drop its part of the run. If that fails, only some disk space is lost.
func (c *coordinator) forget(ctx context.Context, n *node) {
	_ = c.call(context.WithoutCancel(ctx), n, 0, opForget, nothing{}, nil)
}

// checkMembers holds a node's list to what a run writes, before any of it is used as a path.
func checkMembers(members []member) error {
	if len(members) >= bundles.MaxMembers {
		return errors.New("it lists more members than a bundle may have")
	}
	var total int64
	for _, m := range members {
		if err := bundles.ValidName(m.Name); err != nil {
			return err
		}
		if !nodeWrites(m.Name) {
			return fmt.Errorf("%s is no member that a node writes", m.Name)
		}
		limit := int64(record.MaxStream)
		if path.Ext(m.Name) == ".csv" {
			limit = bundles.MaxMemberSize
		}
		total += m.Size
		if m.Size < 0 || m.Size > limit || total > bundles.MaxUnpacked {
			return fmt.Errorf("%s, of %d bytes, is past a bundle's limits", m.Name, m.Size)
		}
	}
	return nil
}

func nodeWrites(name string) bool {
	if top, _, nested := strings.Cut(name, "/"); nested {
		return top == "host" || top == "steps"
	}
	return name == record.SuiteMember || name == record.RunMember || name == bundles.ChallengeMember
}

// memberSource copies a member's content.
type memberSource func(to io.Writer, m member) error

// membersOf fetches one byte more than was listed, so that a longer member is noticed.
func (c *coordinator) membersOf(ctx context.Context, n *node) memberSource {
	return func(to io.Writer, m member) error { return c.fetch(ctx, n, to, fileName{fromSuite, m.Name}, m.Size+1) }
}

// collect fetches a node's evidence, and seals it once it has been read as this run's.
// If it extends the node's bundle, it takes that one's place.
func (c *coordinator) collect(n *node, members []member, extends bool, source memberSource) error {
	if err := checkMembers(members); err != nil {
		return err
	}
	got := folder{dir: c.journal.scratch()}
	defer os.RemoveAll(got.dir)
	for _, m := range members {
		if err := got.receive(m, source); err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
	}
	// A node that finished before the run was resumed lacks the amendments that came since.
	ordered := c.journal.Challenge
	answered, _ := got.Read(bundles.ChallengeMember)
	if ordered == nil && slices.Contains(got.names, bundles.ChallengeMember) ||
		ordered != nil && !ordered.IncludesFile(answered) {
		return errors.New("it does not answer this run's challenge")
	}
	t, results, err := c.grade(&got)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(got.dir, record.ResultsMember), results, 0o600); err != nil {
		return err
	}
	return c.sealNode(n, os.DirFS(got.dir), t, extends)
}

// folder is a node's members on the coordinator's disk.
type folder struct {
	dir   string
	names []string
}

// Names implements record.Members.
func (f *folder) Names() []string { return f.names }

// Read implements record.Members.
func (f *folder) Read(name string) ([]byte, error) { return fs.ReadFile(os.DirFS(f.dir), name) }

func (f *folder) receive(m member, source memberSource) error {
	name := filepath.Join(f.dir, filepath.FromSlash(m.Name))
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := source(file, m); err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	if size != m.Size {
		return fmt.Errorf("it does not have the %d bytes that were listed", m.Size)
	}
	f.names = append(f.names, m.Name)
	return file.Close()
}
