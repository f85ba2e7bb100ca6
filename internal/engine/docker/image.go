package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/client"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/text"
)

var errSilent = errors.New("the container engine stopped answering")

// loadedImage is an image that the engine is known to hold.
type loadedImage struct {
	id   string
	env  []string
	path []string
}

// Prepare implements engine.Engine. It loads the image unless the engine holds the
// same content already, and containers then run by ID, never by a name.
func (d *Engine) Prepare(
	ctx context.Context, store images.Store, name string, opts images.Options,
) (*record.Image, error) {
	if d.silent.Load() {
		return nil, errSilent
	}
	image, err := store.Obtain(ctx, name, opts)
	if err != nil {
		return nil, err
	}
	opts.Announce(image)
	tag := tagOf(image)
	id, impostor := d.identify(ctx, image)
	if id == "" && d.silent.Load() {
		return nil, errSilent
	}
	if impostor != "" {
		opts.Log(fmt.Sprintf("The engine holds another image (%s) under the name %s. It will not be run",
			impostor, tag))
	}
	if id == "" || impostor != "" {
		if err := d.checkRoom(image); err != nil {
			return nil, err
		}
		opts.Log(fmt.Sprintf("Loading image %s (%s) into %s", name, text.MB(image.Bytes), d.about.Product))
		if err := d.load(ctx, tag, image); err != nil {
			return nil, fmt.Errorf("the engine did not load image %s: %w", name, err)
		}
		id, _ = d.identify(ctx, image)
		if id == "" {
			return nil, fmt.Errorf("the engine loaded image %s, but shows none with its content: "+
				"see `docker inspect %s`", name, tag)
		}
	}
	d.loaded[name] = loadedImage{
		id: id, env: slices.Concat([]string{"PATH=" + images.UsualPath}, image.Env), path: opts.Entry(name).Path,
	}
	return engine.Record(name, image, id), nil
}

func tagOf(image *images.Image) string {
	_, hex, _ := strings.Cut(image.Digest, ":")
	return "localhost/appliance/" + image.Name + ":" + hex[:16]
}

// Holds implements engine.Engine.
func (d *Engine) Holds(ctx context.Context, image *images.Image) (bool, error) {
	id, _ := d.identify(ctx, image)
	if id == "" && d.silent.Load() {
		return false, errSilent
	}
	return id != "", nil
}

// identify returns the engine's ID for the image's content, and that of any
// other image that has its tag. The ID is the digest of the configuration on the
// classic store, and of the manifest on containerd's. Either covers every layer.
func (d *Engine) identify(ctx context.Context, image *images.Image) (id, impostor string) {
	limited, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	// Several names can share one image, which is then loaded once.
	for i, key := range []string{tagOf(image), image.Config, image.Digest} {
		if d.silent.Load() {
			break
		}
		held, err := d.client.ImageInspect(limited, key)
		switch {
		case err != nil:
			if ctx.Err() == nil && (limited.Err() != nil || client.IsErrConnectionFailed(err)) {
				d.silent.Store(true)
			}
		case (held.ID == image.Config || held.ID == image.Digest) && slices.Equal(held.RootFS.Layers, image.Layers):
			return held.ID, impostor
		case i == 0:
			impostor = held.ID
		}
	}
	return "", impostor
}

func (d *Engine) usesContainerd() bool {
	return slices.Contains(d.info.DriverStatus, [2]string{"driver-type", "io.containerd.snapshotter.v1"})
}

func (d *Engine) load(ctx context.Context, tag string, image *images.Image) error {
	// Time enough for a slow disk, at 2 MB/s.
	ctx, cancel := context.WithTimeout(ctx, 2*answerLimit+time.Duration(image.Bytes/2e6)*time.Second)
	defer cancel()
	go d.watch(ctx, cancel)
	write := image.ArchiveClassic
	if d.usesContainerd() {
		write = image.Archive
	}
	archive, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(writer, tag)
		writer.CloseWithError(err)
		written <- err
	}()
	err := d.send(ctx, archive)
	archive.Close()
	// A damaged blob is the cause, and the engine's complaint only its effect.
	if cause := <-written; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	if err != nil && d.silent.Load() {
		return errSilent
	}
	return err
}

// watch ends a load whose engine hangs. The load's own limit is an hour for a large image.
func (d *Engine) watch(ctx context.Context, stop func()) {
	for misses := 0; misses < 3; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		misses++
		if d.Alive(ctx) {
			misses = 0
		}
	}
	if ctx.Err() == nil {
		d.silent.Store(true)
		stop()
	}
}

func (d *Engine) send(ctx context.Context, archive io.Reader) error {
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
