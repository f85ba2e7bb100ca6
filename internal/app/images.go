package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/progress"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

// Sources say where images come from, and for what host. An empty field means the user's settings, or this host.
type Sources struct {
	// Lock is the file that pins images.
	Lock string
	// Registry is a mirror to pull from, and CA is the file of a further certificate to trust.
	Registry, CA     *string
	Platform, Driver string
}

// imageSource is an image store, and the pins and registry that fill it.
type imageSource struct {
	store images.Store
	images.Options
}

// openSources is openOrStartLock for a command that only reads the lock.
func (a *App) openSources(s Sources) (imageSource, error) {
	// A mistyped name must not leave everything unpinned.
	if _, err := os.Stat(s.Lock); s.Lock != "" && errors.Is(err, os.ErrNotExist) {
		return imageSource{}, fmt.Errorf("there is no lock %s: check the name, "+
			"or make it with `appliance images lock --lock %[1]s`", s.Lock)
	}
	return a.openOrStartLock(s)
}

// openOrStartLock reads the site's catalogue and the lock, whose file need not exist yet. It uses no network.
func (a *App) openOrStartLock(s Sources) (source imageSource, err error) {
	source.Options = images.Options{
		NamedLock: s.Lock, Driver: strings.TrimSpace(s.Driver), Log: a.Progress.Note, Progress: a.download,
	}
	if source.store, err = a.ImageStore(); err != nil {
		return source, err
	}
	settings, err := a.Settings.Path()
	if err != nil {
		return source, err
	}
	if err := images.CheckDriver(source.Driver); err != nil {
		return source, err
	}
	if s.Platform != "" {
		platform, err := images.ParsePlatform(s.Platform)
		if err != nil {
			return source, err
		}
		source.store = source.store.For(platform)
	}
	site, err := images.OpenSite(filepath.Join(settings, images.SiteFile))
	if err != nil {
		return source, err
	}
	source.Catalogue = site.Catalogue
	if source.Lock, err = images.OpenLock(cmp.Or(s.Lock, filepath.Join(settings, images.LockFile))); err != nil {
		return source, err
	}
	mirror, ca := cmp.Or(valueOr(s.Registry, ""), site.Registry), cmp.Or(valueOr(s.CA, ""), site.CA)
	source.Registry, err = images.NewRegistry(mirror, ca)
	return source, err
}

// download shows a download through a.Download, or else as a note now and then.
func (a *App) download(label string, total int64, done func() int64) (stop func()) {
	if a.Download != nil {
		return a.Download(label, total, done)
	}
	a.note("%s: %s to fetch", label, text.MB(total))
	return progress.Every(10*time.Second, func() { a.note("%s: %s of %s", label, text.MB(done()), text.MB(total)) })
}

func (s imageSource) pin(name string) (images.Pin, bool) { return s.Lock.Pin(name, s.store.Platform()) }

// published reports whether the image comes from a registry.
func published(opts images.Options, name string) bool {
	if opts.Lock.Has(name) {
		pin, _ := opts.Lock.Pin(name, "")
		return pin.How == images.Pulled
	}
	return len(opts.Entry(name).References) > 0
}

// madeByUser is false of an image that was pulled, or that a run compiled.
func madeByUser(image *images.Image) bool {
	return image != nil && image.Origin.Local() && !image.Compiled()
}

func howToMake(name string) string {
	if slices.Contains(images.Buildable(), name) {
		return "make it with `appliance images build " + name + "`"
	}
	return "make it with `appliance images pack` or `appliance images import`"
}

func pinnedElsewhere(name string, pin images.Pin) error {
	return fmt.Errorf("%s is pinned to an image that was %s, so a run would refuse this one: "+
		"to move the pin, add --pin", name, pin.How)
}

// ImageChoice names images by Names or by a Suite. With neither it means all that are published, pinned or stored.
type ImageChoice struct {
	Names []string
	Suite string
}

// choose gives the chosen names, sorted and without the host's image.
func (s imageSource) choose(c ImageChoice) ([]string, error) {
	known := s.Lock.Names()
	stored, _ := s.store.List()
	for _, image := range stored {
		known = append(known, image.Name)
	}
	wanted := slices.Clone(known)
	for _, entry := range s.Entries() {
		known = append(known, entry.Name)
		if len(entry.References) > 0 {
			wanted = append(wanted, entry.Name)
		}
	}
	slices.Sort(known)
	known = slices.Compact(known)

	switch {
	case len(c.Names) > 0 && c.Suite != "":
		return nil, errors.New("give names or --suite, not both")
	case len(c.Names) > 0:
		wanted = slices.Clone(c.Names)
		for i := range wanted {
			if err := manifests.Choose("image", &wanted[i], known...); err != nil {
				return nil, err
			}
		}
		if slices.Contains(wanted, images.Host) {
			return nil, errors.New("the host image is the appliance's own binary, and each run packs it: leave it out")
		}
	case c.Suite != "":
		suite, err := LoadSuite(c.Suite)
		if err != nil {
			return nil, err
		}
		wanted = nil
		for _, entry := range slices.Concat(suite.Entries, suite.Cluster) {
			wanted = append(wanted, entry.Benchmark.Needs().Image)
		}
	}
	slices.Sort(wanted)
	return slices.DeleteFunc(slices.Compact(wanted), func(name string) bool { return name == images.Host }), nil
}

// forEachImage goes on after a failure, and then names all that failed. done is a word such as "pulled".
func (a *App) forEachImage(ctx context.Context, names []string, done string, do func(name string) error) error {
	var failed []string
	for _, name := range names {
		err := context.Cause(ctx)
		if err == nil {
			err = do(name)
		}
		if err != nil {
			a.note("%s: %v", name, err)
			failed = append(failed, name)
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return Incomplete.Errorf("%s could not be %s (%s); the same command goes on from here",
		text.Count(len(failed), "image"), done, strings.Join(failed, ", "))
}
