// Package kit writes and reads the one file that carries a run over the air
// gap: a signed tar that is an OCI layout too. docs/reference/kit.md describes it.
package kit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/images"
)

const (
	predicateFamily = "https://github.com/gpu-acceptance/appliance/kit/v"
	predicateType   = predicateFamily + "1"

	contentsMember = "kit.json"
	suiteMember    = "suite.yaml"
	lockMember     = "images.lock"
	binaryMember   = "appliance"
	layoutMember   = "oci-layout"
	indexMember    = "index.json"
	enginePrefix   = "engine/"
	blobPrefix     = "blobs/sha256/"

	// maxSmall bounds what is read into memory, and maxMember keeps sums of sizes from overflowing.
	maxSmall  = 4 << 20
	maxMember = 1 << 40
	endMarker = 1024
)

// memberName allows no name that could lead out of a folder.
var memberName = regexp.MustCompile(`^(kit\.json|suite\.yaml|images\.lock|appliance|oci-layout|index\.json|` +
	`blobs/sha256/[0-9a-f]{64}|engine/(bin|lib)/[A-Za-z0-9][A-Za-z0-9._+-]{0,79})$`)

// ErrDamaged marks files that are not the complete kit that was signed.
var ErrDamaged = errors.New("the kit is damaged")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// Contents is the kit.json member.
type Contents struct {
	Suite    string `json:"suite"`
	Platform string `json:"platform"`
	// Without names the images and kinds of hardware that were left out.
	Without []string `json:"without,omitempty"`
	// PartBytes is the size of every part but the last, if the kit is split.
	PartBytes int64   `json:"part_bytes,omitempty"`
	Images    []Image `json:"images"`
	Tools     *Tools  `json:"tools,omitempty"`
}

// leastDriver is the oldest NVIDIA driver that runs all the images, or "" if none is known to need one.
func (c Contents) leastDriver() (least string) {
	for _, image := range c.Images {
		if images.CompareDrivers(image.Driver, least) > 0 {
			least = image.Driver
		}
	}
	return least
}

// Image describes one of a kit's images.
type Image struct {
	Name string `json:"name"`
	images.Pin
	// Bytes is the size of the layers as they are stored.
	Bytes int64 `json:"bytes"`
	// Path lists the folders, beyond its own PATH, that hold its programs.
	Path []string `json:"path,omitempty"`
}

// Summary is what is known of a kit without reading its blobs.
type Summary struct {
	// ID is the SHA-256 of the statement, in hex.
	ID string `json:"id"`
	Contents
	// Driver is the least NVIDIA driver, if one is known.
	Driver string `json:"least_driver,omitempty"`
	Bytes  int64  `json:"bytes"`
	Engine bool   `json:"engine"`
	// Files are the kit's file, or its parts.
	Files []string `json:"files"`
}

// framedSize is the room that a member takes in the tar.
func framedSize(m bundles.Member) int64 { return 512 + (m.Size+511)&^511 }

// meter reports what is read, and stops when its context ends.
type meter struct {
	io.Reader
	ctx context.Context
	// progress may be nil.
	progress func(bytes int)
}

func (m meter) Read(p []byte) (int, error) {
	if m.ctx.Err() != nil {
		return 0, fmt.Errorf("stopped: %w", context.Cause(m.ctx))
	}
	n, err := m.Reader.Read(p)
	if m.progress != nil {
		m.progress(n)
	}
	return n, err
}
