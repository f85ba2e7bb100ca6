package images

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// The index notes these of a cuda image that Obtain built, and of no other.
const (
	sourcesNote      = "appliance.sources"
	capabilitiesNote = "appliance.compute-capabilities"
)

// Options is what the appliance's own images are made from.
type Options struct {
	// Self is the path of the appliance's binary.
	Self string
	// ComputeCapabilities are those of this host's GPUs, such as "9.0".
	ComputeCapabilities []string
	// Log, if set, is told of work that takes a while.
	Log func(string)
}

func (o Options) log(format string, args ...any) {
	if o.Log != nil {
		o.Log(fmt.Sprintf(format, args...))
	}
}

// Obtain returns the image with the given name. It packs "host" from this
// binary, and builds "cuda" unless the store has the user's own, or one from
// the same sources for these GPUs. If the image cannot be had, the error wraps
// ErrMissing and gives the command that would make it.
func (s Store) Obtain(ctx context.Context, name string, opts Options) (image *Image, err error) {
	switch name {
	case Host:
		image, err = s.packHost(ctx, opts)
	case CUDA:
		if s.keepsCUDA(opts.ComputeCapabilities) {
			return s.Get(name)
		}
		image, err = s.packCUDA(ctx, opts)
	default:
		return s.Get(name)
	}
	if err != nil {
		return nil, missing(name, err)
	}
	return image, nil
}

// CanObtain returns the error that Obtain would, as far as that can be known
// without building anything. It writes nothing.
func (s Store) CanObtain(name string) error {
	var err error
	switch {
	case name == Host:
		err = canPack()
	case name == CUDA && !s.keepsCUDA(nil):
		_, err = findNVCC()
	default:
		_, err = s.Get(name)
		return err
	}
	if err != nil {
		return missing(name, err)
	}
	return nil
}

// Programs is Obtain for plain processes. It returns a folder to put first on
// PATH, with `appliance` for "host" and our compiled programs for "cuda". For any
// other name it returns "": those programs are the host's own.
func (s Store) Programs(ctx context.Context, name string, opts Options) (dir string, err error) {
	switch name {
	case Host:
		dir, err = s.linkSelf(opts.Self)
	case CUDA:
		dir, err = s.compiled(ctx, opts)
	}
	if err != nil {
		return "", fmt.Errorf("%w: %s: %w", ErrMissing, name, err)
	}
	return dir, nil
}

func (s Store) programsDir() string { return absolute(filepath.Join(s.Dir, "programs")) }

// linkSelf returns a folder in which the binary is called "appliance", whatever its own name.
func (s Store) linkSelf(self string) (string, error) {
	if self == "" {
		return "", errors.New("the path of the appliance's binary is unknown")
	}
	self, err := filepath.EvalSymlinks(absolute(self))
	if err != nil {
		return "", err
	}
	dir := filepath.Join(s.programsDir(), fmt.Sprintf("host-%.8x", sha256.Sum256([]byte(self))))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	link := filepath.Join(dir, "appliance")
	made := os.Symlink(self, link)
	if target, err := os.Readlink(link); err != nil || target != self {
		return "", fmt.Errorf("%s does not lead to %s: remove it (%w)", link, self, made)
	}
	return dir, nil
}

func (s Store) packHost(ctx context.Context, opts Options) (*Image, error) {
	if err := canPack(); err != nil {
		return nil, err
	}
	dir, err := s.linkSelf(opts.Self)
	if err != nil {
		return nil, err
	}
	files, err := gather(ctx, PackSpec{Programs: []string{filepath.Join(dir, "appliance")}})
	if err != nil {
		return nil, err
	}
	return s.change(ctx, func() (v1.Descriptor, error) { return files.store(ctx, s.putIfNew, Host, nil) })
}

// keepsCUDA reports whether the stored cuda image is the user's, whole or not,
// or else ours and still good for GPUs of these capabilities.
func (s Store) keepsCUDA(capabilities []string) bool {
	defer s.share()()
	descriptor, err := s.find(CUDA)
	if err != nil || descriptor == nil {
		return false
	}
	sources := descriptor.Annotations[sourcesNote]
	if sources == "" {
		return true
	}
	builtFor := strings.Fields(descriptor.Annotations[capabilitiesNote])
	_, err = s.read(*descriptor)
	return err == nil && sources == sourcesDigest() &&
		!slices.ContainsFunc(capabilities, func(c string) bool { return !slices.Contains(builtFor, c) })
}

func (s Store) packCUDA(ctx context.Context, opts Options) (*Image, error) {
	dir, err := s.compiled(ctx, opts)
	if err != nil {
		return nil, err
	}
	opts.log("Packing the cuda image")
	files, err := gather(ctx, PackSpec{Programs: cudaPrograms(dir)})
	if err != nil {
		return nil, err
	}
	return s.change(ctx, func() (v1.Descriptor, error) {
		// The user may have packed theirs while nvcc ran.
		if theirs, err := s.find(CUDA); err == nil && theirs != nil && theirs.Annotations[sourcesNote] == "" {
			return *theirs, nil
		}
		return files.store(ctx, s.put, CUDA, map[string]string{
			sourcesNote: sourcesDigest(), capabilitiesNote: distinct(opts.ComputeCapabilities),
		})
	})
}

func distinct(words []string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(words))), " ")
}
