package app

import (
	"fmt"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/compare/replay"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// takeLocal gathers what the user brings to a replay. A challenge counts only if they named its file:
// the copy inside a bundle orders nothing, whoever signed it.
func (f *replayer) takeLocal(a *App, o audit.Options) (err error) {
	s := f.setup
	f.here = replay.Local{Suite: o.Suite, Plain: s.Engine == record.EngineProcess}
	if o.Challenge != nil {
		if f.here.Ordered, err = plan.Load([]byte(o.Challenge.Suite)); err != nil {
			return fmt.Errorf("the challenge's suite: %w", err)
		}
	}
	switch {
	case s.Kit != nil || s.Sources.NamedLock != "":
	case o.Challenge != nil:
		err = s.UsePins(o.Challenge)
	default:
		err = f.takeOwnImages(a)
	}
	f.here.Pins = s.Pins()
	return err
}

// takeOwnImages lets a run that this user signed be replayed with the images that it left in the store.
func (f *replayer) takeOwnImages(a *App) error {
	store, err := a.KeyStore()
	if err != nil {
		return err
	}
	known, err := store.List()
	for _, key := range known {
		if key.Private {
			f.here.OwnKeys = append(f.here.OwnKeys, key.Fingerprint)
		}
	}
	// A damaged image is left out, and then refused like any other that has no pin.
	f.stored, _ = f.setup.Images.List()
	f.here.Stored = map[string]string{}
	for _, image := range f.stored {
		f.here.Stored[image.Name] = image.Digest
	}
	return err
}

// pinStored holds the run to the stored images that its plan took. The lock's file does not change.
func (f *replayer) pinStored(taken map[string]string) {
	for _, image := range f.stored {
		if f.here.Pins[image.Name] == "" && taken[image.Name] == image.Digest {
			f.setup.PinForReplay(image.Name, images.Pin{Origin: image.Origin, Digest: image.Digest})
		}
	}
}
