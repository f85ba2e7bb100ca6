package app

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images/kit"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/cluster"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/engine/engines"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Setup is a RunRequest whose files have been read and checked. Run, DryRun and Doctor each begin with one.
// A replay puts its own suite and seed in the Config, and then previews and runs it.
type Setup struct {
	// Config has no Hosts for a run on this host.
	cluster.Config

	app     *App
	request RunRequest
	// nodeArgs are the flags that name the same nodes again.
	nodeArgs    []string
	kit         *kit.Kit
	removeTools func()
	// repaired is the bundle that a repair starts from.
	repaired *bundles.Bundle
	// visit, unless nil, sees each server in the audit of the sealed bundle.
	visit func(int, *audit.Server)
}

// OnCluster is true if the request names nodes.
func (s *Setup) OnCluster() bool { return s.Transport != nil }

// Close releases the kit, and the bundle that a repair starts from.
func (s *Setup) Close() {
	if s.kit != nil {
		s.kit.Close()
	}
	if s.removeTools != nil {
		s.removeTools()
	}
	if s.repaired != nil {
		s.repaired.Close()
	}
}

// SetUp checks a request and reads its files. For a dry run it reads only the signed lists of a kit. Close the result.
func (a *App) SetUp(ctx context.Context, r RunRequest, dryRun bool) (*Setup, error) {
	if r.Bundle == "" && !dryRun {
		return nil, errors.New("say where the evidence should go, such as --bundle out.tgz")
	}
	r.Lang = new(valueOr(r.Lang, report.English))
	if err := manifests.Choose("language", r.Lang, report.Languages()...); err != nil {
		return nil, err
	}
	return a.setUp(ctx, r, dryRun)
}

func (a *App) setUp(ctx context.Context, r RunRequest, dryRun bool) (*Setup, error) {
	s := &Setup{app: a, request: r}
	if err := s.load(ctx, dryRun); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Setup) load(ctx context.Context, dryRun bool) (err error) {
	r := s.request
	if s.Config.Config, err = s.app.hostConfig(); err != nil {
		return err
	}
	s.Bundle, s.Resume, s.Force = r.Bundle, r.Resume, r.Force
	s.Only, s.Retries, s.Key, s.Offline = r.Only, r.Limits.Retries, r.Key, r.Offline
	if _, err := os.Stat(r.Key); err == nil {
		s.Prober.Folders.Secret = append(s.Prober.Folders.Secret, r.Key)
	}
	if err := s.useNodes(ctx, dryRun); err != nil {
		return err
	}
	if err := s.useEngine(); err != nil {
		return err
	}
	if err := s.useSuite(); err != nil {
		return err
	}
	source, err := s.app.openSources(r.Sources)
	if err != nil {
		return err
	}
	s.Images, s.Sources = source.store, source.Options
	s.Sources.Registry.Hasty = true
	if err := s.useChallenge(); err != nil {
		return err
	}
	if err := s.useKit(ctx, !dryRun); err != nil {
		return err
	}
	if err := s.useRepair(); err != nil {
		return err
	}
	s.useBuilder(ctx)
	s.Baseline, err = s.app.baseline(r.Limits, s.Suite)
	return err
}

// hostConfig is the part of a run's Config that no request changes.
func (a *App) hostConfig() (cfg run.Config, err error) {
	cfg.Build, cfg.Progress = a.Build, a.Progress
	if cfg.Prober, cfg.Self, err = a.Prober(); err != nil {
		return cfg, err
	}
	cfg.StateDir, err = a.State.Path()
	return cfg, err
}

func (s *Setup) useEngine() error {
	name, method := valueOr(s.request.Engine, Auto), valueOr(s.request.Passthrough, Auto)
	if err := manifests.Choose("engine", &name, append([]string{Auto}, engines.All().Names()...)...); err != nil {
		return err
	}
	methods := []string{Auto, string(accel.CDI), string(accel.Request), string(accel.Manual)}
	if err := manifests.Choose("passthrough", &method, methods...); err != nil {
		return err
	}
	if name == record.EngineProcess && method != Auto {
		return errors.New("--passthrough is for containers: leave it out with --engine process")
	}
	if name != Auto {
		s.Engine = name
	}
	if method != Auto {
		s.Passthrough = accel.Method(method)
	}
	return nil
}

// useBuilder lets the run build our own images, if this host may use the network and has an engine that builds.
func (s *Setup) useBuilder(ctx context.Context) {
	if s.Offline || s.Engine == record.EngineProcess {
		return
	}
	if builder, err := engines.All().OpenBuilder(ctx); err == nil {
		builder.Close()
		s.Sources.Build = s.app.buildQuietly
	}
}

func (s *Setup) useSuite() (err error) {
	r := s.request
	if r.Suite != nil || !r.Resume {
		if s.Suite, err = LoadSuite(valueOr(r.Suite, manifests.DefaultSuite)); err != nil {
			return err
		}
	}
	// A challenge and an unfinished run hold their own rows of the hardware table.
	// A resumed cluster still needs the table, for a node that was not reached before.
	if r.Challenge == nil && (!r.Resume || s.OnCluster()) {
		s.Hardware, err = s.app.Hardware()
	}
	return err
}

// useChallenge opens the challenge, if one is named. Package run holds the run to it.
func (s *Setup) useChallenge() error {
	r := s.request
	switch {
	case r.Challenge == nil && r.ChallengePubkey != nil:
		return errors.New("--challenge-pubkey names the signer of a challenge: add --challenge, or leave it out")
	case r.Challenge != nil && r.Suite != nil:
		return errors.New("the challenge has its own suite: leave out --suite")
	}
	c, err := loadAmended(r.Challenge, r.Amendments)
	if err != nil || c == nil {
		return err
	}
	trusted, err := s.app.Trusted(r.ChallengePubkey)
	if err != nil {
		return err
	}
	signer := keys.NewSigner(c.Signer, trusted)
	if r.ChallengePubkey != nil && !signer.Trusted {
		return otherSigner(*r.Challenge, signer, *r.ChallengePubkey)
	}
	s.Challenge, s.Suite = c, nil
	s.app.note("Challenge %s, signed by %s", c.ID, signer)
	return nil
}

// useKit makes the kit, if one is named, the run's only source.
func (s *Setup) useKit(ctx context.Context, whole bool) error {
	r := s.request
	if err := r.Kit.check(); err != nil || r.Kit.Path == nil {
		return err
	}
	switch {
	case r.Sources.Lock != "" || r.Sources.Registry != nil || r.Sources.CA != nil:
		return errors.New("a kit has its own pins and images: leave out --lock, --registry and --ca")
	case s.Engine == record.EngineProcess:
		return errors.New("plain processes would run this host's programs, not the kit's: leave out --engine process")
	}
	k, err := s.app.useKit(ctx, r.Kit, whole)
	if err != nil {
		return err
	}
	s.kit = k
	if k.Platform != s.Images.Platform() {
		return fmt.Errorf("the kit is for %s, and this host is %s: make one with --platform %[2]s",
			k.Platform, s.Images.Platform())
	}
	suite, err := plan.Load(k.SuiteText)
	if err != nil {
		return fmt.Errorf("the kit's suite: %w; use the appliance that sits beside the kit", err)
	}
	if r.Suite != nil && !bytes.Equal(s.Suite.Resolved(), suite.Resolved()) {
		return fmt.Errorf("the kit has another suite (%s): leave out --suite, or make a kit for that one", suite.Name)
	}
	if !k.HoldsBinary(s.Self) {
		s.app.note("This appliance is not the kit's own, which sits beside the kit")
	}
	s.Suite, s.Sources, s.Offline = suite, k.Sources(), true
	s.Kit = &record.Kit{ID: k.ID, Signer: k.Signer.Fingerprint()}
	if k.Engine {
		s.OwnEngine = &engine.Private{Files: k.EngineFiles(), Log: s.Progress.Note}
		s.OwnEngine.Least, s.OwnEngine.Likely = k.Room()
	}
	if s.KitTools, err = k.ToolsTar(); err != nil {
		return BadEvidence.Errorf("%w", err)
	}
	if s.KitTools != nil && !s.OnCluster() {
		s.removeTools, err = s.UseKitTools()
	}
	return err
}

// resumeCommand finishes this run, with the same nodes and the same source of images.
func (s *Setup) resumeCommand() []string {
	r := s.request
	command := append([]string{"appliance", "run", "--bundle", r.Bundle}, s.nodeArgs...)
	if r.Sources.Lock != "" {
		command = append(command, "--lock", r.Sources.Lock)
	}
	switch mirror := valueOr(r.Sources.Registry, ""); {
	case r.Kit.Path != nil:
		command = append(command, "--kit", *r.Kit.Path)
	case r.Offline:
		command = append(command, "--offline")
	case mirror != "":
		command = append(command, "--registry", mirror)
	}
	return append(command, "--resume")
}
