package images

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/internal/text"
)

//go:embed python.py
var pythonProbe string

// python is what a Python says that it needs to run PyTorch.
type python struct {
	// Program is the interpreter itself.
	Program string
	// Home is the prefix of its standard library, and Path has the folders of its packages.
	Home string
	Path []string
	// Libraries are the folders of PyTorch's own CUDA libraries, which must win over the host's.
	Files, Libraries []string
}

// askPython runs a Python, which may be a virtual environment's or a version manager's script.
func askPython(ctx context.Context, program string) (*python, error) {
	if strings.Contains(program, "/") {
		program = absolute(program)
	}
	// It must write no cache on this host, and import nothing from the user's folder.
	probe := exec.CommandContext(ctx, program, "-B", "-c", pythonProbe)
	var stderr bytes.Buffer
	probe.Dir, probe.Stderr = "/", &stderr
	said, err := probe.Output()
	var py python
	if err == nil {
		err = json.Unmarshal(said, &py)
	}
	if err != nil {
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		return nil, fmt.Errorf("%s cannot import torch (%w: %s): name first a Python that has PyTorch",
			program, err, text.Clip(lines[len(lines)-1], 300))
	}
	return &py, nil
}

// environment leads it to its files, since the program itself moves.
func (py *python) environment() []string {
	return []string{"PYTHONHOME=" + py.Home, "PYTHONPATH=" + strings.Join(py.Path, ":")}
}

// addPyTorch adds a Python's standard library and its PyTorch.
func (g *gatherer) addPyTorch(py *python) error {
	// NCCL opens libibverbs as it runs, and without it sends over TCP.
	verbs := bench.VerbsFiles()
	verbs = slices.DeleteFunc(append(verbs, path.Dir(verbs[1])+"/libmlx5.so.1"), func(name string) bool {
		_, err := os.Stat(name)
		return err != nil
	})
	g.plugInsMayFail = true
	defer func() { g.plugInsMayFail = false }()
	loaded := slices.Concat(py.Libraries, g.libraryDirs)
	for _, name := range slices.Concat(py.Files, verbs) {
		if err := g.member(name, loaded); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	for i, dir := range py.Libraries {
		py.Libraries[i] = g.base.resolve(dir)
	}
	others := slices.DeleteFunc(g.libraryDirs, func(dir string) bool { return slices.Contains(py.Libraries, dir) })
	g.libraryDirs = slices.Concat(py.Libraries, others)
	g.keepBytecode()
	return g.keepAliases()
}

// keepAliases adds the other names of the libraries. The loader lists a file once, and conda's BLAS has several.
func (g *gatherer) keepAliases() error {
	for _, dir := range g.libraryDirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			if file, err := filepath.EvalSymlinks(name); err != nil || g.base[file].source == "" {
				continue
			}
			if _, err := g.keep(name); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepBytecode gives each compiled module the time that its source has in the image, which is 0.
// Otherwise every container would take them for stale, and compile PyTorch again (PEP 552 has the header).
func (g *gatherer) keepBytecode() {
	for name, n := range g.base {
		if !strings.HasSuffix(name, ".pyc") || n.source == "" {
			continue
		}
		module, _, _ := strings.Cut(path.Base(name), ".")
		source, err := os.Stat(path.Join(path.Dir(path.Dir(name)), module+".py"))
		data, _ := os.ReadFile(n.source)
		if err != nil || len(data) < 16 {
			continue
		}
		flags, stamp := binary.LittleEndian.Uint32(data[4:]), binary.LittleEndian.Uint32(data[8:])
		if flags == 0 && int64(stamp) == source.ModTime().Unix() {
			clear(data[8:12])
			g.base[name] = node{data: string(data)}
		}
	}
}
