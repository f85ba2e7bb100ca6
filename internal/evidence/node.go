// Package evidence decodes a verified bundle, so that nothing after it parses a member again.
package evidence

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/revision"
)

// Node is one server's run.
type Node struct {
	Run   record.Run
	Suite *plan.Suite
	// Hosts holds the fingerprints in order. The plan is made from the first.
	Hosts []*record.Fingerprint
	Plan  plan.Plan
	// Captures tell how the sources' raw output compares with the stored fingerprints. Hosts follow the raw output.
	Captures []Capture
	// Members are the raw files.
	Members record.Members

	decoded *decoded
	records *record.Decoder
}

// ReadNode decodes the members that every run has, and plans its steps again.
func ReadNode(members record.Members) (*Node, error) { return new(Suites).ReadNode(members) }

// ReadNode is the function of that name, for runs that may share a suite.
func (s *Suites) ReadNode(members record.Members) (*Node, error) {
	e := &Node{Members: members, decoded: &decoded{}, records: &s.records}
	if err := readJSON(members, record.RunMember, &e.Run); err != nil {
		if slices.Contains(members.Names(), record.ClusterMember) {
			return nil, errors.New("it is a cluster bundle: take one node's bundle out of it with `appliance extract`")
		}
		return nil, err
	}
	bundles.MigrateRun(&e.Run)
	// A later release's suite may not load, so this comes first.
	if err := revision.Check(revisionsOf(e.Run.Sessions)...); err != nil {
		return nil, err
	}
	suite, err := members.Read(record.SuiteMember)
	if err == nil {
		e.Suite, err = s.Load(suite)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", record.SuiteMember, err)
	}
	if len(e.Run.Sessions) == 0 {
		return nil, fmt.Errorf("%s records no session", record.RunMember)
	}
	if err := e.readHosts(); err != nil {
		return nil, err
	}
	e.Plan = plan.Build(e.Suite, e.Hosts[0], e.Run.Seed)
	return e, nil
}

// Reread returns a copy that decodes attempts and telemetry again. It is for a run that is still writing them.
func (e *Node) Reread() *Node {
	again := *e
	again.decoded = &decoded{}
	return &again
}

// Attempts returns the attempts at a step, in order.
func (e *Node) Attempts(step string) ([]record.Attempt, error) {
	return e.decoded.attempts.get(step, func() ([]record.Attempt, error) {
		var attempts []record.Attempt
		for n := 1; ; n++ {
			var attempt record.Attempt
			err := readJSON(e.Members, record.DirOf(step, n).Record(), &attempt)
			if errors.Is(err, fs.ErrNotExist) {
				return attempts, nil
			} else if err != nil {
				return nil, err
			}
			attempt.Number, attempt.Recorded = n, attempt.Number
			attempts = append(attempts, attempt)
		}
	})
}

// Claimed returns the results that the bundle was sealed with. The caller must not change their labels.
func (e *Node) Claimed() (results record.Results, err error) {
	data, err := e.Members.Read(record.ResultsMember)
	if err == nil {
		results, err = e.records.Results(data)
	}
	if err != nil {
		return results, fmt.Errorf("%s: %w", record.ResultsMember, err)
	}
	return results, nil
}

func readJSON(members record.Members, name string, target any) error {
	data, err := members.Read(name)
	if err == nil {
		err = record.Unmarshal(data, target)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
