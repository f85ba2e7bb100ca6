//go:build linux

// Package lab runs the real appliance binary as a user would, on a host of the
// test's own: a fresh home and, for root, private mount, network and host name namespaces.
package lab

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/test/tier"
)

// binaryVariable hands the path of the built binary from Main to the tests.
const binaryVariable = "APPLIANCE_TEST_BINARY"

// Main builds the appliance and runs the tests. Call it from TestMain.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "appliance-test-")
	if err == nil {
		defer os.RemoveAll(dir)
		// Some tests run it as another user.
		err = os.Chmod(dir, 0o755)
	}
	binary := filepath.Join(dir, "appliance")
	var output []byte
	if err == nil {
		output, err = exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary,
			"github.com/gpu-acceptance/appliance/appliance").CombinedOutput()
	}
	if err == nil {
		err = os.Setenv(binaryVariable, binary)
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "cannot build the appliance: %v\n%s", err, output)
		return 1
	}
	return m.Run()
}

// Binary is the path of the appliance that Main built.
func Binary() string { return os.Getenv(binaryVariable) }

// Lab is one host.
type Lab struct {
	t testing.TB
	// Dir is the working folder and the home.
	Dir string
	// Env is the whole environment of its commands. A later entry wins.
	Env []string
	// holder is the process that keeps the namespaces, or 0 without them.
	holder int
	engine *exec.Cmd
	// asUser, if set, is the command that gives up root.
	asUser []string
}

// New makes a host that has no container engine. For root it is isolated, so its test runs in parallel.
func New(t testing.TB) *Lab {
	t.Helper()
	if test, ok := t.(*testing.T); ok && os.Geteuid() == 0 {
		test.Parallel()
	}
	return Serial(t)
}

// Serial is New for a test that must not run in parallel.
func Serial(t testing.TB) *Lab {
	t.Helper()
	// A short path, since sockets will live in it.
	dir, err := os.MkdirTemp("", "lab") //nolint:usetesting // t.TempDir is too long for a socket
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	l := &Lab{
		t: t, Dir: dir,
		// The appliance is on the PATH, as if installed, so the commands that it suggests have the usual name.
		Env: []string{
			"HOME=" + dir, "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin:" + filepath.Dir(Binary()),
			"DOCKER_HOST=unix://" + dir + "/engine.sock",
		},
	}
	l.hideApptainer()
	if os.Geteuid() != 0 {
		// With no namespace, a proxy that is not there keeps a slip in a test from reaching a registry.
		l.Env = append(l.Env, "HTTPS_PROXY=http://127.0.0.1:1", "HTTP_PROXY=http://127.0.0.1:1")
		return l
	}
	tier.Need(t, tier.Root)
	holder := exec.Command("unshare", "--mount", "--net", "--uts", "sh", "-ec",
		"mount -t tmpfs -o mode=755 run /run; mkdir -m 1777 /run/lock; ip link set lo up; echo ready; exec sleep infinity")
	holder.Env, holder.Stderr = l.Env, os.Stderr
	holder.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	ready, err := holder.StdoutPipe()
	must(t, err)
	must(t, holder.Start())
	t.Cleanup(func() { stop(holder, syscall.SIGKILL) })
	_, err = bufio.NewReader(ready).ReadString('\n')
	must(t, err)
	l.holder = holder.Process.Pid
	return l
}

// Command prepares any program to run on this host.
func (l *Lab) Command(name string, args ...string) *exec.Cmd {
	if l.asUser != nil {
		name, args = l.asUser[0], slices.Concat(l.asUser[1:], []string{name}, args)
	}
	if l.holder != 0 {
		name, args = "nsenter", append([]string{
			"--target", strconv.Itoa(l.holder), "--mount", "--net", "--uts", "env", "--chdir", l.Dir, name,
		}, args...)
	}
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = l.Dir, l.Env
	return cmd
}

// Shell runs a script that must succeed, and returns its standard output.
func (l *Lab) Shell(script string) string {
	l.t.Helper()
	return l.Begin(l.Command("bash", "-euo", "pipefail", "-c", script)).Wait().Exits(0).Stdout
}

// Write makes an executable file in the lab's folder, and returns its path.
func (l *Lab) Write(name, content string) string {
	l.t.Helper()
	path := l.Path(name)
	must(l.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(l.t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// Path is that of a file in the lab's folder.
func (l *Lab) Path(name string) string { return filepath.Join(l.Dir, name) }

// Until waits for something that is bound to happen.
func (l *Lab) Until(what string, done func() bool) {
	l.t.Helper()
	for start := time.Now(); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > 2*time.Minute {
			l.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func stop(cmd *exec.Cmd, signal syscall.Signal) {
	_ = cmd.Process.Signal(signal)
	_ = cmd.Wait()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
