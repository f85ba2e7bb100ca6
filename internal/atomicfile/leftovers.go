package atomicfile

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// A temporary file or folder carries a tag that names the host and the process that made it. While it is in use, that
// process also holds its lock, since a process ID means nothing in another container. Sweep needs both to be gone.

var tagged = regexp.MustCompile(`^(?:\..*\.)?appliance-([0-9a-f]{6})-(\d{1,9})-[A-Z2-7]{6}\.tmp$`)

func tag(pid int) string {
	return fmt.Sprintf("appliance-%s-%d-%s.tmp", thisHost(), pid, rand.Text()[:6])
}

// thisHost tells hosts apart on a shared disk, where one may not see the locks of another.
func thisHost() string {
	name, _ := os.Hostname()
	return fmt.Sprintf("%.3x", sha256.Sum256([]byte(name)))
}

// TempDir makes a private folder in the system's temporary folder. If the process is killed before it calls
// remove, a later Sweep removes it.
func TempDir() (dir string, remove func(), err error) {
	Sweep(os.TempDir())
	dir = filepath.Join(os.TempDir(), tag(os.Getpid()))
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", nil, err
	}
	held, err := os.Open(dir)
	if err != nil {
		os.Remove(dir)
		return "", nil, err
	}
	hold(held)
	return dir, func() {
		held.Close()
		os.RemoveAll(dir)
	}, nil
}

// Sweep removes from a folder what this user's killed commands left of Create and TempDir.
// Whatever it is not sure of stays, and so does what it cannot remove.
func Sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		parts := tagged.FindStringSubmatch(entry.Name())
		if parts == nil || parts[1] != thisHost() || !entry.IsDir() && !entry.Type().IsRegular() {
			continue
		}
		pid, _ := strconv.Atoi(parts[2])
		// The path is not cleaned, since ".." may follow a link.
		if path := dir + string(filepath.Separator) + entry.Name(); abandoned(path, pid) {
			os.RemoveAll(path)
		}
	}
}
