package images

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// needs adds what it takes to run or load a file: its interpreter and libraries.
func (g *gatherer) needs(file string, obj object, loaded []string) error {
	if obj.script != nil && !g.plugInsMayFail {
		if err := g.interpreter(obj.script); err != nil {
			return fmt.Errorf("script %s: %w", file, err)
		}
	}
	if !obj.dynamic {
		return nil
	}
	loader := cmp.Or(obj.loader, g.loader)
	if loader == "" {
		shell, err := inspect("/bin/sh")
		if loader = shell.loader; err != nil || loader == "" {
			return fmt.Errorf("%s is a library, and no program names a loader for it", file)
		}
	}
	g.loader = cmp.Or(g.loader, loader)
	if _, err := g.keep(absolute(loader)); err != nil {
		return fmt.Errorf("%s needs the loader %s: %w", file, loader, err)
	}
	libraries, err := trace(g.ctx, loader, file, loaded)
	if err != nil && g.plugInsMayFail {
		return g.ctx.Err()
	} else if err != nil {
		return err
	}
	for _, lib := range libraries {
		if err := g.library(lib); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	return nil
}

func (g *gatherer) library(lib library) error {
	// Resolve ".." first: $ORIGIN/../lib would add the program's own folder to the image.
	if up := strings.LastIndex(lib.path, "/../"); up >= 0 {
		above, err := filepath.EvalSymlinks(lib.path[:up+3])
		if err != nil {
			return err
		}
		lib.path = path.Join(above, lib.path[up+3:])
	}
	file, err := g.keep(lib.path)
	if err != nil || strings.Contains(lib.soname, "/") {
		return err
	}
	if other, known := g.sonames[lib.soname]; known {
		if other != file {
			return twoCopies(lib.soname, other, file)
		}
		return nil
	}
	g.sonames[lib.soname] = file
	dir := g.base.resolve(path.Dir(lib.path))
	if strings.ContainsAny(dir, ":;") {
		return fmt.Errorf("%s cannot be named in LD_LIBRARY_PATH: rename the folder", dir)
	}
	if lib.soname == "libc.so.6" {
		g.libcDir = dir
		g.libraryDirs = slices.DeleteFunc(g.libraryDirs, func(d string) bool { return d == dir })
	}
	if dir != g.libcDir && !slices.Contains(g.libraryDirs, dir) {
		g.libraryDirs = append(g.libraryDirs, dir)
	}
	return nil
}

func twoCopies(soname, one, other string) error {
	return fmt.Errorf("%s is both %s and %s, and an image has one search path: "+
		"put the folder of the one to use first in LD_LIBRARY_PATH, or pack two images", soname, one, other)
}

// companions adds parts of the C library even if no program links them. glibc opens
// some of them by itself, and the driver's libraries, which are mounted later, need the rest.
func (g *gatherer) companions() error {
	if g.libcDir == "" {
		return nil
	}
	for _, soname := range []string{
		"libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1", "libgcc_s.so.1",
		"libnss_files.so.2", "libnss_dns.so.2", "libresolv.so.2",
	} {
		file := path.Join(g.libcDir, soname)
		if _, err := os.Stat(file); err == nil && g.sonames[soname] == "" {
			if err := g.library(library{soname, file}); err != nil {
				return err
			}
		}
	}
	return nil
}

// environment gives the image's search paths, once it is sure that they lead
// each soname to the file that the loader chose on this host.
func (g *gatherer) environment() ([]string, error) {
	standard := strings.Split(UsualPath, ":")
	for _, dir := range g.pathDirs {
		if !slices.Contains(standard, dir) {
			standard = slices.Insert(standard, 2, dir)
		}
	}
	env := []string{"PATH=" + strings.Join(standard, ":")}
	search := slices.Clone(g.libraryDirs)
	if g.libcDir != "" {
		search = append(search, g.libcDir)
	}
	for _, soname := range slices.Sorted(maps.Keys(g.sonames)) {
		for _, dir := range search {
			file := g.base.resolve(path.Join(dir, soname))
			if file == g.sonames[soname] {
				break
			}
			if g.base[file].source != "" {
				return nil, twoCopies(soname, g.sonames[soname], file)
			}
		}
	}
	if len(search) > 0 {
		env = append(env, "LD_LIBRARY_PATH="+strings.Join(search, ":"))
	}
	return env, nil
}
