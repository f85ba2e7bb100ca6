// Package engine says what an engine does: it runs one process of a step, in a container or as a plain process.
// Each engine is a package below this one, and package engines lists them.
package engine

import (
	"context"
	"io"
	"io/fs"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
)

// Engine runs processes. Run may be called from several goroutines at once.
type Engine interface {
	// Describe gives the engine's record. Its Kind is the Name in the list.
	Describe() record.Engine
	// Prepare makes an image ready for Run. Plain processes have no image to return.
	Prepare(ctx context.Context, store images.Store, name string, opts images.Options) (*record.Image, error)
	// Holds reports whether the engine has the image's content already, under whatever name.
	Holds(ctx context.Context, image *images.Image) (bool, error)
	// OffersCDI reports whether the engine may know CDI devices. Only a container can prove it.
	OffersCDI() bool
	// Run returns when the process has ended and all of it is gone. Cancelling
	// ctx stops it, and the cause becomes the reason in the Exit. The two writers may be called at once.
	Run(ctx context.Context, job Job, stdout, stderr io.Writer) record.Exit
	// Alive reports whether the engine still answers.
	Alive(ctx context.Context) bool
	// Sweep removes the containers that dead runs left, and returns how many.
	// One that still runs for another run than this is an error, since it holds devices.
	Sweep(ctx context.Context, run string) (int, error)
	// Warnings lists what the engine could not give to the processes so far.
	Warnings() []string
	Close()
}

// Record is what Prepare returns for an image that the engine runs by this ID.
func Record(name string, image *images.Image, id string) *record.Image {
	return &record.Image{
		Name: name, Digest: image.Digest, Config: image.Config, Layers: image.Layers, EngineID: id,
		Origin: image.Origin.How, Reference: image.Origin.Reference, Index: image.Origin.Index, Pinned: image.Pinned,
	}
}

// Options say how to open an engine. The zero value is enough to ask about images.
type Options struct {
	// Name chooses an engine of the list. Empty means the first that works.
	Name string
	// Self is the appliance's binary, which guards each process.
	Self string
	// Private is the kit's own engine, if it has one.
	Private *Private
	// Skipped says why the engines before this one in the list could not be used. The list sets it.
	Skipped error
}

// Private is an engine that a kit carries as files. It is started for one run, if the host's own does not answer.
type Private struct {
	// Files maps bin/dockerd, bin/containerd, the rest of bin/ and any lib/ to functions that write them.
	Files map[string]func(path string, mode fs.FileMode) error
	// Least is the disk space that the engine and its images are sure to take, and Likely what they may take.
	Least, Likely int64
	Log           func(string)
}

// Builder builds images.
type Builder interface {
	// Build builds an image for b.Platform, which must be set, and hands it to keep as `docker save` would write it.
	// log gets each line that the build prints, and whether that is the heading of a step.
	Build(ctx context.Context, b *images.Build, log func(line string, heading bool), keep func(io.Reader) error) error
	Close()
}

// BuildError is a build that the engine began and did not finish.
type BuildError struct {
	Cause error
	// Tail is the end of the build's log.
	Tail []string
}

func (e *BuildError) Error() string { return e.Cause.Error() }

func (e *BuildError) Unwrap() error { return e.Cause }
