package app

import (
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/compare/replay"
	"github.com/gpu-acceptance/appliance/internal/plan"
)

// takeLocal gathers what the user brings to a replay. The copy of a challenge inside a bundle orders nothing,
// whoever signed it.
func (f *replayer) takeLocal(a *App, o audit.Options) (err error) {
	s := f.setup
	f.here = replay.Local{Suite: o.Suite, Plain: s.Engine == record.EngineProcess}
	ownKeys, err := a.ownKeys()
	if err != nil {
		return err
	}
	ordered := o.Challenge != nil && isCustomer(o.Challenge.Signer, ownKeys, o.Trusted)
	if ordered {
		if f.here.Ordered, err = plan.Load([]byte(o.Challenge.Suite)); err != nil {
			return fmt.Errorf("the challenge's suite: %w", err)
		}
	} else if o.Challenge != nil {
		a.note("The challenge allows no image or custom step here: its signer %s is not trusted as a customer. "+
			"If that key is yours, export it and run: appliance keys trust FILE --name NAME --role customer",
			o.Challenge.Signer.Fingerprint())
	}
	switch {
	case s.Kit != nil || s.Sources.NamedLock != "":
	case ordered:
		err = s.UsePins(o.Challenge)
	case o.Challenge == nil:
		f.takeOwnImages(ownKeys)
	}
	f.here.Pins = s.Pins()
	return err
}

// ownKeys gives the fingerprints of the user's private keys. A user with no settings has none.
func (a *App) ownKeys() (fingerprints []string, err error) {
	if store, noStore := a.KeyStore(); noStore == nil {
		var known []keys.Entry
		known, err = store.List()
		for _, key := range known {
			if key.Private {
				fingerprints = append(fingerprints, key.Fingerprint)
			}
		}
	}
	return fingerprints, err
}

// isCustomer keeps a challenge that came back with the delivery, under any other key, from running its commands.
func isCustomer(signer keys.Public, ownKeys []string, trusted []keys.Trusted) bool {
	known, _ := keys.Find(trusted, signer)
	return known.Role == keys.Customer || slices.Contains(ownKeys, signer.Fingerprint())
}

// takeOwnImages lets a run that this user signed be replayed with the images that it left in the store.
func (f *replayer) takeOwnImages(ownKeys []string) {
	// A damaged image is left out, and then refused like any other that has no pin.
	f.stored, _ = f.setup.Images.List()
	f.here.OwnKeys, f.here.Stored = ownKeys, map[string]string{}
	for _, image := range f.stored {
		f.here.Stored[image.Name] = image.Digest
	}
}

// pinStored holds the run to the stored images that its plan took. The lock's file does not change.
func (f *replayer) pinStored(taken map[string]string) {
	for _, image := range f.stored {
		if f.here.Pins[image.Name] == "" && taken[image.Name] == image.Digest {
			f.setup.PinForReplay(image.Name, images.Pin{Origin: image.Origin, Digest: image.Digest})
		}
	}
}
