package images

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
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
func (i *Image) Archive(w io.Writer, tag string) error { return i.archive(w, tag, false) }

// ArchiveClassic is Archive for an engine without the containerd store. It is no
// OCI layout, and zstd layers are unpacked, since Docker before 23 cannot read them.
func (i *Image) ArchiveClassic(w io.Writer, tag string) error { return i.archive(w, tag, true) }

func (i *Image) archive(w io.Writer, tag string, classic bool) error {
	if i.manifest == nil {
		return errors.New("only an image that comes from a store can be archived")
	}
	parsed, err := name.NewTag(tag, name.WithDefaultRegistry("docker.io"))
	out := tar.NewWriter(w)
	if err == nil {
		err = i.writeBlobs(out, classic)
	}
	if err == nil {
		err = i.writeManifests(out, strings.TrimPrefix(parsed.Name(), "index."), classic)
	}
	if err != nil {
		return fmt.Errorf("image %s: %w", i.Name, err)
	}
	return nil
}

func (i *Image) writeBlobs(out *tar.Writer, classic bool) error {
	blobs := blobsOf(i.manifest)
	if !classic {
		blobs = append(blobs, i.descriptor)
	}
	files, err := i.store.open(blobs)
	for _, file := range files {
		defer file.Close()
	}
	for n, blob := range blobs {
		read := func() (io.Reader, error) {
			if i.store.carrier != nil {
				return i.store.carrier.Blob(blob.Digest)
			}
			_, err := files[n].Seek(0, io.SeekStart)
			return checked(files[n], blob.Digest), err
		}
		switch {
		case err != nil:
		case classic && strings.HasSuffix(string(blob.MediaType), "zstd"):
			err = writeUnpacked(out, read, blob)
		default:
			if err = out.WriteHeader(fileHeader(blobName(blob.Digest), 0o644, blob.Size)); err == nil {
				err = copyFrom(out, read)
			}
		}
	}
	return err
}

func copyFrom(w io.Writer, read func() (io.Reader, error)) error {
	blob, err := read()
	if err == nil {
		_, err = io.CopyBuffer(w, blob, make([]byte, copyBuffer))
	}
	return err
}

// writeUnpacked unpacks twice, since a tar's header needs the size first.
func writeUnpacked(out *tar.Writer, read func() (io.Reader, error), blob v1.Descriptor) error {
	unpack := func(w io.Writer) (int64, error) {
		packed, err := read()
		if err != nil {
			return 0, err
		}
		plain, _, err := Decompress(packed)
		if err != nil {
			return 0, err
		}
		defer plain.Close()
		return io.Copy(w, plain)
	}
	if err := copyFrom(io.Discard, read); err != nil {
		return err
	}
	size, err := unpack(io.Discard)
	if err == nil {
		err = out.WriteHeader(fileHeader(blobName(blob.Digest), 0o644, size))
	}
	if err == nil {
		_, err = unpack(out)
	}
	return err
}

func (i *Image) writeManifests(out *tar.Writer, tag string, classic bool) error {
	saved := tarball.Descriptor{Config: blobName(i.manifest.Config.Digest), RepoTags: []string{tag}}
	for _, layer := range i.manifest.Layers {
		saved.Layers = append(saved.Layers, blobName(layer.Digest))
	}
	tagged := i.descriptor
	tagged.Annotations = map[string]string{"io.containerd.image.name": tag, nameAnnotation: tag}
	members := []struct {
		name  string
		value any
	}{
		{"oci-layout", json.RawMessage(layoutMarker)},
		{"index.json", v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{tagged}}},
		{"manifest.json", tarball.Manifest{saved}},
	}
	if classic {
		members = members[2:]
	}
	for _, member := range members {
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
	if s.carrier != nil {
		return nil, nil
	}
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
