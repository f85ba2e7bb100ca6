package docker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/text"
)

const (
	homePrefix = "appliance-engine-"
	// markFile proves that we made the folder, and not a user who chose such a name.
	markFile = ".made-by-appliance"
	// straysFile lists those of the strays that were not there before the engine.
	straysFile = "strays"
	// maxPlace leaves room, in the 104 bytes of a socket's path, for the engine's own folders.
	maxPlace = 40
	// shimSockets is the same for every containerd.
	shimSockets = "/run/containerd/s"
)

// strays are what Docker makes outside the folders that it is given, the deepest first.
func strays() []string {
	return []string{
		"/etc/docker/key.json", "/etc/docker", "/run/docker/plugins", "/run/docker", shimSockets, "/run/containerd",
	}
}

// places are where a private engine may live. The user's choice is the only one.
func places() []string {
	if dir := os.Getenv("APPLIANCE_ENGINE_DIR"); dir != "" {
		if whole, err := filepath.Abs(dir); err == nil {
			return []string{whole}
		}
	}
	return []string{"/var/tmp", "/var/lib", "/tmp", "/home"}
}

// privateHome is the folder of a private engine. Whoever uses or removes it holds its lock.
type privateHome struct {
	dir  string
	lock *os.File
}

func (h *privateHome) path(name string) string { return filepath.Join(h.dir, name) }

// claim locks a folder that is root's own, and that no live run has.
func claim(dir string) (*privateHome, error) {
	lock, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err = unix.Fstat(int(lock.Fd()), &stat); err == nil && stat.Uid != 0 {
		err = fs.ErrPermission
	}
	if err == nil {
		err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	}
	if err == nil {
		// The kernel names mounts and programs by their real paths.
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		lock.Close()
		return nil, err
	}
	return &privateHome{dir, lock}, nil
}

// settle makes a home in the best place: one that holds overlays, without
// which Docker copies every layer for every container, and has room to spare.
func (p private) settle() (*privateHome, error) {
	var best *privateHome
	var refusals []string
	bestScore := -1
	for _, place := range places() {
		home, free, err := p.try(place)
		if err != nil {
			refusals = append(refusals, place+": "+err.Error())
			continue
		}
		score := 0
		if home.holdsOverlay() {
			score += 2
		}
		if free >= p.Likely {
			score++
		}
		if score > bestScore {
			best, home, bestScore = home, best, score
		}
		if home != nil {
			_ = home.remove()
		}
		if bestScore == 3 {
			break
		}
	}
	if best == nil && cgroupParent() != "" {
		return nil, fmt.Errorf("there is no place for the kit's engine under the kubelet's folder (%s): make room there",
			strings.TrimPrefix(refusals[0], places()[0]+": "))
	} else if best == nil {
		return nil, fmt.Errorf("there is no place for the kit's engine (%s): "+
			"make room, or set APPLIANCE_ENGINE_DIR to a folder on another disk", strings.Join(refusals, "; "))
	}
	if bestScore < 2 {
		p.Log("No disk with room can hold overlay2, so the engine will be slow and take more room. " +
			"Set APPLIANCE_ENGINE_DIR to a folder on ext4 or XFS")
	}
	fresh := slices.DeleteFunc(strays(), func(path string) bool { _, err := os.Lstat(path); return err == nil })
	if err := os.WriteFile(best.path(straysFile), []byte(strings.Join(fresh, "\n")), 0o600); err != nil {
		return nil, errors.Join(err, best.remove())
	}
	return best, nil
}

func (p private) try(place string) (home *privateHome, free int64, err error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(place, &stat); err != nil {
		return nil, 0, err
	}
	free, _ = atomicfile.Free(place)
	switch {
	case len(place) > maxPlace:
		return nil, 0, fmt.Errorf("its path is longer than the %d bytes that leave room for a socket", maxPlace)
	case stat.Flags&unix.ST_NOEXEC != 0:
		return nil, 0, errors.New("it is mounted noexec")
	case free < p.Least:
		return nil, 0, fmt.Errorf("it has %d MB free, and at least %s are needed", free/1e6, text.MB(p.Least))
	case cgroupParent() != "" && causesDiskPressure(p.Likely, free, int64(stat.Blocks)*stat.Bsize):
		return nil, 0, fmt.Errorf("the kit's %s would leave less than %d%% of the disk free, "+
			"and the kubelet would then delete images and evict pods", text.MB(p.Likely), kubeletReservePercent)
	}
	dir, err := os.MkdirTemp(place, homePrefix)
	if err != nil {
		return nil, 0, errors.Unwrap(err)
	}
	if home, err = claim(dir); err != nil {
		os.Remove(dir)
		return nil, 0, err
	}
	if err := os.WriteFile(home.path(markFile), nil, 0o600); err != nil {
		return nil, 0, errors.Join(err, home.remove())
	}
	return home, free, nil
}

// kubeletReservePercent is how much of its disk a kubelet keeps free by default.
const kubeletReservePercent = 15

// causesDiskPressure reports whether a load would take a node into that reserve. A node that is in it already and
// still takes pods has other settings. Its own logs move it by more than a load under a gigabyte does.
func causesDiskPressure(load, free, size int64) bool {
	reserve := size / 100 * kubeletReservePercent
	return load > 1e9 && free >= reserve && free-load < reserve
}

func (h *privateHome) holdsOverlay() bool {
	trial := h.path("trial")
	defer os.RemoveAll(trial)
	for _, dir := range []string{"lower", "upper", "work", "merged"} {
		_ = os.MkdirAll(filepath.Join(trial, dir), 0o700)
	}
	options := fmt.Sprintf("lowerdir=%s/lower,upperdir=%[1]s/upper,workdir=%[1]s/work", trial)
	return unix.Mount("overlay", trial+"/merged", "overlay", 0, options) == nil &&
		unix.Unmount(trial+"/merged", unix.MNT_DETACH) == nil
}

// clearPrivate removes the private engines of runs that were killed.
func clearPrivate(log func(string)) {
	for _, place := range places() {
		entries, _ := os.ReadDir(place)
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), homePrefix) || os.Geteuid() != 0 {
				continue
			}
			dir := filepath.Join(place, entry.Name())
			if _, err := os.Lstat(filepath.Join(dir, markFile)); err != nil {
				continue
			}
			home, err := claim(dir)
			if err != nil {
				continue
			}
			if err := home.remove(); err != nil {
				log(fmt.Sprintf("Could not remove the engine that an earlier run left in %s: %v", home.dir, err))
			} else {
				log("Removed the engine that an earlier run left in " + home.dir)
			}
		}
	}
}

// remove ends what still runs from the folder, unmounts what is in it, and deletes it.
func (h *privateHome) remove() error {
	defer h.lock.Close()
	for limit := time.Now().Add(engine.Patience); h.kill() > 0; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(limit) {
			return errors.New("one of its processes cannot be killed")
		}
	}
	mounts, err := procfs.GetMounts()
	if err != nil {
		return err
	}
	for _, mount := range slices.Backward(mounts) {
		point := strings.ReplaceAll(mount.MountPoint, `\040`, " ")
		if !strings.HasPrefix(point, h.dir+"/") {
			continue
		}
		// Deleting through a mount could reach the host's own files.
		err := unix.Unmount(point, unix.MNT_DETACH)
		if err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("unmount %s: %w", point, err)
		}
	}
	listed, _ := os.ReadFile(h.path(straysFile))
	for _, path := range strays() {
		if !slices.Contains(strings.Fields(string(listed)), path) {
			continue
		}
		if path == shimSockets {
			removeDeadSockets(path)
		}
		os.Remove(path) // A folder that has since been filled stays.
	}
	// The mark goes last, so that the next run finishes a removal that was cut short.
	entries, _ := os.ReadDir(h.dir)
	for _, entry := range entries {
		if entry.Name() == markFile {
			continue
		}
		if err := os.RemoveAll(h.path(entry.Name())); err != nil {
			return err
		}
	}
	return os.RemoveAll(h.dir)
}

// removeDeadSockets removes those that a killed process has left.
func removeDeadSockets(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); entry.Type() == fs.ModeSocket && !listens(path) {
			os.Remove(path)
		}
	}
}

// kill signals the programs that run from the folder, and their children,
// which are the containers. It returns how many there were.
func (h *privateHome) kill() int {
	all, _ := procfs.AllProcs()
	var ours, contained []int
	for _, process := range all {
		if program, _ := process.Executable(); strings.HasPrefix(program, h.dir+"/") {
			ours = append(ours, process.PID)
		}
	}
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && slices.Contains(ours, stat.PPID) {
			contained = append(contained, process.PID)
		}
	}
	for _, pid := range slices.Concat(contained, ours) {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	return len(ours)
}
