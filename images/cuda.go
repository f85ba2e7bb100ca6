package images

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/native"
)

// sourcesDigest changes whenever what we compile, or how, changes.
func sourcesDigest() string {
	sum := newDigester()
	fmt.Fprintln(sum, compileFlags(), native.Programs(), native.Digest(native.Sources))
	return sum.digest().String()
}

func programNames(programs []native.Program) (names []string) {
	for _, program := range programs {
		names = append(names, program.Name)
	}
	return names
}

// cudaPrograms lists the files of those of our programs that dir holds.
func cudaPrograms(dir string) (files []string) {
	for _, program := range native.Programs() {
		if file := filepath.Join(dir, program.Name); exists(file) {
			files = append(files, file)
		}
	}
	return files
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// uncompiled lists the programs that are not in dir, or no longer find their libraries.
func uncompiled(dir string) []native.Program {
	return slices.DeleteFunc(native.Programs(), func(program native.Program) bool {
		_, _, err := Runtime(filepath.Join(dir, program.Name))
		return err == nil
	})
}

func (s Store) compiledDir(opts Options) string {
	key := sha256.Sum256([]byte(sourcesDigest() + distinct(opts.ComputeCapabilities)))
	return filepath.Join(s.programsDir(), fmt.Sprintf("cuda-%.8x", key))
}

// compiled returns the folder of our CUDA programs, after it compiles any that are not
// there yet. A program is left out if the toolkit lacks a library that it needs.
func (s Store) compiled(ctx context.Context, opts Options) (string, error) {
	dir := s.compiledDir(opts)
	if len(uncompiled(dir)) == 0 {
		return dir, nil
	}
	nvcc, err := findNVCC()
	if err != nil {
		return "", err
	}
	release, err := own(ctx, s.programsDir())
	if err != nil {
		return "", err
	}
	defer release()
	due := uncompiled(dir)
	if len(due) == 0 {
		return dir, nil
	}
	removePartial(s.programsDir())
	work, err := os.MkdirTemp(s.programsDir(), partialPrefix)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	out := filepath.Join(work, "bin")
	if err := (compiler{nvcc, work}).build(ctx, due, out, opts); err != nil {
		return "", err
	}
	return dir, install(due, out, dir)
}

// install moves newly compiled programs from out to dir. It removes the old file of one that was left out.
func install(programs []native.Program, out, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, program := range programs {
		from, to := filepath.Join(out, program.Name), filepath.Join(dir, program.Name)
		if err := os.RemoveAll(to); err != nil {
			return err
		}
		if !exists(from) {
			continue
		}
		if _, _, err := Runtime(from); err != nil {
			return err
		}
		if err := os.Rename(from, to); err != nil {
			return err
		}
	}
	return nil
}

// CheckProgram says why the image cannot run one of our CUDA programs: it is of
// another revision, or lacks the program. It returns nil for any other program.
func (i *Image) CheckProgram(name string) error {
	program, ours := ourProgram(i.Name, name)
	if !ours {
		return nil
	}
	if err := i.checkRevision(native.Revision); err != nil {
		return err
	}
	switch {
	// Only a packed image lists its programs.
	case len(i.Programs) == 0 || slices.Contains(i.Programs, name):
		return nil
	case i.Compiled():
		return notCompiled(program)
	}
	return fmt.Errorf("the cuda image has no program %s, only %s: %s",
		name, strings.Join(i.Programs, ", "), i.renewal())
}

// CheckProgram is Image.CheckProgram for the stored or carried image. It does not
// check an image that the run has not obtained yet and will compile again.
func (s Store) CheckProgram(name, program string, obtained bool, opts Options) error {
	if _, ours := ourProgram(name, program); !ours || !obtained && s.compiles(name, opts) {
		return nil
	}
	if image, _, _ := s.usable(name, opts); image != nil {
		return image.CheckProgram(program)
	}
	return nil
}

// CheckCompiled is CheckProgram for the folder that Programs gave. Without it, a
// program of the same name on the host's PATH would run in place of ours.
func (s Store) CheckCompiled(name, program string, opts Options) error {
	if found, ours := ourProgram(name, program); ours && !exists(filepath.Join(s.compiledDir(opts), program)) {
		return notCompiled(found)
	}
	return nil
}

func ourProgram(image, name string) (native.Program, bool) {
	for _, program := range native.Programs() {
		if image == CUDA && program.Name == name {
			return program, true
		}
	}
	return native.Program{}, false
}

func notCompiled(program native.Program) error {
	var packages []string
	for _, library := range program.Libraries {
		packages = append(packages, packageOf(library))
	}
	return fmt.Errorf("%s could not be compiled, since the CUDA toolkit lacks a library that it needs: "+
		"install %s, or run `appliance images build cuda`",
		program.Name, strings.Join(slices.Compact(slices.Sorted(slices.Values(packages))), " and "))
}
