package run

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/revision"
	"github.com/gpu-acceptance/appliance/manifests"
)

// recallChallenge holds a resumed run to the challenge that it began with, or to none.
// It takes the amendments that were signed since.
func (j *Journal) recallChallenge() error {
	data, err := j.Read(bundles.ChallengeMember)
	if errors.Is(err, fs.ErrNotExist) {
		if j.Challenge != nil {
			return errors.New("the unfinished run did not begin with a challenge: leave out --resume to start anew")
		}
		return nil
	}
	var began *challenge.Signed
	if err == nil {
		began, err = challenge.Open(data)
	}
	switch {
	case err != nil:
		return fmt.Errorf("the unfinished run's challenge cannot be read: %w; start a new run", err)
	case j.Challenge != nil && j.Challenge.ID != began.ID:
		return fmt.Errorf("the unfinished run answers another challenge, %s: "+
			"leave out --challenge to go on with that, or --resume to start anew", began.ID)
	}
	if j.Challenge, err = challenge.Later(began, cmp.Or(j.Challenge, began)); err != nil {
		return fmt.Errorf("%w. The unfinished run has the first: "+
			"leave out --challenge to go on with that, or --resume to start anew", err)
	}
	return nil
}

// obeyChallenge lets the challenge, if there is one, decide all that runs.
func (j *Journal) obeyChallenge() error {
	c := j.Challenge
	if c == nil {
		return nil
	}
	const decided = "the challenge decides what runs and how it is judged: leave out "
	switch {
	case j.Suite != nil && j.Kit == nil:
		return errors.New(decided + "--suite")
	case len(j.Only) > 0:
		return errors.New(decided + "--only")
	case j.Baseline != nil:
		return errors.New(decided + "--baseline")
	case j.Retries != nil:
		return errors.New(decided + "--retries")
	case j.Engine == record.EngineProcess:
		return errors.New("plain processes would run this host's programs, not the challenge's images: " +
			"leave out --engine process")
	}
	if err := revision.Check(c.Revisions); err != nil {
		return fmt.Errorf("the challenge cannot be answered: %w", err)
	}
	// With Force, a resumed run whose window has closed is sealed as it is.
	if err := c.CheckTime(time.Now()); err != nil {
		j.Overdue = j.Resume && j.Force
		if !j.Overdue {
			fix := "If the clock is wrong, set it; if not, ask the customer to extend the window " +
				"with `appliance challenge amend`, and give that file with --challenge"
			if time.Now().Before(c.NotBefore) {
				fix = "If the clock is wrong, set it; if not, wait, or ask the customer for a new challenge"
			}
			if j.Resume {
				fix += ", or add --force to seal what was measured"
			}
			return fmt.Errorf("this host's clock reads %w. %s", err, fix)
		}
	}
	if err := j.checkBinary(); err != nil {
		return err
	}
	j.Suite, j.Hardware = nil, manifests.Hardware{}
	if !j.Resume {
		var err error
		if j.Suite, err = plan.Load([]byte(c.Suite)); err != nil {
			return fmt.Errorf("the challenge's suite: %w; use the release of the appliance that the customer has", err)
		}
	}
	return j.UsePins(c)
}

func (j *Journal) checkBinary() error {
	if len(j.Challenge.Binaries) == 0 {
		return nil
	}
	self, err := os.ReadFile(j.Self)
	if err != nil {
		return fmt.Errorf("cannot compare the appliance with the one that the challenge pins: %w", err)
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(self)); !slices.Contains(j.Challenge.Binaries, sum) {
		return fmt.Errorf("this appliance (SHA-256 %s) is not the one that the challenge pins: "+
			"use the customer's, which sits beside their kit if they sent one", sum)
	}
	return nil
}

// UsePins puts the challenge in place of this host's lock and catalogue. A kit or a named lock has to agree with it.
func (c *Config) UsePins(order *challenge.Signed) error {
	platform, lock, catalogue := c.Images.Platform(), &images.Lock{}, []images.Entry{}
	for name, image := range order.Images {
		digest := image.Platforms[platform]
		if digest == "" {
			continue
		}
		own, ok := c.Sources.Lock.Pin(name, platform)
		if ok && own.Digest != digest && (c.Kit != nil || c.Sources.NamedLock != "") {
			return fmt.Errorf("%s has image %s as %s, and the challenge pins %s: "+
				"use the kit or lock that the challenge was made from",
				cmp.Or(c.Sources.NamedLock, "the kit"), name, own.Digest, digest)
		}
		origin := images.Origin{How: image.How, Reference: image.Reference, Index: image.Index}
		lock.Set(name, platform, images.Pin{Origin: origin, Digest: digest, Driver: image.Driver})
		entry, _ := images.Lookup(name)
		entry.Name, entry.Path, entry.References = name, image.Path, nil
		catalogue = append(catalogue, entry)
	}
	c.Sources.Lock, c.Sources.NamedLock, c.Sources.Catalogue = lock, "", catalogue
	return nil
}

// checkChallenge refuses, before anything starts, a server or images that the challenge does not allow.
func (s *session) checkChallenge() error {
	if s.Challenge == nil {
		return nil
	}
	if s.Overdue {
		s.steps = nil
		return nil
	}
	// A resumed run is compared with its own first fingerprint, and a cluster's serials are spread over its nodes.
	if err := s.Challenge.CheckSerials(sources.Serials(s.host)); err != nil && !s.Resume && s.node == nil {
		return fmt.Errorf("this is not the ordered server: %w. `appliance fingerprint` lists this one's; "+
			"some can be read only by root, or with their driver loaded. "+
			"After a part was replaced, ask the customer for `appliance challenge amend`", err)
	}
	if err := s.checkTPM(); err != nil {
		return err
	}
	var expect float64
	var checked []string
	for _, step := range s.steps {
		expect += step.ExpectSeconds
		for _, process := range step.Processes {
			if process.Image == images.Host || slices.Contains(checked, process.Image) {
				continue
			}
			checked = append(checked, process.Image)
			if err := s.checkPinned(process.Image); err != nil {
				return fmt.Errorf("step %s cannot run as ordered: %w", step.ID, err)
			}
		}
	}
	if left := time.Until(s.Challenge.NotAfter); left < Seconds(expect) {
		s.Progress.Note(fmt.Sprintf("Warning: the challenge's window closes in %s, and the steps take about %s. "+
			"An audit refuses a run that ends late",
			left.Round(time.Second), Seconds(expect).Round(time.Second)))
	}
	return nil
}

// checkPinned says why an image cannot be had as the challenge pins it.
func (s *session) checkPinned(name string) error {
	pin, ok := s.Sources.Lock.Pin(name, s.Images.Platform())
	if !ok {
		return fmt.Errorf("the challenge pins no image %s for %s: ask the customer for one that does",
			name, s.Images.Platform())
	}
	err := s.Images.CanObtain(name, s.imageOptions())
	if s.promised(name) {
		return nil
	} else if err == nil || s.Kit != nil {
		return err
	}
	// The store's error suggests changing the pin, which only the customer may do.
	state := "is not here"
	if here, _ := s.Images.Get(name); here != nil {
		state = "is here as " + here.Digest
	}
	fix := "get the customer's kit, and add --kit"
	if pin.How == images.Pulled {
		if s.Images.Fetches(name, s.imageOptions()) == images.Pulled {
			return fmt.Errorf("%w. A challenge's pins do not move", err)
		}
		fix = "let the run pull it, or `appliance images pull " + name + " --lock` the customer's lock, or " + fix
	}
	return fmt.Errorf("image %s %s, and the challenge pins %s: %s", name, state, pin.Digest, fix)
}
