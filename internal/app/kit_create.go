package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/images/kit"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/collect/cable"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// KitRequest describes a kit to make.
type KitRequest struct {
	Sources
	Path, Suite string
	// Without names images to leave out, or hardware that the site lacks.
	Without []string
	// Binary is the appliance to carry, by default this one. Engine is Docker's static tarball, if the kit carries it.
	Binary, Engine string
	// Split is the size of each part, or empty for one file.
	Split          string
	Key            string
	Offline, Force bool
}

// CreateKit writes one signed file with the appliance, a suite and its images.
// It does the quick checks first, since getting the images can take an hour. A missing image is Incomplete.
func (a *App) CreateKit(ctx context.Context, r KitRequest) (*KitResult, error) {
	to := kit.Target{Path: r.Path, Force: r.Force}
	to.Progress = func(total int64) func(int) { return a.copyProgress("Writing the kit", total) }
	if err := to.Check(); err != nil {
		return nil, err
	}
	suite, err := LoadSuite(r.Suite)
	if err != nil {
		return nil, err
	}
	needs, err := suite.Needs(r.Without)
	if err != nil {
		return nil, fmt.Errorf("--without: %w", err)
	}
	source, err := a.openSources(r.Sources)
	if err != nil {
		return nil, err
	}
	spec := kit.Spec{
		Contents:  kit.Contents{Suite: suite.Name, Platform: source.store.Platform(), Without: r.Without},
		SuiteText: suite.Resolved(),
	}
	if r.Split != "" {
		if spec.PartBytes, err = kit.ParsePartSize(r.Split); err != nil {
			return nil, err
		}
	}
	if spec.Binary, err = chooseBinary(r.Binary, spec.Platform); err != nil {
		return nil, err
	}
	if r.Engine != "" {
		dir, remove, err := atomicfile.TempDir()
		if err != nil {
			return nil, err
		}
		defer remove()
		if spec.Engine, err = kit.UnpackEngine(ctx, r.Engine, dir, spec.Platform); err != nil {
			return nil, err
		}
	}
	if err := a.packTools(&spec); err != nil {
		return nil, err
	}
	key, err := a.signingKey(r.Key)
	if err != nil {
		return nil, err
	}

	source.Offline, source.Build = r.Offline, a.buildQuietly
	// Ampere to Blackwell, since the kit's GPUs are not this host's.
	source.ComputeCapabilities = []string{"8.0", "8.9", "9.0", "10.0", "12.0"}
	if err := (kitImages{source}).gather(ctx, needs, &spec); err != nil {
		return nil, err
	}
	made, err := kit.Create(ctx, to, spec, key)
	if err != nil {
		return nil, err
	}
	// The kit is written, so trusted keys that cannot be read only leave its signer without a name.
	trusted, _ := a.Trusted(nil)
	return &KitResult{
		OK: true, Intact: true, Path: r.Path, Summary: made, Signer: new(keys.NewSigner(key.Public(), trusted)),
		Beside: []string{to.Binary(), to.Instructions()},
	}, nil
}

// packTools adds this host's programs for cables and optics. The site may have its own, so one that is missing is no error.
func (a *App) packTools(spec *kit.Spec) error {
	if slices.Contains(spec.Without, "rdma") {
		return nil
	}
	lacking, err := spec.PackTools(cable.Tools(), []string{"mstflint"})
	if len(lacking) > 0 {
		a.note("The kit goes without %s: this host has none for %s. The servers then need their own to check cables. "+
			"To carry them, install the packages mstflint, ethtool and infiniband-diags", text.Some(lacking), spec.Platform)
	}
	return err
}

func chooseBinary(given, platform string) (string, error) {
	if given != "" {
		return given, kit.CheckProgram(given, platform)
	}
	self, err := os.Executable()
	if err != nil || kit.CheckProgram(self, platform) != nil {
		return "", errors.New("this appliance does not run on " + platform + ": give one that does with --binary")
	}
	return self, nil
}
