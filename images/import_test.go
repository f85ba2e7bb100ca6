//go:build linux

package images

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func savedBy(t testing.TB, images ...v1.Image) []byte {
	tagged := map[name.Tag]v1.Image{}
	for _, image := range images {
		tagged[must(name.NewTag("localhost/saved:"+must(image.Digest())(t).Hex))(t)] = image
	}
	var saved bytes.Buffer
	must(0, tarball.MultiWrite(tagged, &saved))(t)
	return saved.Bytes()
}

func TestImportArchive(t *testing.T) {
	s := newStore(t)
	original := randomImage(t, s.Platform())
	saved := savedBy(t, original)
	image := must(s.ImportArchive(t.Context(), "tool", bytes.NewReader(saved), Origin{How: Imported}))(t)
	if must(0, validate.Image(must(image.V1())(t)))(t); image.Config != must(original.ConfigName())(t).String() {
		t.Errorf("%+v", image)
	}
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	must(zipper.Write(saved))(t)
	must(0, zipper.Close())(t)
	must(s.ImportPinned(t.Context(), "tool", &zipped, image.Digest))(t)

	before, flipped := storeFiles(t, s), bytes.Clone(saved)
	flipped[len(flipped)/2] ^= 1
	for want, bad := range map[string][]byte{
		"is damaged, and no longer":    flipped,
		"is damaged: save":             bytes.Replace(saved, []byte(`"linux"`), []byte(`"Linux"`), 1),
		"read to its end":              saved[:len(saved)/2],
		"lacks manifest.json":          nil,
		"holds 2 images":               savedBy(t, original, randomImage(t, s.Platform())),
		"image for " + otherPlatform(): savedBy(t, randomImage(t, otherPlatform())),
		"is not the pinned image":      savedBy(t, randomImage(t, s.Platform())),
	} {
		_, err := s.ImportPinned(t.Context(), "tool", bytes.NewReader(bad), image.Digest)
		if wantError(t, err, want); !slices.Equal(before, storeFiles(t, s)) {
			t.Errorf("%s: the store has changed", want)
		}
	}
}

func FuzzImportArchive(f *testing.F) {
	f.Add(savedBy(f, randomImage(f, Store{}.Platform())))
	f.Fuzz(func(t *testing.T, data []byte) {
		s := newStore(t)
		image, err := s.ImportArchive(t.Context(), "tool", bytes.NewReader(data), Origin{How: Imported})
		if err == nil {
			must(0, image.ArchiveClassic(io.Discard, "a:b"))(t)
		} else if _, err := s.Get("tool"); !errors.Is(err, ErrMissing) {
			t.Error("an image that was refused has a name")
		}
	})
}
