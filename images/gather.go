package images

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench/torch"
)

const binDir = "/usr/local/bin"

// gatherer works out the files of an image.
type gatherer struct {
	ctx context.Context
	// base holds the files that have the same path in the image as on the host.
	base tree
	seen map[string]bool
	// loader is the first program's. It also serves for plug-ins, which name no loader.
	loader string
	// sonames gives the file of each library. libraryDirs are the folders that they were
	// found in, except for the C library's folder, libcDir, which is searched last.
	sonames     map[string]string
	libraryDirs []string
	libcDir     string
	// pathDirs hold the interpreters that scripts start through env.
	pathDirs []string
	// plugInsMayFail takes scripts as data, and libraries too if they cannot load on this host. A Python has both.
	plugInsMayFail bool
}

// contents is all that an image is made of.
type contents struct {
	layers   []tree
	env      []string
	programs []string
	cuda     int
	revision string
}

func gather(ctx context.Context, spec PackSpec) (*contents, error) {
	programs, err := locateAll(spec.Programs)
	if err != nil {
		return nil, err
	}
	g := &gatherer{ctx: ctx, base: tree{}, seen: map[string]bool{}, sonames: map[string]string{}}
	if _, named := programs[torch.Program]; spec.python != nil && !named {
		programs[torch.Program] = spec.python.Program
	}
	names := slices.Sorted(maps.Keys(programs))
	for _, name := range names {
		obj, err := inspectProgram(programs[name])
		if err == nil {
			err = g.needs(programs[name], obj, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	var pythonEnv []string
	if spec.python != nil {
		pythonEnv = spec.python.environment()
		if err := g.addPyTorch(spec.python); err != nil {
			return nil, err
		}
	}
	// A plug-in is loaded into a program, and uses that program's libraries.
	loaded := slices.Clone(g.libraryDirs)
	for _, extra := range slices.Sorted(slices.Values(spec.With)) {
		if extra == "" {
			return nil, errors.New("--with needs a path")
		}
		if isDriver(extra) {
			return nil, fmt.Errorf("--with %s: the driver's libraries come from the host that runs the image; "+
				"leave it out", extra)
		}
		file, err := g.keep(absolute(extra))
		if err == nil {
			err = g.extra(file, loaded)
		}
		if err != nil {
			return nil, fmt.Errorf("--with %s: %w", extra, err)
		}
	}
	if err := g.companions(); err != nil {
		return nil, err
	}
	env, err := g.environment()
	if err != nil {
		return nil, err
	}
	g.skeleton()
	bin := tree{}
	for name, file := range programs {
		bin.add(path.Join(g.base.resolve(binDir), name), node{mode: 0o755, source: file})
	}
	revision, err := revisionOfPrograms(programs)
	if err != nil {
		return nil, err
	}
	return &contents{
		layers: []tree{g.base, bin}, env: append(env, pythonEnv...), programs: names,
		cuda: cudaMajor(g.base, programs), revision: revision,
	}, nil
}

// locateAll maps each program's name in the image to its file on this host.
func locateAll(programs []string) (map[string]string, error) {
	if len(programs) == 0 {
		return nil, errors.New("name at least one program")
	}
	files := map[string]string{}
	for _, program := range programs {
		file, err := locate(program)
		if err != nil {
			return nil, err
		}
		name := filepath.Base(program)
		if other, taken := files[name]; taken && other != file {
			return nil, fmt.Errorf("%s and %s would both be %s/%s: give one of them through a link with another name",
				other, file, binDir, name)
		}
		files[name] = file
	}
	return files, nil
}

// keep adds one file or empty folder at its host path, with every link on the
// way to it, and returns the path without links.
func (g *gatherer) keep(name string) (string, error) {
	way := tree{}
	file, err := follow(name, func(step string) (string, error) {
		info, err := os.Lstat(step)
		switch {
		case err != nil:
			return "", err
		case info.Mode()&fs.ModeSymlink != 0:
			link, err := os.Readlink(step)
			way[step] = node{link: link}
			return link, err
		case !info.IsDir() && !info.Mode().IsRegular():
			return "", fmt.Errorf("%s is a device, socket or pipe, which an image cannot hold", step)
		case info.IsDir():
			way[step] = node{mode: 0o755}
		case info.Mode()&0o111 != 0:
			way[step] = node{mode: 0o755, source: step}
		default:
			way[step] = node{mode: 0o644, source: step}
		}
		return "", nil
	})
	if err == nil {
		maps.Copy(g.base, way)
	}
	return file, err
}

// extra adds the files under a path that keep has added, and the libraries that they need.
func (g *gatherer) extra(file string, loaded []string) error {
	if file == "/" || isKernels(file) {
		return fmt.Errorf("%s cannot be packed: name the files and folders that the programs need", file)
	}
	if g.seen[file] {
		return nil
	}
	g.seen[file] = true
	if kept := g.base[file]; kept.source != "" {
		obj, err := inspect(file)
		// A script that is not executable, and code for a GPU, are only data.
		if err != nil || obj.foreign != "" || obj.script != nil && kept.mode&0o111 == 0 {
			return err
		}
		return g.needs(file, obj, loaded)
	}
	entries, err := os.ReadDir(file)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := g.member(path.Join(file, entry.Name()), loaded); err != nil {
			return err
		}
	}
	return g.ctx.Err()
}

// member adds one entry of an extra folder.
func (g *gatherer) member(name string, loaded []string) error {
	target, err := filepath.EvalSymlinks(name)
	if isDriver(name) || isStubs(name) || isDriver(target) {
		return nil
	}
	// If a link is dangling or leads into /proc, /sys or /dev, only the link itself is packed.
	if errors.Is(err, fs.ErrNotExist) || isKernels(target) {
		link, err := os.Readlink(name)
		g.base.add(name, node{link: link})
		return err
	}
	file, err := g.keep(name)
	if err != nil {
		return err
	}
	return g.extra(file, loaded)
}

func isKernels(file string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(file, "/"), "/")
	return top == "proc" || top == "sys" || top == "dev"
}

// skeleton adds what the C library and MPI expect of any system, unless the user gave their own.
func (g *gatherer) skeleton() {
	g.base.add(g.base.resolve("/tmp"), node{mode: 0o1777})
	g.base.add(g.base.resolve("/root"), node{mode: 0o755})
	for name, data := range map[string]string{
		"/etc/passwd":        "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/tmp:/bin/false\n",
		"/etc/group":         "root:x:0:\nnogroup:x:65534:\n",
		"/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
	} {
		if _, given := g.base[name]; !given {
			g.base.add(g.base.resolve(name), node{data: data})
		}
	}
}

// interpreter adds what a "#!" line starts.
func (g *gatherer) interpreter(line []string) error {
	if strings.HasSuffix(line[len(line)-1], "\r") {
		return errors.New("its #! line ends in a carriage return, so Linux cannot start it: convert it with dos2unix")
	}
	if !path.IsAbs(line[0]) {
		return fmt.Errorf("its interpreter %s is no absolute path", line[0])
	}
	programs := []string{line[0]}
	if name := envProgram(line); name != "" {
		found, err := exec.LookPath(name)
		if err != nil {
			return err
		}
		programs = append(programs, found)
		g.pathDirs = append(g.pathDirs, path.Dir(found))
	}
	for _, program := range programs {
		file, err := g.keep(program)
		if err == nil {
			err = g.extra(file, nil)
		}
		if err != nil {
			return fmt.Errorf("its interpreter %s: %w", program, err)
		}
	}
	return nil
}

// envProgram returns the program that a line such as "/usr/bin/env -S A=1 bash -e" starts.
func envProgram(line []string) string {
	for i := 1; i < len(line) && path.Base(line[0]) == "env"; i++ {
		switch word := strings.TrimPrefix(line[i], "-S"); {
		case word == "-u" || word == "-C":
			i++
		case word != "" && word[0] != '-' && !strings.Contains(word, "="):
			return word
		}
	}
	return ""
}
