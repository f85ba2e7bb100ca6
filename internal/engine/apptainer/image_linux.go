package apptainer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/engine"
)

// preparedImage is an image whose files have been checked.
type preparedImage struct {
	root, workingDir string
	env, path        []string
	// touch keeps it from being removed as unused. It may be nil.
	touch func()
}

// unpacked lies in the store, unless the user names a place, which other users may share.
func unpacked(store images.Store) images.Unpacked {
	dir := filepath.Join(store.Dir, "unpacked")
	if place := os.Getenv("APPLIANCE_ENGINE_DIR"); place != "" {
		dir = filepath.Join(place, fmt.Sprint("appliance-unpacked-", os.Geteuid()))
	}
	return images.Unpacked{Dir: dir, Finish: finish}
}

// claim makes the folder, and checks that no other user can have filled it and that programs can run from it.
func claim(dir string) error {
	var stat unix.Stat_t
	var disk unix.Statfs_t
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = errors.Join(unix.Lstat(dir, &stat), unix.Statfs(dir, &disk))
	}
	switch {
	case err != nil:
	case int(stat.Uid) != os.Geteuid():
		err = errors.New("it belongs to another user")
	case disk.Flags&unix.ST_NOEXEC != 0:
		err = errors.New("its disk is mounted noexec")
	default:
		return nil
	}
	return fmt.Errorf("images cannot be unpacked into %s (%w): set APPLIANCE_ENGINE_DIR to another folder", dir, err)
}

// Prepare implements engine.Engine.
func (a *Engine) Prepare(
	ctx context.Context, store images.Store, name string, opts images.Options,
) (*record.Image, error) {
	image, err := store.Obtain(ctx, name, opts)
	if err != nil {
		return nil, err
	}
	opts.Announce(image)
	trees := unpacked(store)
	if trees.Dir, err = filepath.Abs(trees.Dir); err != nil {
		return nil, err
	}
	if err := claim(trees.Dir); err != nil {
		return nil, err
	}
	root, err := trees.Root(ctx, image, opts.Log)
	if err != nil {
		return nil, err
	}
	a.prepared[name] = preparedImage{
		root: root, workingDir: image.WorkingDir, env: image.Env, path: opts.Entry(name).Path,
		touch: func() { trees.Touch(image) },
	}
	return engine.Record(name, image, image.Config), nil
}

// Holds implements engine.Engine.
func (a *Engine) Holds(_ context.Context, image *images.Image) (bool, error) {
	return unpacked(image.Store()).Has(image), nil
}

// finish makes the mount points that Apptainer does not, and removes the scripts that it would run before the guard.
func finish(root *os.Root) error {
	var errs []error
	for _, name := range []string{".singularity.d", "environment", ".appliance", "etc/hosts", "etc/resolv.conf"} {
		errs = append(errs, root.RemoveAll(name))
	}
	for _, dir := range []string{"dev", "proc", "sys", "tmp", "etc", engine.GuardDir[1:], engine.ScratchDir[1:]} {
		errs = append(errs, root.MkdirAll(dir, 0o755))
	}
	return errors.Join(append(errs,
		root.WriteFile("etc/hosts", []byte("127.0.0.1 localhost\n::1 localhost\n"), 0o644),
		root.WriteFile("etc/resolv.conf", nil, 0o644))...)
}
