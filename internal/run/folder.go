package run

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
)

// folder is a Journal on disk: the members of its bundle under
// evidence/, and beside them what only --resume needs. A member is on disk
// before the run goes on, so a power cut loses only the last moment of the running step.
type folder struct {
	dir   string
	state folderState
}

type folderState struct {
	// Bundle is the absolute path that the run was last told to write.
	Bundle  string    `json:"bundle"`
	Updated time.Time `json:"updated"`
	Key     string    `json:"key,omitempty"`
	// Lock is the absolute path of the lock that the run was last given, if any.
	Lock string `json:"lock,omitempty"`
	// Sealed lists the IDs of the bundles written so far, which a resumed run may replace.
	Sealed []string `json:"sealed,omitempty"`
}

func newFolder(stateDir, id string) *folder {
	return &folder{dir: filepath.Join(stateDir, "runs", id)}
}

// folders lists the unfinished runs, the newest first.
func folders(stateDir string) []*folder {
	entries, _ := os.ReadDir(filepath.Join(stateDir, "runs"))
	var found []*folder
	for _, entry := range entries {
		// The state is written last, so a run without one had not begun.
		f := newFolder(stateDir, entry.Name())
		if data, err := os.ReadFile(f.stateFile()); err == nil && json.Unmarshal(data, &f.state) == nil {
			found = append(found, f)
		}
	}
	slices.SortFunc(found, func(a, b *folder) int { return b.state.Updated.Compare(a.state.Updated) })
	return found
}

// writer finds the unfinished run that was writing this bundle. It is nil if there is none.
func writer(stateDir, bundle string) *folder {
	for _, f := range folders(stateDir) {
		if f.state.Bundle == bundle {
			return f
		}
	}
	return nil
}

// Dir holds the members, and whatever else the run keeps.
func (f *folder) Dir() string { return f.dir }

// id is that of the run.
func (f *folder) id() string { return filepath.Base(f.dir) }

func (f *folder) stateFile() string { return filepath.Join(f.dir, "state.json") }

// Members is all that will be sealed.
func (f *folder) Members() fs.FS { return os.DirFS(f.path(".")) }

func (f *folder) path(member string) string {
	return filepath.Join(f.dir, "evidence", filepath.FromSlash(member))
}

func (f *folder) saveState() error {
	f.state.Updated = time.Now()
	data, err := json.Marshal(f.state)
	if err != nil {
		return err
	}
	return atomicfile.Write(f.stateFile(), data, 0o600)
}

// Names implements record.Members.
func (f *folder) Names() []string {
	var names []string
	_ = fs.WalkDir(f.Members(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	return names
}

// Read implements record.Members.
func (f *folder) Read(member string) ([]byte, error) { return os.ReadFile(f.path(member)) }

// MakePath makes the folder of a member, and returns the member's file.
func (f *folder) MakePath(member string) (string, error) {
	path := f.path(member)
	return path, makeDir(filepath.Dir(path))
}

// Write returns once the member is on disk.
func (f *folder) Write(member string, data []byte) error {
	path, err := f.MakePath(member)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o600)
}

// WriteJSON is Write for a record.
func (f *folder) WriteJSON(member string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return f.Write(member, append(data, '\n'))
}

// create opens a member that grows while a step runs. Its folder must exist.
func (f *folder) create(member string) (*os.File, error) {
	return os.OpenFile(f.path(member), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

// tidy removes the half-written files of a run that died, and returns the size of the rest.
func (f *folder) tidy() (int64, error) {
	var size int64
	for _, name := range f.Names() {
		info, err := os.Stat(f.path(name))
		if err == nil && bundles.ValidName(name) != nil {
			err = os.Remove(f.path(name))
		} else if err == nil {
			size += info.Size()
		}
		if err != nil {
			return 0, err
		}
	}
	return size, nil
}

// removeAll drops the state first, so that half a journal is never resumed.
func (f *folder) removeAll() error {
	if err := os.Remove(f.stateFile()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(f.dir)
}

// makeDir is os.MkdirAll whose folders survive a power cut.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if parent := filepath.Dir(dir); parent != dir {
		if err := makeDir(parent); err != nil {
			return err
		}
	}
	// A coordinator writes the members of several nodes at once.
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	parent, err := os.Open(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}
