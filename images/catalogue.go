package images

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bench/all"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/native"
)

// The images that the appliance makes by itself.
const (
	Host = "host"
	CUDA = "cuda"
)

// ErrMissing is wrapped by every error that says that an image cannot be had.
var ErrMissing = errors.New("image missing")

// Entry describes one of the image names that benchmarks use.
type Entry struct {
	Name    string `json:"name"`
	Purpose string `json:"purpose" yaml:"purpose"`
	// References say where it is published, the one to prefer first. Our own images have none.
	References []Reference `json:"references,omitempty" yaml:"references"`
	// Architectures are those that it exists for. Empty means that only the registry knows.
	Architectures []string `json:"architectures,omitempty" yaml:"architectures"`
	// Driver is the least NVIDIA driver, where a reference gives none. Empty means that none is known.
	Driver string `json:"driver,omitempty" yaml:"driver"`
	// Programs and With are what `images pack` needs to make it, With as Debian lays it out.
	Programs []string `json:"programs" yaml:"programs"`
	With     []string `json:"with,omitempty" yaml:"with"`
	// Path lists the folders, beyond an image's own PATH, where publishers keep the programs.
	Path []string `json:"path,omitempty" yaml:"path"`
}

// Catalogue lists the image names that the built-in benchmarks use.
func Catalogue() []Entry {
	both := bench.BothArchitectures()
	catalogue := []Entry{
		{
			Name: CUDA, Purpose: "the appliance's own CUDA programs",
			Architectures: both, Programs: programNames(native.Programs()),
		},
		{
			Name: Host, Purpose: "the host benchmarks in the appliance's binary",
			Architectures: both, Programs: []string{"appliance"},
		},
	}
	for _, definition := range all.List() {
		if definition.Image == nil {
			continue
		}
		if _, listed := lookup(catalogue, definition.Image.Name); !listed {
			catalogue = append(catalogue, entryOf(definition.Image))
		}
	}
	return catalogue
}

func entryOf(image *bench.Image) Entry {
	entry := Entry{
		Name: image.Name, Purpose: image.Purpose, Architectures: image.Architectures,
		Programs: image.Programs, With: image.With, Path: image.Path,
	}
	for _, p := range image.Published {
		reference := Reference{Image: p.Image, Digest: p.Digest, Driver: p.Driver, Source: p.Source}
		entry.References = append(entry.References, reference)
	}
	return entry
}

// Lookup returns the built-in catalogue's entry for a name. For a custom name, ok is false.
func Lookup(name string) (entry Entry, ok bool) { return lookup(Catalogue(), name) }

func lookup(catalogue []Entry, name string) (entry Entry, ok bool) {
	for _, entry := range catalogue {
		if entry.Name == name {
			return entry, true
		}
	}
	return Entry{Name: name, Programs: []string{"PROGRAM..."}}, false
}

// PackCommand is the shell command that makes the image from this host's programs.
func (e Entry) PackCommand() string {
	words := append([]string{"appliance", "images", "pack", e.Name}, e.Programs...)
	for _, path := range e.With {
		words = append(words, "--with", path)
	}
	return text.ShellLine(words)
}

// CheckName refuses a name that could not be part of an image reference.
func CheckName(name string) error {
	if len(name) > 63 || !regexp.MustCompile(`^[a-z0-9]+([._-][a-z0-9]+)*$`).MatchString(name) {
		return fmt.Errorf("%q is no image name: use at most 63 lower-case letters and digits, "+
			"with single '-', '.' or '_' between them", text.Clip(name, 80))
	}
	return nil
}

// missingError says why an image cannot be had, and how to get it.
type missingError struct {
	entry Entry
	// pin is what the lock asks for, if anything.
	pin   *Pin
	cause error
	// lockFlag and platform, if not the usual, belong in the fix.
	lockFlag, platform string
}

func missing(name string, cause error) error {
	entry, _ := Lookup(name)
	return &missingError{entry: entry, cause: cause}
}

func (e *missingError) Unwrap() []error { return []error{ErrMissing, e.cause} }

func (e *missingError) Error() string {
	name := e.entry.Name
	pull := "to fetch it, run: appliance images pull " + name + e.lockFlag
	pack := "to make it from this host's programs, run: " + e.entry.PackCommand()
	if e.platform != "" {
		pull += " --platform " + e.platform
	}
	_, supplied := siteSourceOf(name)
	fix := pack
	switch {
	case e.pin != nil && e.pin.How == Pulled:
		fix = pull + "; or, " + pack + " --pin" + e.lockFlag
	case e.pin != nil:
		fix = fmt.Sprintf("the lock pins one that was %s, as %s: bring that one in the same way, or in a kit",
			e.pin.How, e.pin.Digest)
	case len(e.entry.References) > 0:
		fix = pull + "; or, " + pack
	case name == CUDA:
		fix = "a run builds it by itself with a working CUDA toolkit (nvcc) on PATH, or with a network; " +
			"or run: appliance images build cuda"
	case supplied:
		fix = "to build it, run: appliance images build " + name + " --base CANN_IMAGE --source FOLDER; or, " + pack
	case slices.Contains(Buildable(), name):
		fix = "to build it, run: appliance images build " + name + "; or, " + pack
	}
	return fmt.Sprintf("%v: %s: %v; %s", ErrMissing, name, e.cause, fix)
}
