package images

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"strconv"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/gpu-acceptance/appliance/bench/torch"
)

// PackSpec names what goes into an image.
type PackSpec struct {
	// Programs are paths, or names on PATH. Each lands in /usr/local/bin under
	// the base name that it has here.
	Programs []string
	// With are further files and folders, such as plug-ins. They keep their paths.
	With []string

	// python is set for the image of PyTorch.
	python *python
}

// Pack makes an image of programs on this host and all that they load, except the
// driver's libraries, and stores it in place of any other of that name. The same
// files always give the same digest. After an error the store is as it was.
func (s Store) Pack(ctx context.Context, name string, spec PackSpec) (*Image, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	if err := canPack(); err != nil {
		return nil, err
	}
	if name == torch.ImageName && len(spec.Programs) > 0 {
		py, err := askPython(ctx, spec.Programs[0])
		if err != nil {
			return nil, err
		}
		spec.python, spec.Programs = py, append([]string{py.Program}, spec.Programs[1:]...)
	}
	files, err := gather(ctx, spec)
	if err != nil {
		return nil, err
	}
	return s.change(ctx, func() (v1.Descriptor, error) { return files.store(ctx, s.put, name, nil) })
}

func canPack() error {
	if runtime.GOOS != "linux" {
		return errors.New("images can be packed only on Linux")
	}
	return nil
}

// putter is Store.put or Store.putIfNew.
type putter func(types.MediaType, content) (v1.Descriptor, error)

// store writes the image's blobs through put, and returns its entry for the
// index. Notes go only into that entry, so they do not change the digest.
func (c *contents) store(ctx context.Context, put putter, name string, notes map[string]string) (v1.Descriptor, error) {
	config := v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Created: v1.Time{Time: time.Unix(0, 0).UTC()},
		RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: c.env, Labels: map[string]string{programsLabel: strings.Join(c.programs, "/")}},
	}
	if c.cuda > 0 {
		config.Config.Labels[cudaLabel] = strconv.Itoa(c.cuda)
	}
	if c.revision != "" {
		config.Config.Labels[revisionLabel] = c.revision
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1}
	for _, files := range c.layers {
		layer, err := put(types.OCIUncompressedLayer, files.layer(ctx))
		if err != nil {
			return v1.Descriptor{}, err
		}
		manifest.Layers = append(manifest.Layers, layer)
		config.RootFS.DiffIDs = append(config.RootFS.DiffIDs, layer.Digest)
	}
	var err error
	if manifest.Config, err = put(types.OCIConfigJSON, asJSON(config)); err != nil {
		return v1.Descriptor{}, err
	}
	descriptor, err := put(types.OCIManifestSchema1, asJSON(manifest))
	descriptor.Platform = config.Platform()
	descriptor.Annotations = map[string]string{NameAnnotation: name}
	maps.Copy(descriptor.Annotations, notes)
	return descriptor, err
}
