package kit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/images"
)

// Spec is what goes into a kit.
type Spec struct {
	// Contents leaves each image's Digest and Bytes to be filled in.
	Contents
	SuiteText []byte
	// Binary is the path of the appliance for the kit's platform.
	Binary string
	// Engine is what UnpackEngine returned, if there is one.
	Engine map[string]string
	// Sources has each image of Contents, by name.
	Sources map[string]v1.Image

	toolsTar []byte
}

// source is a member that is yet to be written.
type source struct {
	bundles.Member
	open func() (io.ReadCloser, error)
	// about names it in an error.
	about string
}

func inMemory(name string, data []byte) source {
	sum := sha256.Sum256(data)
	return source{
		bundles.Member{Name: name, Size: int64(len(data)), SHA256: hex.EncodeToString(sum[:])},
		func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }, name,
	}
}

func inMemoryBlob(data []byte) source {
	blob := inMemory("", data)
	blob.Name = blobPrefix + blob.SHA256
	return blob
}

func onDisk(name, path string) (source, error) {
	file, err := os.Open(path)
	if err != nil {
		return source{}, err
	}
	defer file.Close()
	digest, size, err := v1.SHA256(file)
	open := func() (io.ReadCloser, error) { return os.Open(path) }
	return source{bundles.Member{Name: name, Size: size, SHA256: digest.Hex}, open, path}, err
}

// members lists the members that follow the signer's key. Layers are named by their
// digests, so the list can be signed before any of them is read.
func (s *Spec) members() ([]source, error) {
	index := indexOf()
	s.Images = append([]Image{}, s.Images...)
	var blobs []source
	var lock images.Lock
	for i := range s.Images {
		image := &s.Images[i]
		entry, own, err := s.describe(image)
		if err != nil {
			return nil, fmt.Errorf("image %s: %w", image.Name, err)
		}
		lock.Set(image.Name, s.Platform, image.Pin)
		image.Pin, _ = lock.Pin(image.Name, s.Platform)
		entry.Annotations = map[string]string{images.NameAnnotation: image.Name}
		index.Manifests = append(index.Manifests, entry)
		for _, blob := range own {
			if !slices.ContainsFunc(blobs, func(have source) bool { return have.Name == blob.Name }) {
				blobs = append(blobs, blob)
			}
		}
	}
	if s.Tools != nil {
		blobs = slices.Insert(blobs, 0, inMemoryBlob(s.toolsTar))
	}
	members := []source{
		inMemory(contentsMember, asJSON(s.Contents)), inMemory(suiteMember, s.SuiteText),
		inMemory(lockMember, lock.Bytes()), inMemory(layoutMember, []byte(images.LayoutMarker)),
		inMemory(indexMember, asJSON(index)),
	}
	files := map[string]string{binaryMember: s.Binary}
	for name, path := range s.Engine {
		files[enginePrefix+name] = path
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		member, err := onDisk(name, files[name])
		if err != nil {
			return nil, err
		}
		members = append(members, member)
	}
	return append(members, blobs...), nil
}

// describe completes an image's line in kit.json, and gives its entry in the index and its blobs.
func (s *Spec) describe(image *Image) (entry v1.Descriptor, blobs []source, err error) {
	from := s.Sources[image.Name]
	described, err := partial.Descriptor(from)
	if err != nil {
		return entry, nil, err
	}
	rawManifest, err := from.RawManifest()
	if err != nil {
		return entry, nil, err
	}
	rawConfig, err := from.RawConfigFile()
	if err != nil {
		return entry, nil, err
	}
	manifest, err := from.Manifest()
	if err != nil {
		return entry, nil, err
	}
	if inMemoryBlob(rawConfig).SHA256 != manifest.Config.Digest.Hex {
		return entry, nil, fmt.Errorf("blob %s is damaged: get the image again", manifest.Config.Digest)
	}
	config, err := from.ConfigFile()
	if err != nil {
		return entry, nil, err
	}
	if is := config.OS + "/" + config.Architecture; is != s.Platform {
		return entry, nil, fmt.Errorf("it is for %s, and the kit is for %s", is, s.Platform)
	}
	entry = v1.Descriptor{
		MediaType: described.MediaType, Size: described.Size, Digest: described.Digest, Platform: config.Platform(),
	}
	image.Digest, image.Bytes = entry.Digest.String(), 0
	blobs = []source{inMemoryBlob(rawManifest), inMemoryBlob(rawConfig)}
	for _, blob := range manifest.Layers {
		layer, err := from.LayerByDigest(blob.Digest)
		if err != nil {
			return entry, nil, err
		}
		member := bundles.Member{Name: images.BlobName(blob.Digest), Size: blob.Size, SHA256: blob.Digest.Hex}
		about := fmt.Sprintf("blob %s of image %s", blob.Digest, image.Name)
		blobs = append(blobs, source{member, layer.Compressed, about})
		image.Bytes += blob.Size
	}
	if entry.MediaType != types.OCIManifestSchema1 {
		// OCI tools ignore a Docker manifest in index.json, and converting it would change its digest.
		// So it goes into an OCI index of its own.
		wrapper := inMemoryBlob(asJSON(indexOf(entry)))
		digest := v1.Hash{Algorithm: "sha256", Hex: wrapper.SHA256}
		entry = v1.Descriptor{MediaType: types.OCIImageIndex, Size: wrapper.Size, Digest: digest}
		blobs = append(blobs, wrapper)
	}
	return entry, blobs, nil
}

func indexOf(manifests ...v1.Descriptor) v1.IndexManifest {
	return v1.IndexManifest{
		SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: append([]v1.Descriptor{}, manifests...),
	}
}

// asJSON is for plain structs, whose encoding cannot fail.
func asJSON(value any) []byte {
	data, _ := json.MarshalIndent(value, "", "  ")
	return append(data, '\n')
}
