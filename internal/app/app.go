// Package app holds the things that a user does, one file for each. A plain request goes in, and a typed result or
// an Error comes out. The command line and the HTTP server are thin edges over it, and they do all the printing.
//
// A pointer in a request is nil if the user did not give that value. An empty value that was given, as from a
// script's unset variable, is an error. It never selects a weaker default.
package app

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
	"github.com/gpu-acceptance/appliance/internal/hostroot"
	"github.com/gpu-acceptance/appliance/internal/progress"
)

// App is one user's appliance on this host.
type App struct {
	// Settings holds keys, the lock and the site's tables. Cache holds images, State holds unfinished runs,
	// and Data holds a server's store.
	Settings, Cache, State, Data Folder
	Build                        record.Build

	// Progress is told what a use case is doing while it works. It may be nil.
	Progress progress.Sink
	// Download, unless nil, is told of each download of an image. See images.Options.Progress.
	Download func(label string, total int64, done func() int64) (stop func())
	// Attended is true if a person watches the progress on a terminal.
	Attended bool
}

// New finds the user's folders from the environment. It creates none of them.
func New(sink progress.Sink) *App {
	return &App{
		Settings: ownFolder(os.UserConfigDir()),
		Cache:    ownFolder(os.UserCacheDir()),
		State:    ownFolder(xdgHome("XDG_STATE_HOME", "state")),
		Data:     ownFolder(xdgHome("XDG_DATA_HOME", "share")),
		Build:    Version(),
		Progress: sink,
	}
}

// Folder is one of the appliance's own folders. A user with no home has none, and only a command that needs one fails.
type Folder struct {
	path string
	err  error
}

// Path gives the folder's absolute path, or that of a file in it.
func (f Folder) Path(names ...string) (string, error) {
	if f.err != nil {
		return "", fmt.Errorf("there is no folder for the appliance's files: %w; set HOME", f.err)
	}
	return filepath.Abs(filepath.Join(f.path, filepath.Join(names...)))
}

func ownFolder(base string, err error) Folder {
	return Folder{filepath.Join(base, "appliance"), err}
}

func xdgHome(variable, underLocal string) (string, error) {
	if dir := os.Getenv(variable); dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", underLocal), err
}

// KeyStore gives the user's own and trusted keys.
func (a *App) KeyStore() (keys.Store, error) {
	dir, err := a.Settings.Path()
	return keys.Store{Dir: dir}, err
}

// ImageStore gives the user's images for this host's platform.
func (a *App) ImageStore() (images.Store, error) {
	dir, err := a.Cache.Path("images")
	return images.Store{Dir: dir}, err
}

// Prober reads this host, with this binary as its NVML child. self is the binary's path.
func (a *App) Prober() (prober probe.Prober, self string, err error) {
	if err := hostroot.Check(); err != nil {
		return prober, "", err
	}
	if self, err = os.Executable(); err != nil {
		return prober, "", fmt.Errorf("cannot find the appliance's own binary: %w", err)
	}
	return probe.Prober{Helper: []string{self, "internal", "nvml"}, Folders: a.siteFolders()}, self, nil
}

func (a *App) note(format string, args ...any) { a.Progress.Note(fmt.Sprintf(format, args...)) }

// valueOr gives the value that the user gave, or else the default.
func valueOr[T any](given *T, byDefault T) T {
	if given == nil {
		return byDefault
	}
	return *given
}
