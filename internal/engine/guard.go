package engine

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
)

// Where the guard lives in a container.
const (
	GuardDir   = "/.appliance/guard"
	ScratchDir = "/.appliance/scratch"
)

// Guard is the appliance's binary with the host's own loader and C library, so that it starts in any image.
type Guard struct {
	// Files all belong in GuardDir.
	Files  []record.Mount
	loader string
}

// FindGuard lists the files that the binary at self needs.
func FindGuard(self string) (*Guard, error) {
	loader, libraries, err := images.Runtime(self)
	if err != nil {
		return nil, err
	}
	g := &Guard{Files: []record.Mount{{Source: self, Target: path.Join(GuardDir, "appliance")}}}
	if loader != "" {
		g.loader = path.Join(GuardDir, filepath.Base(loader))
		g.Files = append(g.Files, record.Mount{Source: loader, Target: g.loader})
	}
	for _, library := range withNVMLNeeds(libraries) {
		g.Files = append(g.Files, record.Mount{Source: library, Target: path.Join(GuardDir, filepath.Base(library))})
	}
	return g, nil
}

// withNVMLNeeds adds the parts of glibc that NVML loads, which must match our libc, not the image's.
func withNVMLNeeds(libraries []string) []string {
	have := map[string]bool{}
	libcDir := ""
	for _, library := range libraries {
		have[filepath.Base(library)] = true
		if filepath.Base(library) == "libc.so.6" {
			libcDir = filepath.Dir(library)
		}
	}
	for _, name := range []string{"libpthread.so.0", "libdl.so.2", "libm.so.6", "librt.so.1"} {
		library := filepath.Join(libcDir, name)
		if _, err := os.Stat(library); err == nil && libcDir != "" && !have[name] {
			libraries = append(libraries, library)
		}
	}
	return libraries
}

// Entrypoint starts the guard. The loader's option stands in for
// LD_LIBRARY_PATH in the guard alone: the program still gets the image's.
func (g *Guard) Entrypoint(env []string) []string {
	program := path.Join(GuardDir, "appliance")
	if g.loader == "" {
		return []string{program}
	}
	dirs := GuardDir
	for _, pair := range env {
		if more, ok := strings.CutPrefix(pair, "LD_LIBRARY_PATH="); ok {
			dirs += ":" + more
		}
	}
	return []string{g.loader, "--library-path", dirs, program}
}
