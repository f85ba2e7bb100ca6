package kit

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/gpu-acceptance/appliance/images"
)

// Tools are programs that read the hardware outside any container. They travel as one blob: a tar with each program
// in bin, the loader and the libraries in lib, and in share what they expect in /usr/share.
type Tools struct {
	Programs []string `json:"programs"`
	Digest   v1.Hash  `json:"digest"`
}

// PackTools puts into the kit those of the programs that this host has, and these folders of /usr/share.
// It names the programs that it did not find.
func (s *Spec) PackTools(programs, shared []string) (lacking []string, err error) {
	files, tools := map[string]string{}, &Tools{}
	for _, name := range programs {
		program, err := exec.LookPath(name)
		if err != nil {
			program, err = exec.LookPath("/usr/sbin/" + name) // which only root has on its PATH
		}
		if err != nil || CheckProgram(program, s.Platform) != nil {
			lacking = append(lacking, name)
			continue
		}
		loader, libraries, err := images.Runtime(program)
		if err != nil {
			return nil, err
		}
		files["bin/"+name], tools.Programs = program, append(tools.Programs, name)
		if loader != "" {
			files["lib/"+name+".loader"] = loader
		}
		for _, library := range libraries {
			files["lib/"+path.Base(library)] = library
		}
	}
	if tools.Programs == nil {
		return lacking, nil
	}
	for _, folder := range shared {
		err := fs.WalkDir(os.DirFS("/usr"), "share/"+folder, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[name] = "/usr/" + name
			}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if s.toolsTar, err = tarOf(files); err != nil {
		return nil, err
	}
	tools.Digest, _, err = v1.SHA256(bytes.NewReader(s.toolsTar))
	s.Tools = tools
	return lacking, err
}

// tarOf gives the same bytes for the same files.
func tarOf(files map[string]string) ([]byte, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		data, err := os.ReadFile(files[name])
		if err != nil {
			return nil, err
		}
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o700, Size: int64(len(data))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(data); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return packed.Bytes(), err
}

// mostToolBytes bounds the tools, which are read into memory.
const mostToolBytes = 256 << 20

// ToolsTar gives the tools' blob, once all of it has matched its digest. It is nil if the kit has none.
func (k *Kit) ToolsTar() ([]byte, error) {
	if k.Tools == nil {
		return nil, nil
	}
	m, err := k.find(images.BlobName(k.Tools.Digest))
	if err != nil {
		return nil, err
	}
	if m.Size > mostToolBytes {
		return nil, damaged("its tools have %d bytes, and the limit is %d", m.Size, mostToolBytes)
	}
	return io.ReadAll(k.reader(m))
}

// UnpackTools writes the files of a ToolsTar into an empty folder.
func UnpackTools(packed []byte, dir string) error {
	for archive := tar.NewReader(bytes.NewReader(packed)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil || header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name) {
			return damaged("its tools are no tar of plain files")
		}
		file := filepath.Join(dir, header.Name)
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
		if err := writeFile(file, 0o700, archive); err != nil {
			return err
		}
	}
}
