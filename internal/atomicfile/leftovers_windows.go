package atomicfile

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// hold has nothing to do, since Windows removes no file that is open.
func hold(*os.File) {}

// abandoned is true if no process has this ID.
func abandoned(_ string, pid int) bool {
	process, err := os.FindProcess(pid)
	if err == nil {
		_ = process.Release()
	}
	return errors.Is(err, windows.ERROR_INVALID_PARAMETER)
}
