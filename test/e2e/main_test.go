//go:build linux

// Package e2e tests the built appliance through its command line, against real engines.
package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

// withShell makes a host with Docker and an image "shell" for scripts.
func withShell(t testing.TB) *lab.Lab {
	t.Helper()
	return packShell(lab.New(t).StartDocker())
}

func packShell(l *lab.Lab) *lab.Lab {
	l.Appliance("images", "pack", "shell", "sh", "sleep", "yes", "ls", "cat", "env", "grep", "head").Exits(0)
	return l
}

// script is a suite entry that runs a shell script and reads the figure after "score". more are further parameters.
func script(name, source, more string) string {
	return fmt.Sprintf(`
  - use: custom
    name: %s
    with: {image: shell, command: [sh, -c, %q], metrics: [{name: score, pattern: 'score (\S+)'}], %s}
`, name, source, more)
}

func suite(entries ...string) string {
	text := "name: test\nbenchmarks:"
	for _, entry := range entries {
		text += entry
	}
	return text
}
