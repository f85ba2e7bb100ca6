package app

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/cluster"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport/transports"
	"github.com/gpu-acceptance/appliance/internal/evidence"
)

// checkRepair refuses what a repair cannot be combined with.
func (s *Setup) checkRepair() error {
	switch r := s.request; {
	case !s.OnCluster():
		return fmt.Errorf("--repair is for clusters: add %s. A single server is simply run again",
			transports.All().Choices())
	case len(r.Only) > 0 || r.Limits != Limits{}:
		return errors.New("a repair runs the delivery's own suite and limits: " +
			"leave out --only, --baseline and --retries")
	case sameFile(*r.Repair, r.Bundle):
		return fmt.Errorf("--bundle names %s itself: write the repaired delivery to another file", r.Bundle)
	}
	return nil
}

// useRepair opens and audits the delivery that is to be repaired, if one is named.
// The run signs its evidence again, so that must come from a trusted key, or from the run's own.
func (s *Setup) useRepair() error {
	if s.request.Repair == nil {
		return nil
	} else if err := s.checkRepair(); err != nil {
		return err
	}
	path := *s.request.Repair
	options, err := s.app.AuditOptions(Order{})
	if err != nil {
		return err
	}
	key, err := s.ownKey()
	if err != nil {
		return err
	} else if key != nil {
		options.Signers = append(options.Signers, keys.Trusted{Key: *key})
	}
	if s.repaired, err = openTrusted(path, options.Signers, nil); err != nil {
		return err
	}
	if s.repaired.Kind != bundles.KindCluster {
		return fmt.Errorf("%s is one server's bundle: give --repair the cluster's", path)
	}
	// The customer's audit decides which nodes have passed, so this one is held to the challenge too.
	order := s.Challenge
	if inside, err := s.repaired.Read(bundles.ChallengeMember); err == nil && order == nil {
		order, _ = challenge.Open(inside) // the audit reports one that is damaged
	}
	if order != nil && !order.Signer.Equal(s.repaired.Signer) {
		options.Challenge = order
	}
	assessment, err := Assess(s.repaired, path, options)
	if err != nil {
		return err
	}
	if assessment.Exit == audit.ExitBreach {
		return cmp.Or(distrusted(assessment, nil), rejection(assessment))
	}
	s.Repair = &cluster.Repair{
		ID: assessment.ID, Evidence: assessment.Own, Summary: assessment.OwnSummary,
		Nodes: assessment.Nodes,
	}
	return s.checkRepairedSuite(assessment, key != nil && key.Equal(s.repaired.Signer))
}

// ownKey is the key that the run will sign with. It is nil if that has yet to be made.
func (s *Setup) ownKey() (*keys.Public, error) {
	store, err := s.app.KeyStore()
	if err != nil {
		return nil, err
	}
	entries, err := store.List()
	isDefault := func(e keys.Entry) bool { return e.Private && strings.EqualFold(e.Name, keys.DefaultName) }
	if err != nil || strings.EqualFold(cmp.Or(s.Key, keys.DefaultName), keys.DefaultName) &&
		!slices.ContainsFunc(entries, isDefault) {
		return nil, err
	}
	key, _, err := store.Signer(s.Key)
	if err != nil {
		return nil, err
	}
	return new(key.Public()), nil
}

// checkRepairedSuite keeps a bundle from choosing what runs here. A suite can run any command as root,
// so the delivery's is taken only from the user's own bundle, or if the user has given the same one.
func (s *Setup) checkRepairedSuite(a *audit.Assessment, own bool) error {
	r, ev := s.request, a.Own
	_, err := ev.Read(bundles.ChallengeMember, evidence.MaxRecord)
	challenged, given := err == nil, r.Suite != nil || r.Kit.Path != nil
	switch {
	case s.Challenge != nil:
		return nil
	case given && !challenged:
		var hosts []*record.Fingerprint
		for _, server := range a.Servers {
			hosts = append(hosts, server.Host)
		}
		suite, err := s.Suite.WithBaseline(cmp.Or(s.Suite.Baseline(), ev.Suite.Baseline()))
		if err == nil {
			suite, err = suite.ForCluster(hosts, ev.Suite.Hardware)
		}
		if err == nil && !bytes.Equal(suite.Resolved(), ev.Suite.Resolved()) {
			err = fmt.Errorf("the delivery ran another suite (%s, as it was then): give that one", ev.Suite.Name)
		}
		return err
	case r.Suite != nil:
		return errors.New("the delivery's challenge has its own suite: leave out --suite")
	case !own && !r.Resume:
		return fmt.Errorf("another key than this run's signed %s, so its suite is not run unseen: "+
			"give the first run's --key, or its --challenge or --suite", *r.Repair)
	}
	return nil
}

// repairCommand tests again what a cluster's sealed bundle does not pass.
func (s *Setup) repairCommand() []string {
	command := s.resumeCommand()
	command = append(command[:len(command)-1], "--repair", s.Bundle)
	command[slices.Index(command, "--bundle")+1] = "NEW.tgz"
	if s.Key != "" {
		command = append(command, "--key", s.Key)
	}
	return command
}
