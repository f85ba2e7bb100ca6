package docker

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path"

	"github.com/gpu-acceptance/appliance/internal/engine"
)

// guardFiles is the guard as an archive. It is copied into each container
// rather than mounted: a home folder may be on NFS, private, or noexec.
type guardFiles struct {
	*engine.Guard
	archive []byte
}

func packGuard(self string) (*guardFiles, error) {
	guard, err := engine.FindGuard(self)
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, dir := range []tar.Header{
		{Name: path.Dir(engine.GuardDir), Mode: 0o755}, {Name: engine.GuardDir, Mode: 0o755},
		{Name: engine.ScratchDir, Mode: 0o777},
	} {
		dir.Name, dir.Typeflag = dir.Name[1:]+"/", tar.TypeDir
		if err := w.WriteHeader(&dir); err != nil {
			return nil, err
		}
	}
	for _, file := range guard.Files {
		data, err := os.ReadFile(file.Source)
		if err == nil {
			err = w.WriteHeader(&tar.Header{Name: file.Target[1:], Mode: 0o755, Size: int64(len(data))})
		}
		if err == nil {
			_, err = w.Write(data)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot pack the guard: %w", err)
		}
	}
	err = w.Close()
	return &guardFiles{guard, archive.Bytes()}, err
}
