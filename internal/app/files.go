package app

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/manifests"
)

// readSmallFile reads at most one byte more than manifests.MaxFileBytes, so that a parser can refuse a longer file.
func readSmallFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, manifests.MaxFileBytes+1))
}

// loadSigned opens a small signed file. damaged is the error with which open refuses a changed one.
func loadSigned[T any](path string, open func([]byte) (*T, error), damaged error) (*T, error) {
	data, err := readSmallFile(path)
	if err != nil {
		return nil, err
	}
	opened, err := open(data)
	if errors.Is(err, damaged) {
		return nil, BadEvidence.Errorf("%s: %w", path, err)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return opened, nil
}

// writeSigned writes a challenge or a countersignature.
func writeSigned(path string, data []byte, force bool) error {
	if force {
		return atomicfile.Write(path, data, 0o644)
	}
	err := atomicfile.WriteNew(path, data, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists: name another file with --out, or replace it with --force", path)
	}
	return err
}

// sameFile is false if either file is missing.
func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// Input is a File to read. The name "-" means Stdin.
type Input struct {
	File  string
	Stdin io.Reader
}

func (in Input) open() (io.ReadCloser, error) {
	if in.File == "-" {
		return io.NopCloser(in.Stdin), nil
	}
	return os.Open(in.File)
}

// size is 0 if it is not known, as of a pipe.
func (in Input) size() int64 {
	info, err := os.Stat(in.File)
	if in.File == "-" {
		file, _ := in.Stdin.(*os.File)
		info, err = file.Stat()
	}
	if err != nil || !info.Mode().IsRegular() {
		return 0
	}
	return info.Size()
}
