package engine

import "io/fs"

// Private is a Docker engine that is carried as files, to be started for one run.
type Private struct {
	// Files maps bin/dockerd, bin/containerd, the rest of bin/ and any lib/ to functions that write them.
	Files map[string]func(path string, mode fs.FileMode) error
	// Least is the room that the engine and its images are sure to take, and Likely what they may.
	Least, Likely int64
	Log           func(string)
}
