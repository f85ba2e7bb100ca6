package images

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// The ways in which an image comes into a store.
const (
	Pulled   = "pulled"
	Built    = "built"
	Imported = "imported"
	Packed   = "packed"
)

// Origin says where an image came from.
type Origin struct {
	// Reference is the catalogue's, not a mirror's. Index is the digest that it led to.
	Reference string `json:"reference,omitempty"`
	Index     string `json:"index,omitempty"`
	How       string `json:"how"`
}

// Local reports whether the user made or brought the image, so that no pull may replace it unasked.
func (o Origin) Local() bool { return o.How != Pulled }

// The index holds the origin in these, so it does not change the image's digest.
const (
	referenceNote = "appliance.reference"
	indexNote     = "appliance.index"
	howNote       = "appliance.how"
)

func originOf(descriptor v1.Descriptor) Origin {
	notes := descriptor.Annotations
	return Origin{Reference: notes[referenceNote], Index: notes[indexNote], How: cmp.Or(notes[howNote], Packed)}
}

// cancellable ends a long copy when its context does.
type cancellable struct {
	ctx context.Context
	io.Reader
}

func (s cancellable) Read(p []byte) (int, error) {
	if err := context.Cause(s.ctx); err != nil {
		return 0, err
	}
	return s.Reader.Read(p)
}

func asBytes(data []byte) content {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

func (s Store) whole(blob v1.Descriptor) bool {
	info, err := os.Stat(s.blobPath(blob.Digest))
	return err == nil && info.Size() == blob.Size && s.copyBlob(io.Discard, blob.Digest) == nil
}

// putManifest returns the image's entry for the index.
func (s Store) putManifest(name string, raw []byte, manifest *v1.Manifest, origin Origin) (v1.Descriptor, error) {
	descriptor, err := s.put(cmp.Or(manifest.MediaType, types.OCIManifestSchema1), asBytes(raw))
	descriptor.Platform, _ = v1.ParsePlatform(s.Platform())
	descriptor.Annotations = map[string]string{nameAnnotation: name, howNote: cmp.Or(origin.How, Imported)}
	for note, value := range map[string]string{referenceNote: origin.Reference, indexNote: origin.Index} {
		if value != "" {
			descriptor.Annotations[note] = value
		}
	}
	return descriptor, err
}

// maxDocument bounds the manifests and configurations that are read into memory.
const maxDocument = 8 << 20

func parseManifest(raw []byte) (*v1.Manifest, error) {
	manifest, err := v1.ParseManifest(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("its manifest cannot be read: %w", err)
	}
	if manifest.SchemaVersion != 2 || !manifest.Config.MediaType.IsConfig() || manifest.Config.Size > maxDocument {
		return nil, errors.New("it is no container image of Docker's schema 2 or of OCI")
	}
	for _, blob := range blobsOf(manifest) {
		if err := checkDigest(blob.Digest.String()); err != nil || blob.Size < 0 {
			return nil, fmt.Errorf("its manifest names a blob %q of %d bytes", blob.Digest, blob.Size)
		}
	}
	return manifest, nil
}

// blobsOf lists the configuration and the layers, each once.
func blobsOf(manifest *v1.Manifest) []v1.Descriptor {
	seen := map[v1.Hash]bool{}
	return slices.DeleteFunc(slices.Concat([]v1.Descriptor{manifest.Config}, manifest.Layers), func(blob v1.Descriptor) bool {
		again := seen[blob.Digest]
		seen[blob.Digest] = true
		return again
	})
}

func (s Store) checkConfig(raw []byte, manifest *v1.Manifest) error {
	config, err := v1.ParseConfigFile(bytes.NewReader(raw))
	if err != nil {
		return fmt.Errorf("its configuration cannot be read: %w", err)
	}
	if platform := config.OS + "/" + config.Architecture; platform != s.Platform() {
		return fmt.Errorf("it is an image for %s, not for %s", platform, s.Platform())
	}
	if len(config.RootFS.DiffIDs) != len(manifest.Layers) {
		return fmt.Errorf("it has %d layers, and its configuration lists %d", len(manifest.Layers), len(config.RootFS.DiffIDs))
	}
	return nil
}

// V1 returns the image with its manifest's bytes, and so its digest, unchanged.
// Its layers open as plain files, so that a reader can skip through them: one that copies them must hash them.
func (i *Image) V1() (v1.Image, error) {
	if i.manifest == nil {
		return nil, errors.New("only an image that comes from a store can be read")
	}
	return partial.CompressedToImage(storedImage{i})
}

type storedImage struct{ *Image }

func (i storedImage) MediaType() (types.MediaType, error) { return i.descriptor.MediaType, nil }
func (i storedImage) RawManifest() ([]byte, error)        { return i.store.readBlob(i.descriptor.Digest) }
func (i storedImage) RawConfigFile() ([]byte, error) {
	return i.store.readBlob(i.manifest.Config.Digest)
}

func (i storedImage) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	for _, blob := range blobsOf(i.manifest) {
		if blob.Digest == digest {
			return storedBlob{i.store, blob}, nil
		}
	}
	return nil, fmt.Errorf("image %s has no blob %s", i.Name, digest)
}

type storedBlob struct {
	store Store
	blob  v1.Descriptor
}

func (b storedBlob) Digest() (v1.Hash, error)            { return b.blob.Digest, nil }
func (b storedBlob) Size() (int64, error)                { return b.blob.Size, nil }
func (b storedBlob) MediaType() (types.MediaType, error) { return b.blob.MediaType, nil }

func (b storedBlob) Compressed() (io.ReadCloser, error) {
	return os.Open(b.store.blobPath(b.blob.Digest))
}
