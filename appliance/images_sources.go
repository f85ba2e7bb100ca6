package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// sourceFlags say where images come from, and for what host. A command adds those that it uses.
type sourceFlags struct {
	lock, mirror, ca, platform, driver string
	// makesLock allows --lock to name a file that is not there yet.
	makesLock bool
}

func (f *sourceFlags) addLock(cmd *cobra.Command) {
	cmd.Flags().Func("lock", "the `file` that pins images, in place of "+images.LockFile+" among the settings", func(path string) error {
		// An empty value, as from a script's unset variable, must not mean the usual pins.
		if f.lock = path; path == "" {
			return errors.New("name the lock's file")
		}
		return nil
	})
}

func (f *sourceFlags) addRegistry(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.mirror, "registry", "", "pull from this `mirror`, HOST[:PORT][/FOLDER], in place of each image's own registry")
	cmd.Flags().StringVar(&f.ca, "ca", "", "also trust the CA in this certificate `file`")
}

func (f *sourceFlags) addPlatform(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.platform, "platform", "", "for this `platform`, linux/amd64 or linux/arm64, in place of this host's")
}

func (f *sourceFlags) addDriver(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.driver, "driver", "", "choose images for the NVIDIA driver of this `version`, not those that run on the oldest")
}

// open reads the site's catalogue and the lock. It uses no network.
func (f *sourceFlags) open(progress *progress) (store images.Store, opts images.Options, err error) {
	settings, settingsErr := ownFolder(os.UserConfigDir)
	store, err = imageStore()
	opts = images.Options{NamedLock: f.lock, Driver: strings.TrimSpace(f.driver), Log: progress.Note, Progress: progress.download}
	if err := cmp.Or(err, settingsErr, images.CheckDriver(opts.Driver)); err != nil {
		return store, opts, err
	}
	if f.platform != "" {
		platform, err := images.ParsePlatform(f.platform)
		if err != nil {
			return store, opts, err
		}
		store = store.For(platform)
	}
	// A slip in the name must not leave everything unpinned.
	if _, err := os.Stat(f.lock); f.lock != "" && !f.makesLock && errors.Is(err, os.ErrNotExist) {
		return store, opts, fmt.Errorf("there is no lock %s: check the name, or make it with `appliance images lock --lock %[1]s`", f.lock)
	}
	site, err := images.OpenSite(filepath.Join(settings, images.SiteFile))
	if err != nil {
		return store, opts, err
	}
	opts.Catalogue = site.Catalogue
	if opts.Lock, err = images.OpenLock(cmp.Or(f.lock, filepath.Join(settings, images.LockFile))); err != nil {
		return store, opts, err
	}
	opts.Registry, err = images.NewRegistry(cmp.Or(f.mirror, site.Registry), cmp.Or(f.ca, site.CA))
	return store, opts, err
}

// download shows a bar on a terminal, and a line now and then anywhere else.
func (p *progress) download(label string, total int64, done func() int64) (stop func()) {
	if p.terminal == nil {
		p.Note(fmt.Sprintf("%s: %s to fetch", label, text.MB(total)))
		return every(10*time.Second, func() { p.Note(fmt.Sprintf("%s: %s of %s", label, text.MB(done()), text.MB(total))) })
	}
	bars := p.newBars()
	// One more than there is, since a bar that is full ends, and a damaged blob is fetched again.
	bar := bars.AddBar(total+1, mpb.BarWidth(30),
		mpb.PrependDecorators(decor.Name(label+" ")),
		mpb.AppendDecorators(decor.Any(func(s decor.Statistics) string { return text.MB(s.Current) + " of " + text.MB(total) })))
	stopTicks := every(100*time.Millisecond, func() { bar.SetCurrent(done()) })
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bars = bars
	return func() {
		stopTicks()
		p.mu.Lock()
		defer p.mu.Unlock()
		bar.SetCurrent(done())
		bar.Abort(false)
		bars.Wait()
		p.bars = nil
	}
}
