package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
)

// loadedImage is an image that the engine is known to hold.
type loadedImage struct {
	id   string
	env  []string
	path []string
}

// Prepare implements Engine. It loads the image unless the engine holds the
// same content already, and containers then run by ID, never by a name.
func (d *Docker) Prepare(ctx context.Context, store images.Store, name string, opts images.Options) (*record.Image, error) {
	image, err := store.Obtain(ctx, name, opts)
	if err != nil {
		return nil, err
	}
	_, hex, _ := strings.Cut(image.Digest, ":")
	tag := "localhost/appliance/" + name + ":" + hex[:16]
	id, err := d.identify(ctx, tag, image)
	if err != nil {
		opts.Log(fmt.Sprintf("Loading image %s (%d MB) into %s", name, image.Bytes/1e6, d.about.Product))
		if err := d.load(ctx, tag, image); err != nil {
			return nil, fmt.Errorf("the engine did not load image %s: %w", name, err)
		}
		if id, err = d.identify(ctx, tag, image); err != nil {
			return nil, err
		}
	}
	entry, _ := images.Lookup(name)
	d.loaded[name] = loadedImage{id: id, env: image.Env, path: entry.Path}
	return &record.Image{Name: name, Digest: image.Digest, Config: image.Config, Layers: image.Layers, EngineID: id}, nil
}

// identify returns the engine's ID for a tag, if that is the image. The ID is
// the digest of the configuration on the classic store, and of the manifest on containerd's.
func (d *Docker) identify(ctx context.Context, tag string, image *images.Image) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	held, err := d.client.ImageInspect(ctx, tag)
	if err != nil {
		return "", fmt.Errorf("the engine does not hold image %s: %w", image.Name, err)
	}
	if held.ID != image.Config && held.ID != image.Digest || !slices.Equal(held.RootFS.Layers, image.Layers) {
		return "", fmt.Errorf("the engine's %s is %s, not image %s: remove it with `docker rmi %s`", tag, held.ID, image.Name, tag)
	}
	return held.ID, nil
}

func (d *Docker) load(ctx context.Context, tag string, image *images.Image) error {
	// Time enough for a slow disk, at 2 MB/s.
	ctx, cancel := context.WithTimeout(ctx, 2*answerLimit+time.Duration(image.Bytes/2e6)*time.Second)
	defer cancel()
	archive, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := image.Archive(writer, tag)
		writer.CloseWithError(err)
		written <- err
	}()
	err := d.send(ctx, archive)
	archive.Close()
	// A damaged blob is the cause, and the engine's complaint only its effect.
	if cause := <-written; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	return err
}

func (d *Docker) send(ctx context.Context, archive io.Reader) error {
	response, err := d.client.ImageLoad(ctx, archive)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// Errors can arrive inside an answer that began as a success.
	for messages := json.NewDecoder(response.Body); ; {
		var message struct{ Error string }
		if err := messages.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if message.Error != "" {
			return errors.New(message.Error)
		}
	}
}
