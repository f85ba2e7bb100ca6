package app

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/cluster"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport/transports"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/compare/replay"
	"github.com/gpu-acceptance/appliance/internal/report"
)

// ReplayRequest describes a replay. Its Run has no suite, since that comes from the original.
type ReplayRequest struct {
	Original string
	Order    Order
	Run      RunRequest
	// Node is the one of a cluster that is replayed on this host.
	Node   *string
	DryRun bool
	// Announce is shown what will run, before it does. A dry run needs none.
	Announce func(*Replayed)
}

// Replayed holds as much as a replay came to.
type Replayed struct {
	Audit *audit.Assessment `json:"audit"`
	// Plan is a *replay.Plan or a *replay.Cluster, and Outcome a *replay.Outcome or a *replay.ClusterOutcome.
	Plan    Printable `json:"plan,omitempty"`
	Preview *Preview  `json:"preview,omitempty"`
	Outcome Printable `json:"outcome,omitempty"`
	// Coverage is that of the replay's own run.
	Coverage *audit.Coverage `json:"coverage,omitempty"`

	// Verdict is the Outcome's.
	Verdict record.Verdict `json:"-"`
	// Sealed is the replay's own bundle.
	Sealed *Sealed `json:"-"`
}

// Printable is a result that has a form for a terminal.
type Printable interface{ WriteText(io.Writer) }

// replayer is a replay whose files have been read.
type replayer struct {
	*Replayed
	request ReplayRequest
	setup   *Setup
	theirs  *compare.Delivery
	here    replay.Local
	stored  []*images.Image
	// original is the report of theirs, for the certificate.
	original *report.Report
}

// Replay audits a bundle, runs the same tests and compares the two. The result is never nil, even with an error.
func (a *App) Replay(ctx context.Context, r ReplayRequest) (*Replayed, error) {
	f := &replayer{Replayed: &Replayed{}, request: r}
	return f.Replayed, f.replay(ctx, a)
}

func (f *replayer) replay(ctx context.Context, a *App) error {
	r := f.request
	node, err := nodeName(r.Node)
	if err != nil {
		return err
	}
	if sameFile(r.Original, r.Run.Bundle) {
		return errors.New("--bundle names the bundle that is replayed: give the new one a name of its own")
	}
	options, err := a.AuditOptions(r.Order)
	if err != nil {
		return err
	}
	// The replay's certificate must show a rejection that lies beside the bundle.
	if err := (Countersignatures{}).load(&options, r.Original); err != nil {
		return err
	}
	if f.setup, err = a.SetUp(ctx, r.Run, r.DryRun); err != nil {
		return err
	}
	defer f.setup.Close()
	if err := f.audit(node, options); err != nil {
		return err
	}
	if err := f.takeLocal(a, options); err != nil {
		return err
	}
	if f.setup.OnCluster() {
		return f.onCluster(ctx)
	}
	return f.onThisHost(ctx, node)
}

// audit reads the original once, so that what is replayed is what was audited. A cluster must pass whole.
func (f *replayer) audit(node string, options audit.Options) error {
	path, onCluster, choices := f.request.Original, f.setup.OnCluster(), transports.All().Choices()
	switch {
	case onCluster && node != "":
		return errors.New("--node replays one node on this host, and " + choices + " the whole cluster: give one")
	case !onCluster && f.request.Run.Resume:
		return errors.New("--resume is for the replay of a cluster: add its " + choices + ", " +
			"or finish one server's with `appliance run --resume`")
	}
	bundle, err := ReadBundle(path, options.Signers, bundles.Open)
	if err != nil {
		return err
	}
	defer bundle.Close()
	switch ofCluster := bundle.Kind == bundles.KindCluster; {
	case !ofCluster && node != "":
		return fmt.Errorf("%s is %w: leave out --node", path, ErrNotCluster)
	case !ofCluster && onCluster:
		return fmt.Errorf("%w: %s is one server's bundle: replay it on that server, without %s",
			replay.ErrRefused, path, choices)
	case ofCluster && !onCluster && node == "":
		return fmt.Errorf("%w: %s is a cluster's bundle. Replay all of it on your nodes with --hosts FILE or --slurm "+
			"or --kubernetes, or one node on this host with --node NAME", replay.ErrRefused, path)
	}
	if f.theirs, err = Comparable(bundle, path, options); err != nil {
		return err
	}
	f.Audit = f.theirs.Assessment
	if err := distrusted(f.Audit, f.request.Order.Pubkey); err != nil {
		return err
	}
	if err := rejection(f.Audit); err != nil {
		return fmt.Errorf("%w: %w", replay.ErrRefused, err)
	}
	f.original = report.New(f.Audit)
	return nil
}

func (f *replayer) onThisHost(ctx context.Context, node string) error {
	theirs, i, err := f.theirs.Pick(node)
	if err != nil {
		return err
	}
	s := f.setup
	f.here.Host = s.Prober.Fingerprint(ctx)
	p, err := replay.Prepare(theirs, f.here)
	if err != nil {
		return err
	}
	f.pinStored(p.Images)
	f.Plan, s.Replays = p, &record.Replayed{ID: theirs.ID, Signer: theirs.Signer}
	s.Suite, s.Seed, s.Only, s.Retries, s.NeedContainers = p.Suite, p.Seed, p.Only, &p.Retries, len(p.Images) > 0
	// The run itself says all this again.
	quiet := *s
	quiet.Progress = nil
	if err := f.preview(ctx, &quiet); err != nil || f.request.DryRun {
		return err
	}
	f.request.Announce(f.Replayed)
	if err := f.Preview.Host.CheckStartable(replay.Finished(theirs.Results), "here"); err != nil {
		return fmt.Errorf("%w: %w", replay.ErrRefused, err)
	}
	sealed, err := f.run(ctx)
	if err != nil {
		return err
	}
	ours, _, err := sealed.Pick("")
	if err != nil {
		return err
	}
	// A fault that the tests across nodes found in the node counts, since this replay cannot clear it.
	outcome := p.Judge(theirs, ours, f.theirs.NodeVerdict(i))
	f.Outcome, f.Verdict = &outcome, outcome.Verdict
	return nil
}

func (f *replayer) onCluster(ctx context.Context) error {
	p, err := replay.PrepareCluster(f.theirs, f.here)
	if err != nil {
		return err
	}
	s := f.setup
	f.pinStored(p.Images)
	f.Plan, s.Replay, s.Replays = p, p, &p.Replays
	s.Suite, s.Seed, s.Only, s.Retries, s.NeedContainers = p.Suite, p.Seed, p.Only, &p.Retries, len(p.Images) > 0
	if f.request.DryRun {
		return f.preview(ctx, s)
	}
	s.Announce = func(survey *cluster.Survey) {
		f.Preview = &Preview{Cluster: survey}
		f.request.Announce(f.Replayed)
	}
	ours, err := f.run(ctx)
	if err != nil {
		return err
	}
	outcome := p.Judge(f.theirs, ours)
	f.Outcome, f.Verdict = outcome, outcome.Verdict
	return nil
}

func (f *replayer) preview(ctx context.Context, s *Setup) error {
	preview, err := s.DryRun(ctx)
	if preview.Host != nil || preview.Cluster != nil || preview.Objects != nil {
		f.Preview = &preview
	}
	return err
}

// run runs the steps, and gives the new bundle if it passes its own audit.
func (f *replayer) run(ctx context.Context) (ours *compare.Delivery, err error) {
	ours = &compare.Delivery{}
	f.setup.visit = ours.Keep
	if f.Sealed, err = f.setup.Run(ctx); err != nil {
		return nil, err
	}
	if f.Sealed.Unread != nil {
		return nil, Incomplete.Errorf("%s is sealed, but cannot be compared: %w. Fix that, and use `appliance diff`",
			f.Sealed.Path, f.Sealed.Unread)
	}
	ours.Assessment, f.Coverage = f.Sealed.Assessment, f.Sealed.Assessment.Coverage
	if err := f.Sealed.Breach(); err != nil {
		return nil, err
	}
	f.certify(ours)
	return ours, nil
}
