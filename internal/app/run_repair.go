package app

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/cluster"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport/transports"
)

// checkRepair refuses what a repair cannot be combined with.
func (s *Setup) checkRepair() error {
	switch r := s.request; {
	case !s.OnCluster():
		return fmt.Errorf("--repair is for clusters: add %s. A single server is simply run again",
			transports.All().Choices())
	case r.Suite != nil || len(r.Only) > 0 || r.Limits != Limits{}:
		return errors.New("a repair runs the delivery's own suite and limits: " +
			"leave out --suite, --only, --baseline and --retries")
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
	if options.Signers, err = s.withOwnKey(options.Signers); err != nil {
		return err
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
	return nil
}

// withOwnKey adds the key that --key names. The default key is trusted already.
func (s *Setup) withOwnKey(signers []keys.Trusted) ([]keys.Trusted, error) {
	if s.Key == "" || strings.EqualFold(s.Key, keys.DefaultName) {
		return signers, nil
	}
	key, err := s.app.signingKey(s.Key)
	if err != nil {
		return nil, err
	}
	return append(signers, keys.Trusted{Key: key.Public()}), nil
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
