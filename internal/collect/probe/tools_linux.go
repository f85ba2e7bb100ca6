package probe

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// ExecTool becomes one of a kit's tools, with the kit's own libraries. args are the tools' folder, the program's
// name and its arguments. It returns only an error.
func ExecTool(args []string) error {
	if len(args) < 2 {
		return errors.New("name the tools' folder and a program")
	}
	dir, name := args[0], args[1]
	// mstlink reads its table of registers from a fixed path. So it gets a view of its own, and the host's stays as it is.
	if share := filepath.Join(dir, "share"); exists(share) {
		runtime.LockOSThread()
		err := unix.Unshare(unix.CLONE_NEWNS)
		if err == nil {
			err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
		}
		if err == nil {
			err = unix.Mount(share, "/usr/share", "", unix.MS_BIND, "")
		}
		if err != nil {
			return fmt.Errorf("the kit's %s needs root, for a mount namespace of its own: %w", name, err)
		}
	}
	argv := append([]string{filepath.Join(dir, "bin", name)}, args[2:]...)
	if loader := filepath.Join(dir, "lib", name+".loader"); exists(loader) {
		argv = append([]string{loader, "--library-path", filepath.Dir(loader)}, argv...)
	}
	err := unix.Exec(argv[0], argv, os.Environ())
	return fmt.Errorf("the kit's %s cannot start (%w): set TMPDIR to a folder that allows programs", name, err)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
