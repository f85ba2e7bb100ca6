package app

import (
	"os"
	"path/filepath"

	"github.com/gpu-acceptance/appliance/internal/collect/probe"
)

// mountsFile, among the settings, lists the folders that this host offers to custom steps.
const mountsFile = "mounts.txt"

// siteFolders keeps steps from the user's keys, tokens and evidence. A user with no settings offers no folder.
func (a *App) siteFolders() (folders probe.Folders) {
	folders.List, _ = a.Settings.Path(mountsFile)
	for _, own := range []Folder{a.Settings, a.State, a.Data} {
		if path, err := own.Path(); err == nil {
			folders.Secret = append(folders.Secret, path)
		}
	}
	if home, err := os.UserHomeDir(); err == nil {
		folders.Secret = append(folders.Secret, filepath.Join(home, ".ssh"), filepath.Join(home, ".docker"))
	}
	return folders
}
