package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Folders say which of the host's folders a step may read. A suite may be a stranger's, so it can only ask.
type Folders struct {
	// List is the file in which the site offers folders, one on each line. Without it, none is offered.
	List string
	// Secret are files and folders that no step may see, even inside a folder that is offered.
	Secret []string
}

// within is true of a folder itself, and of all that lies under it.
func within(path, folder string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(folder, "/")+"/")
}

// resolved follows links as far as the path exists.
func resolved(path string) string {
	path, _ = filepath.Abs(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	} else if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

// mount gives the mount of a folder that a step asks for, or says why this host refuses it.
func (f Folders) mount(folder string, method accel.Method) (record.Mount, error) {
	source := resolved(folder)
	err := f.checkOffered(folder, source)
	if err == nil {
		err = f.checkContents(source)
	}
	if err == nil && method == accel.Plain {
		err = errors.New("only a container can hold it read-only: use a container engine, or leave out mounts")
	}
	if err != nil {
		return record.Mount{}, fmt.Errorf("cannot mount %s: %w", folder, err)
	}
	return record.Mount{Source: source, Target: folder}, nil
}

// checkOffered compares real paths, so that a link cannot lead out of an offered folder.
func (f Folders) checkOffered(folder, source string) error {
	data, err := os.ReadFile(f.List)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	offered := false
	for i, line := range strings.Split(text.Decode(data), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if !filepath.IsAbs(line) {
			return fmt.Errorf("line %d of %s is not a folder's full path: correct it", i+1, f.List)
		}
		offered = offered || within(source, resolved(line))
	}
	if !offered {
		return fmt.Errorf("this host does not offer it. If the suite's author may read all that it holds, "+
			"add the line %s to %s", folder, f.List)
	}
	if info, err := os.Stat(source); err != nil || !info.IsDir() {
		return errors.New("this host has no such folder: make it, or a link to where the data is")
	}
	return nil
}

// checkContents looks for what a read-only mount does not protect.
func (f Folders) checkContents(source string) error {
	const moveIt = "move the data to a folder of its own"
	for _, secret := range slices.Concat(f.Secret, []string{"/dev", "/etc", "/proc", "/run", "/sys", "/var/run"}) {
		if path := resolved(secret); within(path, source) || within(source, path) {
			return fmt.Errorf("a step may not see %s: %s", secret, moveIt)
		}
	}
	// A socket, such as the engine's, takes connections through a read-only mount.
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	sockets, err := proc.NetUNIX()
	if err != nil {
		return err
	}
	for _, socket := range sockets.Rows {
		if filepath.IsAbs(socket.Path) && within(resolved(socket.Path), source) {
			return fmt.Errorf("it holds the socket %s: %s", socket.Path, moveIt)
		}
	}
	// Before Docker 25 and Linux 5.12, a file system that is mounted further down stays writable.
	mounts, err := procfs.GetMounts()
	for _, mount := range mounts {
		if point := strings.ReplaceAll(mount.MountPoint, `\040`, " "); point != source && within(point, source) {
			return fmt.Errorf("another file system is mounted at %s: name that folder, or one beside it", point)
		}
	}
	return err
}
