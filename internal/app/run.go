package app

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/cluster"
	"github.com/gpu-acceptance/appliance/internal/run"
)

// Auto leaves the choice of an engine or of a passthrough method to the run.
const Auto = "auto"

// RunOptions say how steps run on this host, and where their images come from. A server's operator sets them once.
type RunOptions struct {
	// Engine and Passthrough are by default Auto.
	Engine, Passthrough *string
	Offline             bool
	Sources             Sources
	Kit                 KitChoice
	// Key names the signing key, or its file.
	Key string
}

// RunRequest describes a run on this host, or on the nodes that it names.
type RunRequest struct {
	RunOptions
	// Suite is by default the kit's, the unfinished run's, or else the default suite.
	Suite *string
	Only  []string
	// Challenge is the file of the customer's order. ChallengePubkey is the file of the key that must have signed it.
	Challenge, ChallengePubkey *string
	// Amendments are amended copies of Challenge.
	Amendments []string
	Limits     Limits
	Nodes      Nodes
	// Repair is the file of a cluster's bundle, of which only the nodes that did not pass are tested again.
	Repair *string

	// Bundle is the file to write. A dry run and doctor need none.
	Bundle        string
	Resume, Force bool
	// Lang is the language of the HTML page beside the bundle, by default English. NoPage writes none.
	Lang   *string
	NoPage bool
}

// Run runs a suite, seals the bundle and writes its page. Cancelling ctx stops the steps, and still seals.
// An Incomplete error means that steps ran and no bundle was written. After any other, nothing was run.
func (a *App) Run(ctx context.Context, r RunRequest) (*Sealed, error) {
	setup, err := a.SetUp(ctx, r, false)
	if err != nil {
		return nil, err
	}
	defer setup.Close()
	// A run that has begun keeps its suite, and --only may leave the entry out.
	if setup.Suite != nil && setup.OnCluster() && !r.Resume && r.Repair == nil && len(r.Only) == 0 {
		if err := setup.Suite.CheckAcross(); err != nil {
			return nil, err
		}
	}
	return setup.Run(ctx)
}

// Run is App.Run for a request that has been set up.
func (s *Setup) Run(ctx context.Context) (*Sealed, error) {
	store, err := s.app.KeyStore()
	if err != nil {
		return nil, err
	}
	s.Signer = func(name string) (keys.Private, error) { return s.signer(ctx, store, name) }
	stop := context.AfterFunc(ctx, func() {
		s.app.note("Stopping: %v. Whatever has been measured will be sealed", context.Cause(ctx))
	})
	done, err := s.execute(ctx)
	stop()
	if errors.Is(err, run.ErrUnsealed) {
		return nil, &Error{Incomplete, err}
	} else if err != nil {
		return nil, err
	}
	return s.finish(done), nil
}

// execution is what a run on one host and a run on a cluster both leave.
type execution struct {
	run.Written
	verdict record.Verdict
}

func (s *Setup) execute(ctx context.Context) (execution, error) {
	if s.OnCluster() {
		sealed, err := cluster.Run(ctx, s.Config)
		if err != nil {
			return execution{}, err
		}
		return execution{sealed.Written, sealed.Summary.Verdict}, nil
	}
	sealed, err := run.Run(ctx, s.Config.Config)
	if err != nil {
		return execution{}, err
	}
	return execution{sealed.Written, sealed.Results.Verdict}, nil
}

// signer finds the signing key, and says so if it had to make one.
func (s *Setup) signer(ctx context.Context, store keys.Store, name string) (keys.Private, error) {
	if err := s.warnOfNewKey(ctx, store, name); err != nil {
		return keys.Private{}, err
	}
	key, created, err := store.Signer(name)
	if created {
		s.app.note("Made a signing key in %s. Tell the customer its fingerprint: %s",
			store.Dir, key.Public().Fingerprint())
	}
	return key, err
}

// warnOfNewKey warns before a run from a kit makes a key, and gives a person at a terminal time to stop it.
// A kit usually runs on the server that is being delivered, and the key would be delivered with it.
func (s *Setup) warnOfNewKey(ctx context.Context, store keys.Store, name string) error {
	if s.Kit == nil || name != "" && !strings.EqualFold(name, keys.DefaultName) {
		return nil
	}
	if _, err := store.Export(keys.DefaultName); err == nil {
		return nil
	}
	s.app.note("Warning: a signing key is about to be made in %s. "+
		"Whoever is handed this machine could then sign as you. "+
		"Bring your own key and give it with --key FILE, or remove that folder before you leave", store.Dir)
	if !s.app.Attended {
		return nil
	}
	const pause = 10 * time.Second
	s.app.note("Going on in %s; Ctrl-C stops before anything is made", pause)
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return fmt.Errorf("stopped before anything ran: %w", context.Cause(ctx))
	}
}
