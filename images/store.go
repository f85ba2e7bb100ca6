// Package images makes, pulls, pins and keeps the OCI images that steps run in.
// It uses no engine, and the network only through a Registry.
package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const (
	programsLabel = "appliance.programs"
	lockFile      = ".lock"
	lockPoll      = 20 * time.Millisecond
)

// UsualPath is the PATH that Docker gives to an image that sets none.
const UsualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Store is a folder in the OCI image layout that holds one image for each name,
// all for one platform. Any number of processes may use it at once.
type Store struct {
	Dir string
	// foreign is the platform, if it is not this host's.
	foreign string
	// carrier, if set, holds the blobs in place of Dir.
	carrier Carrier
}

// Platform is that of the store's images, such as "linux/amd64".
func (s Store) Platform() string { return cmp.Or(s.foreign, "linux/"+runtime.GOARCH) }

// For returns the store of a platform, as ParsePlatform spells it.
// The stores of other platforms are folders inside this host's store.
func (s Store) For(platform string) Store {
	if s.foreign != "" {
		s = Store{Dir: filepath.Dir(s.Dir)}
	}
	if platform == "" || platform == s.Platform() {
		return s
	}
	return Store{Dir: filepath.Join(s.Dir, strings.ReplaceAll(platform, "/", "-")), foreign: platform}
}

// Image is an image in a Store.
type Image struct {
	Name string `json:"name"`
	// Digest is that of the manifest, and Config that of the image configuration.
	Digest string `json:"digest"`
	Config string `json:"config"`
	// Layers are the digests of the uncompressed layers.
	Layers   []string `json:"layers"`
	Bytes    int64    `json:"bytes"`
	Platform string   `json:"platform"`
	// Env has PATH and, for dynamic programs, an LD_LIBRARY_PATH that they cannot start without.
	Env []string `json:"env"`
	// Programs are the names that were packed into /usr/local/bin.
	Programs []string `json:"programs"`
	// CUDA is the major release that the driver must support, or 0 if none is known.
	CUDA   int    `json:"cuda,omitempty"`
	Origin Origin `json:"origin"`
	// Pinned is set by Obtain and Pull if the lock names exactly this image.
	Pinned bool `json:"-"`
	// WorkingDir is where its programs start, or empty for the root.
	WorkingDir string `json:"-"`

	// revision is the text of revisionLabel.
	revision   string
	store      Store
	descriptor v1.Descriptor
	manifest   *v1.Manifest
}

// Get returns the image with the given name. If the store has none, or a
// damaged one, the error wraps ErrMissing.
func (s Store) Get(name string) (*Image, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	defer s.share()()
	descriptor, err := s.find(name)
	if err == nil && descriptor == nil {
		err = fmt.Errorf("it is not in %s", s.Dir)
	}
	if err != nil {
		return nil, missing(name, err)
	}
	image, err := s.read(*descriptor)
	if err != nil {
		return nil, missing(name, err)
	}
	return image, nil
}

// List returns the images in the order of their names. If some are damaged, it
// returns the others, and an error that names the damaged ones.
func (s Store) List() ([]*Image, error) {
	defer s.share()()
	index, err := s.index()
	if err != nil {
		return nil, err
	}
	images := []*Image{}
	var damage []error
	for _, descriptor := range index.Manifests {
		if image, err := s.read(descriptor); err != nil {
			damage = append(damage, missing(nameOf(descriptor), err))
		} else {
			images = append(images, image)
		}
	}
	slices.SortFunc(images, func(a, b *Image) int { return strings.Compare(a.Name, b.Name) })
	return images, errors.Join(damage...)
}

// read hashes the manifest and the configuration. It checks only the size of
// each layer, since Archive hashes the layers when it sends them to the engine.
func (s Store) read(descriptor v1.Descriptor) (*Image, error) {
	var manifest v1.Manifest
	if err := s.readJSON(descriptor.Digest, &manifest); err != nil {
		return nil, err
	}
	var config v1.ConfigFile
	if err := s.readJSON(manifest.Config.Digest, &config); err != nil {
		return nil, err
	}
	image := &Image{
		Name: nameOf(descriptor), Digest: descriptor.Digest.String(), Config: manifest.Config.Digest.String(),
		Platform: config.OS + "/" + config.Architecture, Env: config.Config.Env, Origin: originOf(descriptor),
		WorkingDir: config.Config.WorkingDir, store: s, descriptor: descriptor, manifest: &manifest,
	}
	if programs := config.Config.Labels[programsLabel]; programs != "" {
		image.Programs = strings.Split(programs, "/")
	}
	image.revision = config.Config.Labels[revisionLabel]
	image.CUDA, _ = strconv.Atoi(config.Config.Labels[cudaLabel])
	for _, id := range config.RootFS.DiffIDs {
		image.Layers = append(image.Layers, id.String())
	}
	for _, layer := range manifest.Layers {
		image.Bytes += layer.Size
		if s.carrier != nil {
			continue
		}
		info, err := os.Stat(s.blobPath(layer.Digest))
		if err != nil {
			return nil, fmt.Errorf("blob %s: %w", layer.Digest, err)
		}
		if info.Size() != layer.Size {
			return nil, fmt.Errorf("blob %s has %d bytes, not %d", layer.Digest, info.Size(), layer.Size)
		}
	}
	return image, nil
}

// share keeps writers out until the function that it returns is called. A store
// whose lock cannot be opened is absent or read-only, and has no writer.
func (s Store) share() (release func()) {
	lock := flock.New(filepath.Join(s.Dir, lockFile), flock.SetFlag(os.O_RDONLY))
	_ = lock.RLock()
	return func() { _ = lock.Close() }
}

// own makes a folder and waits until no other process has its lock. The kernel
// releases the lock of a process that dies.
func own(ctx context.Context, dir string) (release func(), err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	// NFS gives an exclusive lock only on a file that is open for writing.
	lock := flock.New(filepath.Join(dir, lockFile),
		flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o644))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return func() { _ = lock.Close() }, nil
}
