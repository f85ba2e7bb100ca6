package images

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/text"
)

const (
	// An unpacked image is DIR/ID/tree/{root,digest}. One rename makes the tree appear, whole.
	treeName   = "tree"
	rootName   = "root"
	digestName = "digest"

	keepUnused = 14 * 24 * time.Hour
	// keepPartial is how long another host may need to unpack an image.
	keepPartial = 24 * time.Hour
)

// Unpacked is a folder of images as plain files, for an engine that has no store of its own.
// Any number of hosts may share it, even if each sees only its own locks.
type Unpacked struct {
	Dir string
	// Finish adds what the engine needs to an image's files.
	Finish func(root *os.Root) error
}

// Store is the one that the image was read from. A kit's image has none, and its Dir is empty.
func (i *Image) Store() Store { return i.store }

// home is named by the digest of the configuration, which covers every layer.
func (u Unpacked) home(image *Image) string {
	return filepath.Join(u.Dir, strings.TrimPrefix(image.Config, "sha256:"))
}

// Has reports whether the image has been unpacked. It does not check the files.
func (u Unpacked) Has(image *Image) bool {
	_, err := os.Stat(filepath.Join(u.home(image), treeName, digestName))
	return err == nil
}

// Touch marks the image as in use. One that is not used for two weeks is removed.
func (u Unpacked) Touch(image *Image) { _ = os.Chtimes(u.home(image), time.Now(), time.Now()) }

// Root returns the folder that holds the image's files. It hashes every one of them,
// and unpacks the image if they are missing, or not as they were when it was unpacked.
func (u Unpacked) Root(ctx context.Context, image *Image, log func(string)) (string, error) {
	u.Touch(image)
	u.sweep()
	tree := filepath.Join(u.home(image), treeName)
	for {
		seen := readMark(tree)
		done, err := intact(ctx, tree)
		// Other hosts may be running a tree that only this one cannot read just now.
		if err != nil && readMark(tree) == seen {
			return "", fmt.Errorf("cannot check the files of image %s: %w", image.Name, err)
		}
		if !done {
			done, err = u.renew(ctx, image, seen, log)
		}
		switch {
		case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
			return "", fmt.Errorf("there is no room in %s to unpack image %s, which takes at least %s: "+
				"make room, or set APPLIANCE_ENGINE_DIR to a folder on another disk",
				u.Dir, image.Name, text.MB(image.Bytes))
		case err != nil:
			return "", fmt.Errorf("cannot unpack image %s: %w", image.Name, err)
		case done:
			return filepath.Join(tree, rootName), nil
		}
	}
}

// readMark gives a tree's digest, and a word that differs for each time that it was unpacked.
func readMark(tree string) string {
	mark, _ := os.ReadFile(filepath.Join(tree, digestName))
	return string(mark)
}

// intact gives an error only where that says nothing of the files.
func intact(ctx context.Context, tree string) (bool, error) {
	want, _, marked := strings.Cut(readMark(tree), " ")
	if !marked {
		return false, nil
	}
	got, err := treeDigest(ctx, filepath.Join(tree, rootName))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return false, nil
	}
	return err == nil && got == want, err
}

// renew unpacks the image, unless another process has done so since the mark was seen. The caller then checks
// that tree without the lock, so that hosts need not take turns.
func (u Unpacked) renew(ctx context.Context, image *Image, seen string, log func(string)) (done bool, err error) {
	home := u.home(image)
	release, err := own(ctx, home)
	if err != nil {
		return false, err
	}
	defer release()
	// A name for each host, since its lock may not keep others out. Making it also ends NFS's memory of a missing tree.
	host, _ := os.Hostname()
	partial := filepath.Join(home, fmt.Sprintf("%s%.8x", partialPrefix, sha256.Sum256([]byte(host))))
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o755)); err != nil {
		return false, err
	}
	defer os.RemoveAll(partial)
	tree, fresh := filepath.Join(home, treeName), filepath.Join(partial, treeName)
	_, absent := os.Lstat(tree)
	if readMark(tree) != seen {
		return false, ctx.Err()
	}
	if seen != "" {
		log(fmt.Sprintf("The files of image %s in %s have changed since it was unpacked. They will not be run",
			image.Name, home))
	}
	if absent == nil {
		// Taken away in one step, so that no host ever finds a part of it.
		old := filepath.Join(partial, "old")
		if err := os.Rename(tree, old); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
		_ = os.RemoveAll(old)
	}
	if free, known := atomicfile.Free(home); known && free < image.Bytes {
		return false, syscall.ENOSPC
	}
	log(fmt.Sprintf("Unpacking image %s (%s) into %s", image.Name, text.MB(image.Bytes), u.Dir))
	if err := u.write(ctx, image, fresh); err != nil {
		return false, err
	}
	// A host that our lock did not keep out may have been faster, and be running its tree.
	if err := os.Rename(fresh, tree); err != nil {
		if theirs, _ := intact(ctx, tree); !theirs {
			return false, err
		}
	}
	return true, nil
}

// write syncs nothing: what a power cut loses no longer matches the digest.
func (u Unpacked) write(ctx context.Context, image *Image, tree string) error {
	dir := filepath.Join(tree, rootName)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := image.unpack(ctx, root); err != nil {
		return err
	}
	if err := u.Finish(root); err != nil {
		return err
	}
	digest, err := treeDigest(ctx, dir)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(tree, digestName), []byte(digest+" "+rand.Text()+"\n"), 0o644)
}

// treeDigest covers the name, kind, content and owner's rights of all that is in a folder.
func treeDigest(ctx context.Context, dir string) (string, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 16))
	var lines []*string
	err := filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		line := new(string)
		lines = append(lines, line)
		group.Go(func() error {
			about, err := describeFile(ctx, name, entry)
			*line = fmt.Sprintf("%q %s\n", strings.TrimPrefix(name, dir), about)
			return err
		})
		return ctx.Err()
	})
	if failed := group.Wait(); failed != nil {
		return "", failed
	}
	sum := newDigester()
	for _, line := range lines {
		_, _ = io.WriteString(sum, *line)
	}
	return sum.digest().String(), err
}

func describeFile(ctx context.Context, name string, entry fs.DirEntry) (string, error) {
	info, err := entry.Info()
	if err != nil {
		return "", err
	}
	mode := info.Mode() & (fs.ModeType | 0o700)
	if mode.Type() == fs.ModeSymlink {
		target, err := os.Readlink(name)
		return fmt.Sprintf("-> %q", target), err
	}
	if !mode.IsRegular() {
		return mode.String(), nil
	}
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := newDigester()
	_, err = io.Copy(sum, cancellable{ctx, file})
	return mode.String() + " " + sum.digest().Hex, err
}

// sweep removes the images that are no longer used, and what killed hosts left. What stays only takes space.
func (u Unpacked) sweep() {
	removeOlder := func(name string, age time.Duration) {
		if info, err := os.Lstat(name); err == nil && time.Since(info.ModTime()) > age {
			_ = os.RemoveAll(name)
		}
	}
	homes, _ := os.ReadDir(u.Dir)
	for _, entry := range homes {
		home := filepath.Join(u.Dir, entry.Name())
		if _, err := os.Lstat(filepath.Join(home, lockFile)); err != nil {
			continue
		}
		removeOlder(home, keepUnused)
		inside, _ := os.ReadDir(home)
		for _, entry := range inside {
			if strings.HasPrefix(entry.Name(), partialPrefix) {
				removeOlder(filepath.Join(home, entry.Name()), keepPartial)
			}
		}
	}
}
