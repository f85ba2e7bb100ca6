// Package replay works out how to repeat an audited bundle's run, and whether the repeat bears its claims out.
// It runs nothing. A caller audits, calls Prepare, runs the Plan, and calls Judge.
package replay

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/compare"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// hostImage is the appliance's own binary, which takes no pin.
const hostImage = "host"

// Local is what the customer brings, and the only source of anything but typed parameters.
type Local struct {
	Host *record.Fingerprint
	// Suite, unless nil, is the one that the bundle was audited against. The replay is held to its order and limits.
	Suite *plan.Suite
	// Ordered, unless nil, is the suite of the customer's own copy of the challenge. Its entries may run as they are.
	Ordered *plan.Suite
	// Pins has the digests of the customer's lock, kit or challenge for this platform, by image name.
	Pins map[string]string
	// Stored has those of the customer's image store. They count as pins only for a run that one of OwnKeys signed,
	// since nothing else shows that the customer chose those images. OwnKeys are fingerprints.
	Stored  map[string]string
	OwnKeys []string
	// Plain says that the customer asked for plain processes.
	Plain bool
}

// Plan is all that a replay takes from a bundle.
type Plan struct {
	Suite   *plan.Suite `json:"-"`
	Seed    uint64      `json:"seed,string"`
	Only    []string    `json:"only,omitempty"`
	Retries int         `json:"retries"`
	// Images has the digests that both the bundle and the customer name. If there is one, only containers will do.
	Images   map[string]string `json:"images"`
	Hardware compare.Hardware  `json:"hardware"`
	// Notes say what is repeated, and where the replay has to depart from the bundle.
	Notes []string `json:"notes"`
}

// ErrRefused marks a bundle of which nothing may be run.
var ErrRefused = errors.New("nothing was run")

// Prepare plans the replay of a bundle that has passed its audit. Any error wraps ErrRefused.
func Prepare(theirs compare.Run, here Local) (*Plan, error) {
	run := theirs.Evidence.Run
	p := &Plan{
		Seed: run.Seed, Only: chosen(theirs), Images: map[string]string{}, Notes: []string{},
		Hardware: compare.Hosts(theirs.Evidence.Hosts[0], here.Host),
	}
	err := checkSuite(theirs.Evidence.Suite, here.Suite, here.Ordered)
	if err == nil && len(run.Options.Only) > 0 && len(p.Only) == 0 {
		err = errors.New("its run was limited to only tests between nodes: " +
			"replay its cluster with --hosts, --slurm or --kubernetes")
	}
	if err == nil {
		err = p.takeImages(run.Sessions, theirs.Signer, here)
	}
	if err == nil {
		err = p.takeSuite(theirs, here.Suite)
	}
	if err == nil {
		err = p.Suite.Choose(p.Only)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	// A number that the suite does not allow is cut down, as in grading.
	p.Retries, _ = p.Suite.Retries(&run.Options.Retries)
	return p, nil
}

// chosen gives a node's own entries that --only named.
// The run records its last session's choice, and earlier ones may have run others.
func chosen(theirs compare.Run) []string {
	only := theirs.Evidence.Run.Options.Only
	if len(only) == 0 {
		return nil
	}
	only = theirs.Evidence.Suite.OfNodes(only)
	for _, step := range theirs.Results.Steps {
		if step.Attempts > 0 && !slices.Contains(only, step.Benchmark) {
			only = append(only, step.Benchmark)
		}
	}
	return only
}

// Finished gives the IDs of the steps that a run finished.
func Finished(results record.Results) (ids []string) {
	for _, step := range results.Steps {
		if step.Finished {
			ids = append(ids, step.ID)
		}
	}
	return ids
}

func (p *Plan) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}

// takeImages only compares: the bundle's references, origins and digests never say what to fetch.
func (p *Plan) takeImages(sessions []record.Session, signer string, here Local) error {
	own := slices.Contains(here.OwnKeys, signer)
	for _, session := range sessions {
		if !session.Engine.InContainers() {
			p.note("The bundle's run used plain processes, so its programs cannot be shown to be the same as these.")
		}
		for _, image := range session.Images {
			name, digest := text.Clip(image.Name, 80), text.Clip(image.Digest, 80)
			switch pin := here.Pins[image.Name]; {
			case image.Name == hostImage:
			case here.Plain:
				return fmt.Errorf("the bundle ran image %s, "+
					"and plain processes would run this host's programs in its place: leave out --engine process", name)
			case pin == "" && own && image.Digest != "" && here.Stored[image.Name] == image.Digest:
				p.Images[image.Name] = image.Digest
				p.note("Your key signed this run, so image %s needs no pin: your store has the same one.", name)
			case pin == "":
				return fmt.Errorf("the bundle ran image %s, which you have not pinned for this platform: "+
					"give the --lock, --kit or --challenge that you approved", name)
			case pin != image.Digest:
				return fmt.Errorf("the bundle ran image %s as %s, and you have pinned %s: "+
					"give the --lock or --kit that the run was ordered with, or ask for a new run",
					name, digest, pin)
			default:
				p.Images[image.Name] = pin
			}
		}
	}
	return nil
}
