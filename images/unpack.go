package images

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// The library's mutate.Extract does not do this file's job. It checks no uncompressed layer against the
// configuration, reads the layers from the top down, and writes no files.

// In a layer, these names stand for deletions from the layers below.
const (
	whiteoutPrefix = ".wh."
	opaqueMarker   = ".wh..wh..opq"
)

// unpack writes the image's files into an empty folder, as any user may: with no owners, devices or setuid bits.
// After an error the folder must be thrown away, since a layer's digest is known only at its end.
func (i *Image) unpack(ctx context.Context, root *os.Root) error {
	if len(i.manifest.Layers) != len(i.Layers) {
		return fmt.Errorf("its manifest has %d layers, and its configuration %d", len(i.manifest.Layers), len(i.Layers))
	}
	for n, layer := range i.manifest.Layers {
		if err := i.unpackLayer(ctx, root, layer.Digest, i.Layers[n]); err != nil {
			return err
		}
	}
	return nil
}

func (i *Image) unpackLayer(ctx context.Context, root *os.Root, digest v1.Hash, uncompressed string) error {
	blob, err := i.OpenBlob(digest)
	if err != nil {
		return err
	}
	defer blob.Close()
	packed, sum := cancellable{ctx, blob}, newDigester()
	plain, _, err := Decompress(packed)
	if err == nil {
		content := io.TeeReader(plain, sum)
		if err = applyLayer(root, content); err == nil {
			_, err = io.Copy(io.Discard, content)
		}
		plain.Close()
	}
	// The blob's own check comes with its last read. Damage is the cause, and a broken archive only its effect.
	if _, damage := io.Copy(io.Discard, packed); damage != nil {
		return damage
	}
	if err == nil && sum.digest().String() != uncompressed {
		err = fmt.Errorf("its content is %s, and the image's configuration names %s", sum.digest(), uncompressed)
	}
	if err != nil {
		return fmt.Errorf("layer %s: %w", digest, err)
	}
	return nil
}

// layerWriter puts one layer over those below. Its paths are absolute, and pass through no link.
type layerWriter struct {
	root *os.Root
	// own holds what this layer has written, with the folders above. A deletion leaves those alone.
	own    map[string]bool
	buffer []byte
}

func applyLayer(root *os.Root, layer io.Reader) error {
	w := layerWriter{root, map[string]bool{}, make([]byte, copyBuffer)}
	for members := tar.NewReader(layer); ; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := w.apply(header, members); err != nil {
			return err
		}
	}
}

// place follows the links among a name's folders as the container will, for which "/" is the image's root.
func (w layerWriter) place(name string) (string, error) {
	name = path.Clean("/" + name)
	dir, err := follow(path.Dir(name), func(step string) (string, error) {
		link, _ := w.root.Readlink("." + step)
		return link, nil
	})
	return path.Join(dir, path.Base(name)), err
}

func (w layerWriter) apply(header *tar.Header, content io.Reader) error {
	name, err := w.place(header.Name)
	if err != nil || name == "/" || header.Typeflag == tar.TypeXGlobalHeader {
		return err
	}
	dir, base := path.Dir(name), path.Base(name)
	if base == opaqueMarker {
		return w.empty(dir)
	}
	if gone, ok := strings.CutPrefix(base, whiteoutPrefix); ok {
		if gone == "" || gone == "." || gone == ".." {
			return fmt.Errorf("%q deletes no file", name)
		}
		return w.remove(path.Join(dir, gone))
	}
	for step := name; !w.own[step]; step = path.Dir(step) {
		w.own[step] = true
	}
	old, err := w.root.Lstat("." + name)
	switch {
	case err != nil:
		err = w.root.MkdirAll("."+dir, 0o755)
	case old.IsDir() && header.Typeflag == tar.TypeDir:
		return nil
	default:
		err = w.root.RemoveAll("." + name)
	}
	if err != nil {
		return err
	}
	return w.create("."+name, header, content)
}

func (w layerWriter) create(name string, header *tar.Header, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir:
		// Whatever the image says, the owner must be able to read the tree, and to remove it.
		return w.root.Mkdir(name, 0o755)
	case tar.TypeSymlink:
		return w.root.Symlink(header.Linkname, name)
	case tar.TypeLink:
		target, err := w.place(header.Linkname)
		if err != nil {
			return err
		}
		return w.root.Link("."+target, name)
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		return nil
	}
	mode := fs.FileMode(0o644)
	if header.Mode&0o111 != 0 {
		mode = 0o755
	}
	file, err := w.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, w.buffer)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	// Python uses a compiled module only if its source has the time that it was compiled from.
	return w.root.Chtimes(name, header.ModTime, header.ModTime)
}

// remove deletes what the layers below have at a path.
func (w layerWriter) remove(name string) error {
	if w.own[name] {
		return w.empty(name)
	}
	return w.root.RemoveAll("." + name)
}

// empty deletes what the layers below have in a folder.
func (w layerWriter) empty(dir string) error {
	if info, err := w.root.Lstat("." + dir); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // There is nothing to delete.
	}
	entries, err := fs.ReadDir(w.root.FS(), path.Clean("."+dir))
	for _, entry := range entries {
		err = errors.Join(err, w.remove(path.Join(dir, entry.Name())))
	}
	return err
}
