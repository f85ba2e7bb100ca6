package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// sender gets each image once, for all nodes, and gives out the blobs of those and no others.
type sender struct {
	*run.Config
	opts images.Options
	// offered holds an *images.Image by its digest.
	offered sync.Map

	mu       sync.Mutex
	obtained map[string]*images.Image
	// engineDir holds the files of a kit's engine that nodes have asked for.
	engineDir    string
	removeEngine func()
}

// sendable leaves out what a node makes itself, and what a replay may not use.
func sendable(n *node, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return name == images.Host || !n.Engine.InContainers() || n.unpinned(name)
	})
}

func (s *sender) describe(image *images.Image) offeredImage {
	s.offered.Store(image.Digest, image)
	return offeredImage{image.Name, image.Manifest(), image.Origin, image.Pinned}
}

// offer lists the images that are here, and promises those that can be had. It pulls and builds nothing.
func (s *sender) offer(names []string) offer {
	offered := offer{Promised: map[string]string{}}
	for _, name := range names {
		if image := s.Images.Ready(name, s.opts); image != nil {
			offered.Images = append(offered.Images, s.describe(image))
		} else if s.Images.CanObtain(name, s.opts) == nil {
			offered.Promised[name] = s.Images.Fetches(name, s.opts)
		}
	}
	return offered
}

// obtain returns nil for an image that cannot be had here. A node may then have its own, under the same pins.
func (s *sender) obtain(ctx context.Context, name string) *images.Image {
	s.mu.Lock()
	defer s.mu.Unlock()
	image, tried := s.obtained[name]
	if !tried {
		var err error
		if image, err = s.Images.Obtain(ctx, name, s.opts); err != nil {
			image = nil
			s.Progress.Note(fmt.Sprintf("Image %s cannot be sent to the nodes, so each needs its own: %v", name, err))
		}
		s.obtained[name] = image
	}
	return image
}

// supply gets images into a node's engine, which fetches only those that it lacks.
// It returns all the images that the node has loaded so far.
func (c *coordinator) supply(ctx context.Context, n *node, names []string) (all []record.Image, err error) {
	var given offer
	var size int64
	for _, name := range sendable(n, names) {
		if image := c.sender.obtain(ctx, name); image != nil && !n.loaded[name] {
			given.Images = append(given.Images, c.sender.describe(image))
			size += image.Bytes
		}
		n.loaded[name] = true
	}
	if len(given.Images) > 0 {
		defer c.slot()()
	}
	if err := c.call(ctx, n, 0, opOffer, given, nil); err != nil {
		return nil, err
	}
	// As much time as the engine gives a slow disk.
	err = c.call(ctx, n, run.Seconds(float64(size)/2e6), opLoad, names, &all)
	return all, err
}

// open answers a node's opRead.
func (s *sender) open(_ context.Context, file fileName) (io.ReadCloser, error) {
	folder, name := file.Folder, file.Name
	if folder == fromEngine && s.OwnEngine != nil && s.OwnEngine.Files[name] != nil {
		return s.openEngine(name)
	}
	if folder == fromTools {
		return io.NopCloser(bytes.NewReader(s.KitTools)), nil
	}
	if digest, err := v1.NewHash(name); folder == fromImages && err == nil {
		for _, image := range s.offered.Range {
			if blob, err := image.(*images.Image).OpenBlob(digest); !errors.Is(err, os.ErrNotExist) {
				return blob, err
			}
		}
	}
	return nil, fmt.Errorf("the coordinator has no %q on offer", text.Clip(name, 80))
}

func (s *sender) openEngine(name string) (_ io.ReadCloser, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.engineDir == "" {
		if s.engineDir, s.removeEngine, err = atomicfile.TempDir(); err != nil {
			return nil, err
		}
	}
	path := filepath.Join(s.engineDir, fmt.Sprintf("%x", name))
	if _, err := os.Stat(path); err != nil {
		if err := s.OwnEngine.Files[name](path, 0o600); err != nil {
			_ = os.Remove(path)
			return nil, err
		}
	}
	return os.Open(path)
}

func (s *sender) close() {
	if s.engineDir != "" {
		s.removeEngine()
	}
}
