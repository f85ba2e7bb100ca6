package images

import (
	"archive/tar"
	"cmp"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/native"
)

//go:embed */Dockerfile gather.sh perftest-ascend/compile.sh
var dockerfiles embed.FS

const (
	// baseArg is the argument that names a Dockerfile's one base image.
	baseArg = "BASE"
	// These are built from a folder that the operator supplies.
	forkImage = "perftest-ascend"
	dmiImage  = "ascend-dmi"
)

// siteSource describes the folder that the operator supplies for an image, and a file that it holds.
type siteSource struct{ what, holds string }

// siteSourceOf reports whether an image is built from such a folder, on a CANN base.
func siteSourceOf(name string) (siteSource, bool) {
	source, needed := map[string]siteSource{
		forkImage: {"the top folder of rdma-perftest", "autogen.sh"},
		dmiImage:  {"the folder of MindCluster ToolBox, such as /usr/local/Ascend/toolbox", "set_env.sh"},
	}[name]
	return source, needed
}

// Buildable lists the images that have a Dockerfile.
func Buildable() []string {
	names, _ := fs.Glob(dockerfiles, "*/Dockerfile")
	for i, name := range names {
		names[i] = path.Dir(name)
	}
	return names
}

// BuildSpec asks for one of our Dockerfiles to be built. Only Name is needed, except for the Ascend images.
type BuildSpec struct {
	Name string
	// Platform is such as "linux/arm64". Empty means this host's.
	Platform string
	// Base replaces the Dockerfile's base image, and Args its other arguments.
	Base string
	Args map[string]string
	// Source and Vendor are the folders that an Ascend image is built from.
	Source, Vendor string
	// Offline forbids pulling the base, and gives the build's commands no network.
	Offline bool
}

// Build is a BuildSpec that has been checked, and whose Base and Args are complete.
type Build struct {
	BuildSpec
	// Dockerfile is its path in the context.
	Dockerfile string
}

// Check finds what is wrong with a request before an engine is used.
func (spec BuildSpec) Check() (*Build, error) {
	if !slices.Contains(Buildable(), spec.Name) {
		return nil, fmt.Errorf("there is no Dockerfile for %q, only for %s: pull, import or pack other images",
			text.Clip(spec.Name, 80), strings.Join(Buildable(), ", "))
	}
	b := &Build{BuildSpec: spec, Dockerfile: spec.Name + "/Dockerfile"}
	defaults := dockerfileArgs(b.Dockerfile)
	b.Args = map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(spec.Args)) {
		// An engine only warns of an argument that it does not know, and then builds the wrong image.
		if _, known := defaults[strings.ToUpper(key)]; !known {
			return nil, fmt.Errorf("%s has no build argument %q, only %s",
				spec.Name, text.Clip(key, 80), strings.Join(slices.Sorted(maps.Keys(defaults)), ", "))
		}
		b.Args[strings.ToUpper(key)] = spec.Args[key]
	}
	if other := b.Args[baseArg]; other != "" && spec.Base != "" && other != spec.Base {
		return nil, fmt.Errorf("the base is given as both %s and %s: leave one out", spec.Base, other)
	}
	b.Base = cmp.Or(spec.Base, b.Args[baseArg], defaults[baseArg])
	b.Args[baseArg] = b.Base
	source, needed := siteSourceOf(spec.Name)
	switch {
	case spec.Vendor != "" && spec.Name != forkImage, spec.Source != "" && !needed:
		return nil, fmt.Errorf("only %s takes --source and --vendor, and %s takes --source", forkImage, dmiImage)
	case needed:
		return b, b.checkFolders(source)
	}
	return b, nil
}

// dockerfileArgs gives the arguments of one of our Dockerfiles, with their defaults.
func dockerfileArgs(name string) map[string]string {
	data, _ := dockerfiles.ReadFile(name)
	args := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^ARG (\w+)=?"?([^"\n]*)`).FindAllStringSubmatch(string(data), -1) {
		args[match[1]] = cmp.Or(args[match[1]], match[2])
	}
	return args
}

func (b *Build) checkFolders(source siteSource) error {
	if b.Base == "" || b.Source == "" {
		return fmt.Errorf("%[1]s needs the CANN image for the host's chip, and %[2]s: "+
			"run `appliance images build %[1]s --base IMAGE --source FOLDER`", b.Name, source.what)
	}
	if _, err := os.Stat(filepath.Join(b.Source, source.holds)); err != nil {
		return fmt.Errorf("--source must be %s: %w", source.what, err)
	}
	if b.Vendor == "" {
		return nil
	}
	entries, err := os.ReadDir(b.Vendor)
	if err != nil {
		return fmt.Errorf("--vendor: %w", err)
	}
	// In most bases the other top folders are links, and Docker and Podman copy onto a link in different ways.
	tops := []string{"etc", "home", "opt", "usr"}
	for _, entry := range entries {
		if !entry.IsDir() || !slices.Contains(tops, entry.Name()) {
			return fmt.Errorf("--vendor is copied over the image's root, so it may hold only the folders %s: "+
				"move %s to its place, such as usr/lib64 or usr/include",
				strings.Join(tops, ", "), filepath.Join(b.Vendor, entry.Name()))
		}
	}
	return nil
}

// WriteContext writes the tar that the engine builds from.
func (b *Build) WriteContext(w io.Writer) error {
	archive := tar.NewWriter(w)
	trees := map[string]fs.FS{".": dockerfiles}
	if b.Source != "" {
		trees["source"] = os.DirFS(b.Source)
	}
	switch b.Name {
	case CUDA:
		trees["native"] = native.Sources
		if err := writeMember(archive, "native/programs", programList()); err != nil {
			return err
		}
	case forkImage:
		// The Dockerfile copies the folder vendor, so it must exist even if it is empty.
		trees["vendor"] = embed.FS{}
		if b.Vendor != "" {
			trees["vendor"] = os.DirFS(b.Vendor)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(trees)) {
		if err := addTree(archive, dir, trees[dir]); err != nil {
			return fmt.Errorf("%s: %w", dir, err)
		}
	}
	return archive.Close()
}

// programList has a line for each CUDA program: its name, then its arguments for nvcc.
func programList() (list []byte) {
	for _, program := range native.Programs() {
		list = fmt.Appendln(list, program.Name, strings.Join(compileArgs(program), " "))
	}
	return list
}

// addTree adds files under the folder dir. Unlike tar.Writer.AddFS it drops owners
// and times, and keeps only the executable bit of each mode.
func addTree(archive *tar.Writer, dir string, files fs.FS) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return addEntry(archive, path.Join(dir, name), files, name, entry)
	})
}

func addEntry(archive *tar.Writer, as string, files fs.FS, name string, entry fs.DirEntry) error {
	switch {
	case entry.IsDir() && entry.Name() == ".git":
		return fs.SkipDir
	case entry.IsDir():
		return archive.WriteHeader(&tar.Header{Name: as + "/", Typeflag: tar.TypeDir, Mode: 0o755})
	case entry.Type() == fs.ModeSymlink:
		target, err := fs.ReadLink(files, name)
		if err != nil {
			return err
		}
		return archive.WriteHeader(&tar.Header{Name: as, Typeflag: tar.TypeSymlink, Linkname: target, Mode: 0o777})
	case !entry.Type().IsRegular():
		return fmt.Errorf("%s is a device, socket or pipe: remove it", name)
	}
	file, err := files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	mode := int64(0o644)
	if info.Mode()&0o111 != 0 {
		mode = 0o755
	}
	if err := archive.WriteHeader(fileHeader(as, mode, info.Size())); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}
