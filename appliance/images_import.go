package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/images"
)

func importImageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "import NAME FILE",
		Short:   "Store and pin an image that `docker save` wrote",
		Long:    "Stores and pins an image that `docker save` wrote, plain or compressed. A FILE of - is standard input.",
		Example: "  docker save my/burn:1 | appliance images import gpu-burn -",
		Args:    arguments(2, 2),
	}
	f := sourceFlags{makesLock: true}
	f.addLock(cmd)
	f.addPlatform(cmd)
	move := cmd.Flags().Bool("pin", false, "move the name's pin to this image, if it is pinned to another")
	out := newOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, saved := args[0], cmd.InOrStdin()
		store, opts, err := f.open(newProgress(cmd.ErrOrStderr()))
		if err != nil {
			return err
		}
		if name == images.Host {
			return errors.New("the host image is always the appliance's own binary: choose another name")
		}
		old, pinned := opts.Lock.Pin(name, store.Platform())
		if *move {
			old.Digest = ""
		} else if !pinned && old.How == images.Pulled {
			return pinnedElsewhere(name, old)
		}
		if args[1] != "-" {
			file, err := os.Open(args[1])
			if err != nil {
				return err
			}
			defer file.Close()
			saved = file
		}
		image, err := store.ImportPinned(cmd.Context(), name, saved, old.Digest)
		if errors.Is(err, images.ErrNotPinned) {
			return fmt.Errorf("%s: %w; to move the pin, add --pin", args[1], err)
		} else if err != nil {
			return fmt.Errorf("%s: %w", args[1], err)
		}
		if err := opts.Lock.Keep(image); err != nil {
			return err
		}
		return printImage(out, image)
	}
	return cmd
}

func pinnedElsewhere(name string, pin images.Pin) error {
	return fmt.Errorf("%s is pinned to an image that was %s, so a run would refuse this one: to move the pin, add --pin", name, pin.How)
}
