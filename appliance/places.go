package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/hostroot"
	"github.com/gpu-acceptance/appliance/internal/probe"
)

func ownFolder(base func() (string, error)) (string, error) {
	dir, err := base()
	if err != nil {
		return "", fmt.Errorf("there is no folder for the appliance's files: %w; set HOME", err)
	}
	return filepath.Abs(filepath.Join(dir, "appliance"))
}

func keyStore() (keys.Store, error) {
	dir, err := ownFolder(os.UserConfigDir)
	return keys.Store{Dir: dir}, err
}

func imageStore() (images.Store, error) {
	dir, err := ownFolder(os.UserCacheDir)
	return images.Store{Dir: filepath.Join(dir, "images")}, err
}

func stateDir() (string, error) {
	return ownFolder(func() (string, error) {
		if dir := os.Getenv("XDG_STATE_HOME"); dir != "" {
			return dir, nil
		}
		home, err := os.UserHomeDir()
		return filepath.Join(home, ".local", "state"), err
	})
}

// newProber reads this host, with this binary as its NVML child.
func newProber() (prober probe.Prober, self string, err error) {
	if err := hostroot.Check(); err != nil {
		return prober, "", err
	}
	if self, err = os.Executable(); err != nil {
		return prober, "", fmt.Errorf("cannot find the appliance's own binary: %w", err)
	}
	return probe.Prober{Helper: []string{self, "internal", "nvml"}}, self, nil
}
