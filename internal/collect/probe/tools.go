package probe

import (
	"os"
	"path/filepath"
)

// Tools are the programs that a kit has brought.
type Tools struct {
	// Dir holds them, as kit.UnpackTools leaves it. It is empty if there are none.
	Dir string
	// Runner is the command that calls ExecTool with the arguments appended to it.
	Runner []string
}

// command gives nil for a program that is not among them.
func (t Tools) command(name string) []string {
	if _, err := os.Stat(filepath.Join(t.Dir, "bin", name)); t.Dir == "" || err != nil {
		return nil
	}
	return append(append([]string{}, t.Runner...), t.Dir, name)
}
