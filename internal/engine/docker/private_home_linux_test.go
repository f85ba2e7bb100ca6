package docker

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/test/tier"
)

func TestOnlyADeadRunsHomeIsCleared(t *testing.T) {
	tier.Need(t, tier.Root)
	place, err := os.MkdirTemp("/tmp", "place") //nolint:usetesting // t.TempDir is too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(place)
	t.Setenv("APPLIANCE_ENGINE_DIR", place)
	newHome := func() *privateHome {
		home, _, err := private{}.try(place)
		if err != nil {
			t.Fatal(err)
		}
		return home
	}
	dead, live, users := newHome(), newHome(), filepath.Join(place, homePrefix+"28")
	dead.lock.Close()
	defer live.lock.Close()
	if err := os.MkdirAll(filepath.Join(users, "bin"), 0o700); err != nil {
		t.Fatal(err)
	}

	clearPrivate(func(line string) { t.Log(line) })
	for dir, stays := range map[string]bool{dead.dir: false, live.dir: true, users: true} {
		if _, err := os.Stat(dir); (err == nil) != stays {
			t.Errorf("%s should stay: %t; got %v", dir, stays, err)
		}
	}
}

func TestAPodsEngineKeepsOutOfTheKubeletsReserve(t *testing.T) {
	tier.Need(t, tier.Root)
	place, err := os.MkdirTemp("/tmp", "place") //nolint:usetesting // t.TempDir is too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(place)
	// The thread is never unlocked, so its mounts end with the test.
	runtime.LockOSThread()
	err = unix.Unshare(unix.CLONE_NEWNS)
	if err == nil {
		err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	}
	if err == nil {
		err = unix.Mount("none", place, "tmpfs", 0, "size=100000000000")
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Unmount(place, unix.MNT_DETACH) }()
	t.Setenv("APPLIANCE_ENGINE_DIR", place)
	for _, c := range []struct {
		cgroup  string
		load    int64
		refused bool
	}{{"", 90e9, false}, {"pod", 80e9, false}, {"pod", 90e9, true}} {
		t.Setenv("APPLIANCE_ENGINE_CGROUP", c.cgroup)
		home, err := private{Likely: c.load, Log: func(string) {}}.settle()
		if err == nil {
			err = home.remove()
		}
		if (err != nil) != c.refused || c.refused && !strings.Contains(err.Error(), "evict pods): make room") {
			t.Errorf("%+v: %v", c, err)
		}
	}
	if causesDiskPressure(2e9, 10e9, 100e9) {
		t.Error("a node whose kubelet has a smaller reserve is refused")
	}
}

func TestAPodNeverUsesTheNodesOwnDocker(t *testing.T) {
	t.Setenv("APPLIANCE_ENGINE_CGROUP", "pod")
	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "docker.sock"))
	if _, err := open(t.Context(), engine.Options{}); err == nil || !strings.Contains(err.Error(), "only a kit's engine") {
		t.Errorf("got %v", err)
	}
}
