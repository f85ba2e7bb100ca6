package images

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Archive streams the image as a tarball for `docker load`, under a tag such as
// "appliance/host:1a2b". Each blob is hashed on its way, and the manifests come
// last, so an engine cannot load what was written before an error.
//
// The tarball is an OCI layout too. The engine's ID for the image is therefore
// Config on Docker's classic store, and Digest on its containerd store.
func (i *Image) Archive(w io.Writer, tag string) error {
	if i.manifest == nil {
		return errors.New("only an image that comes from a store can be archived")
	}
	parsed, err := name.NewTag(tag, name.WithDefaultRegistry("docker.io"))
	if err != nil {
		return fmt.Errorf("image %s: %w", i.Name, err)
	}
	if err := i.archive(tar.NewWriter(w), strings.TrimPrefix(parsed.Name(), "index.")); err != nil {
		return fmt.Errorf("image %s: %w", i.Name, err)
	}
	return nil
}

func (i *Image) archive(out *tar.Writer, tag string) error {
	blobs := slices.Concat(i.manifest.Layers, []v1.Descriptor{i.manifest.Config, i.descriptor})
	files, err := i.store.open(blobs)
	for _, file := range files {
		defer file.Close()
	}
	if err != nil {
		return err
	}
	for n, blob := range blobs {
		if err := out.WriteHeader(fileHeader(blobName(blob.Digest), 0o644, blob.Size)); err != nil {
			return err
		}
		if err := copyChecked(out, files[n], blob.Digest); err != nil {
			return err
		}
	}

	classic := tarball.Descriptor{Config: blobName(i.manifest.Config.Digest), RepoTags: []string{tag}}
	for _, layer := range i.manifest.Layers {
		classic.Layers = append(classic.Layers, blobName(layer.Digest))
	}
	tagged := i.descriptor
	tagged.Annotations = map[string]string{"io.containerd.image.name": tag, nameAnnotation: tag}
	for _, member := range []struct {
		name  string
		value any
	}{
		{"oci-layout", json.RawMessage(layoutMarker)},
		{"index.json", v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{tagged}}},
		{"manifest.json", tarball.Manifest{classic}},
	} {
		data, err := json.Marshal(member.value)
		if err != nil {
			return err
		}
		if err := writeMember(out, member.name, data); err != nil {
			return err
		}
	}
	return out.Close()
}

// open opens blobs all at once, so that a later sweep cannot take them away.
// The caller closes the files, after an error too.
func (s Store) open(blobs []v1.Descriptor) ([]*os.File, error) {
	defer s.share()()
	var files []*os.File
	for _, blob := range blobs {
		file, err := os.Open(s.blobPath(blob.Digest))
		if err != nil {
			return files, fmt.Errorf("blob %s: %w", blob.Digest, err)
		}
		files = append(files, file)
	}
	return files, nil
}
