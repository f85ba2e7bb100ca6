package images

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
)

// cuda12Base is the base of the cuda image for a driver that cannot run the Dockerfile's own CUDA 13.
const cuda12Base = "docker.io/nvidia/cuda:12.9.1-devel-ubuntu24.04"

// builds reports whether Obtain would build the image from its Dockerfile. It does so only where nothing else
// says where the image comes from, since a build never gives a pinned digest.
func (s Store) builds(name string, opts Options) bool {
	_, supplied := siteSourceOf(name)
	ours := slices.Contains(Buildable(), name) && !supplied
	if opts.Build == nil || !ours || opts.decides(name) {
		return false
	}
	stored, err := s.Get(name)
	switch {
	case name != CUDA || s.foreign != "":
		return errors.Is(err, ErrMissing)
	case s.compiles(name, opts):
		nvcc, err := findNVCC()
		return err != nil || opts.tooNew(releaseOf(nvcc))
	}
	return err == nil && stored.Compiled() && opts.tooNew(stored.CUDA)
}

// decides reports whether a kit, another host, the lock or the catalogue says where the image comes from.
func (o Options) decides(name string) bool {
	return o.Carried != nil || o.Sent[name] != nil || o.Lock.Has(name) || len(o.Entry(name).References) > 0
}

// tooNew reports whether the driver is known not to run a major release of CUDA.
func (o Options) tooNew(cuda int) bool {
	return o.Driver != "" && CompareDrivers(o.Driver, LeastDriver(cuda)) < 0
}

// releaseOf asks a compiler for its major release of CUDA. It gives 0 if there is no answer.
func releaseOf(nvcc string) int {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	// An nvcc that fails is reported when it compiles.
	said, _ := exec.CommandContext(ctx, nvcc, "--version").Output()
	match := compilerNote.FindSubmatch(said)
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(string(match[1]))
	return major
}

// cudaToBuild is the major release of CUDA to build on. Like Entry.Fit, it asks least of an unknown driver.
func (o Options) cudaToBuild() int {
	// CUDA 13 has dropped the GPUs before Turing.
	if o.Driver == "" || o.tooNew(13) || len(o.architecturesBelow(75)) > 0 {
		return 12
	}
	return 13
}

// architecturesBelow lists the GPUs' compute capabilities that are under a bound, in the form "75".
func (o Options) architecturesBelow(bound int) []string {
	var below []string
	for _, capability := range strings.Fields(distinct(o.ComputeCapabilities)) {
		digits := strings.ReplaceAll(capability, ".", "")
		if n, err := strconv.Atoi(digits); err == nil && n < bound {
			below = append(below, digits)
		}
	}
	return below
}

// buildSpec fits a Dockerfile to the driver, the GPUs and the site's mirror.
func (o Options) buildSpec(name string) (BuildSpec, error) {
	defaults := dockerfileArgs(name + "/Dockerfile")
	spec := BuildSpec{Name: name, Base: defaults[baseArg], Offline: o.Offline}
	if name == CUDA {
		cuda := o.cudaToBuild()
		// The Dockerfile's own list starts at Ampere.
		architectures := append(o.architecturesBelow(80), defaults["ARCHITECTURES"])
		spec.Args = map[string]string{"CUDA": strconv.Itoa(cuda), "ARCHITECTURES": strings.Join(architectures, " ")}
		if cuda == 12 {
			spec.Base = cuda12Base
		}
	}
	if o.Offline || o.Registry == nil {
		return spec, nil
	}
	var err error
	spec.Base, err = o.Registry.forEngine(spec.Base)
	return spec, err
}

func (s Store) build(ctx context.Context, name string, opts Options) (*Image, error) {
	spec, err := opts.buildSpec(name)
	if err != nil {
		return nil, err
	}
	return opts.Build(ctx, s, spec)
}

// forEngine gives the name by which an engine is to pull an image: the mirror's, if there is one.
// It fails if that registry is known not to answer.
func (r *Registry) forEngine(image string) (string, error) {
	reference, err := name.ParseReference(image)
	if err != nil {
		return "", err
	}
	at := &repository{Registry: r, name: reference.Context()}
	if r.mirror != "" {
		if at.name, err = mirrored(r.mirror, at.name.RepositoryStr(), r.plainHTTP); err != nil {
			return "", err
		}
		image = at.name.Tag(reference.Identifier()).Name()
	}
	return image, at.knownDown()
}
