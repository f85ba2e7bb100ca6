package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func imagesCommand() *cobra.Command {
	return group("images", "List and make the images that benchmarks run in", listImagesCommand(), buildImageCommand(), packImageCommand())
}

func megabytes(image *images.Image) string { return fmt.Sprintf("%d MB", (image.Bytes+999_999)/1e6) }

func listImagesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the images that benchmarks use, and which are here", Args: arguments(0, 0)}
	out := newOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		store, err := imageStore()
		if err != nil {
			return err
		}
		stored, err := store.List()
		if err != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "appliance:", text.Safe(err.Error()))
		}
		type listed struct {
			Name    string        `json:"name"`
			Purpose string        `json:"purpose,omitempty"`
			Stored  *images.Image `json:"stored"`
		}
		var list []listed
		for _, entry := range images.Catalogue() {
			list = append(list, listed{Name: entry.Name, Purpose: entry.Purpose})
		}
		for _, image := range stored {
			if i := slices.IndexFunc(list, func(l listed) bool { return l.Name == image.Name }); i >= 0 {
				list[i].Stored = image
			} else {
				list = append(list, listed{Name: image.Name, Stored: image})
			}
		}
		table := report.Table{{"NAME", "DIGEST", "SIZE", "FOR"}}
		for _, l := range list {
			digest, size := "not here", ""
			if l.Stored != nil {
				digest, size = text.Clip(l.Stored.Digest, 19), megabytes(l.Stored)
			}
			table.Add(l.Name, digest, size, l.Purpose)
		}
		return out.print(list, table.Write)
	}
	return cmd
}

func packImageCommand() *cobra.Command {
	var spec images.PackSpec
	cmd := &cobra.Command{
		Use:   "pack NAME PROGRAM...",
		Short: "Make an image of programs on this host and the libraries that they load",
		Long: `Makes an image of programs on this host and the libraries that they load, less the driver's.
It needs no engine and no registry, and the same files always give the same digest.`,
		Example: "  appliance images pack nvbandwidth ./nvbandwidth",
		Args:    arguments(2, math.MaxInt),
	}
	cmd.Flags().StringArrayVar(&spec.With, "with", nil, "a further file or folder, such as plug-ins, kept at its `path`; repeat for more")
	out := newOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		store, err := imageStore()
		if err != nil {
			return err
		}
		spec.Programs = args[1:]
		image, err := store.Pack(cmd.Context(), args[0], spec)
		if err != nil {
			return err
		}
		return out.print(image, report.Table{{image.Name, image.Digest, megabytes(image)}}.Write)
	}
	return cmd
}
