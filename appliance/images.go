package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/progress"
	"github.com/gpu-acceptance/appliance/internal/text"
)

const pinUsage = "pin the name to this image, in place of any other"

func imagesCommand() *cobra.Command {
	return group("images", "Pin, fetch and make the images that benchmarks run in",
		listImagesCommand(), lockImagesCommand(), pullImagesCommand(),
		importImageCommand(), buildImageCommand(), packImageCommand(), exportPodImageCommand())
}

func shortDigest(digest string) string { return text.Clip(digest, 19) }

func storedTable(stored ...*images.Image) (table text.Table) {
	for _, image := range stored {
		table.Add(image.Name, image.Digest, text.MB(image.Bytes))
	}
	return table
}

func listImagesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the images, and which are pinned, here and in the engine",
		Args:  arguments(0, 0),
	}
	var sources app.Sources
	addLockFlag(cmd, &sources)
	addPlatformFlag(cmd, &sources)
	return action(cmd, func(a *app.App, _ []string, out *output) error {
		list, err := a.ListImages(cmd.Context(), sources)
		if err != nil {
			return err
		}
		return out.print(list, listedTable(list).Write)
	})
}

func listedTable(list []app.ListedImage) text.Table {
	table := text.Table{{"NAME", "PINNED", "PRESENT", "SIZE", "LOADED", "DRIVER", "FOR"}}
	for _, l := range list {
		pinned, present, size, loaded := "no", "not here", "", "unknown"
		if l.Pinned != nil {
			pinned = shortDigest(l.Pinned.Digest)
		}
		if l.Stored != nil {
			present, size = shortDigest(l.Stored.Digest)+" "+l.Stored.Origin.How, text.MB(l.Stored.Bytes)
		}
		if l.Stored != nil && l.Pinned != nil && l.Stored.Digest != l.Pinned.Digest {
			present += ", NOT THE PINNED ONE"
		}
		if l.Loaded != nil {
			loaded = yesOrNo(*l.Loaded)
		}
		table.Add(l.Name, pinned, present, size, loaded, l.LeastDriver, l.Purpose)
	}
	return table
}

func addImageChoiceFlags(cmd *cobra.Command, sources *app.Sources, choice *app.ImageChoice) {
	addSourceFlags(cmd, sources)
	cmd.Flags().StringVar(&choice.Suite, "suite", "", "the images of the suite with this `name`, or in this file")
}

func lockImagesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock [NAME...]",
		Short: "Pin images to digests",
		Long: `Pins each published image to the digests that its reference leads to, for amd64 and arm64, and each
image that you made to its content. A pin that is there is kept, and its tag is reported if it has moved.
It exits 3 if a registry could not be asked.`,
		Example: `  appliance images lock --suite order.yaml --lock order.lock
  appliance images lock --update nccl-tests --driver 580`,
		Args: arguments(0, math.MaxInt),
	}
	var r app.LockRequest
	addImageChoiceFlags(cmd, &r.Sources, &r.ImageChoice)
	cmd.Flags().BoolVar(&r.Update, "update", false, "move pins to what their references lead to now")
	cmd.Flags().BoolVar(&r.Stored, "stored", false,
		"move the named images' pins to what the store holds, with no network")
	return action(cmd, func(a *app.App, args []string, out *output) error {
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		r.Names = args
		locked, err := a.LockImages(ctx, r)
		if locked == nil {
			return err
		}
		table := text.Table{{"NAME", "PIN", "DIGEST", "PLATFORMS", "FROM"}}
		for _, l := range locked {
			platforms := strings.Join(slices.Sorted(maps.Keys(l.Platforms)), " ")
			table.Add(l.Name, l.Status, shortDigest(cmp.Or(l.Index, l.Digest)), platforms, cmp.Or(l.Reference, l.How))
		}
		return out.printPartial(locked, table.Write, err)
	})
}

func pullImagesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pull [NAME...]",
		Short: "Fetch published images by their pinned digests",
		Long: `Fetches images into the store by their pinned digests, and pins those that have none.
With no name it fetches every published one, or those of --suite, and keeps any that you made yourself.
A pull that was cut short goes on where it stopped. It exits 3 if an image could not be had.`,
		Example: `  appliance images pull nccl-tests
  appliance images pull --suite order.yaml --platform linux/arm64 --registry mirror.example.com`,
		Args: arguments(0, math.MaxInt),
	}
	var r app.PullRequest
	addImageChoiceFlags(cmd, &r.Sources, &r.ImageChoice)
	return action(cmd, func(a *app.App, args []string, out *output) error {
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		r.Names = args
		pulled, err := a.PullImages(ctx, r)
		if pulled == nil {
			return err
		}
		return out.printPartial(pulled, storedTable(pulled...).Write, err)
	})
}

func importImageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import NAME FILE",
		Short: "Store and pin an image that `docker save` wrote",
		Long: "Stores and pins an image that `docker save` wrote, plain or compressed. " +
			"A FILE of - is standard input.",
		Example: "  docker save my/burn:1 | appliance images import gpu-burn -",
		Args:    arguments(2, 2),
	}
	var r app.ImportRequest
	addLockFlag(cmd, &r.Sources)
	addPlatformFlag(cmd, &r.Sources)
	cmd.Flags().BoolVar(&r.Pin, "pin", false, "move the name's pin to this image, if it is pinned to another")
	return action(cmd, func(a *app.App, args []string, out *output) error {
		r.Name, r.Input = args[0], app.Input{File: args[1], Stdin: cmd.InOrStdin()}
		image, err := a.ImportImage(cmd.Context(), r)
		if err != nil {
			return err
		}
		return out.print(image, storedTable(image).Write)
	})
}

func packImageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pack NAME PROGRAM...",
		Short: "Make an image of programs on this host and the libraries that they load",
		Long: `Makes an image of programs on this host and the libraries that they load, less the driver's.
It needs no engine and no registry, and the same files always give the same digest.
For the image pytorch, name a Python that has PyTorch: its library and PyTorch go in too.`,
		Example: "  appliance images pack nvbandwidth ./nvbandwidth\n  appliance images pack pytorch python3",
		Args:    arguments(2, math.MaxInt),
	}
	var r app.PackRequest
	addLockFlag(cmd, &r.Sources)
	cmd.Flags().StringArrayVar(&r.With, "with", nil,
		"a further file or folder, such as plug-ins, kept at its `path`; repeat for more")
	cmd.Flags().BoolVar(&r.Pin, "pin", false, pinUsage)
	return action(cmd, func(a *app.App, args []string, out *output) error {
		r.Name, r.Programs = args[0], args[1:]
		image, err := a.PackImage(cmd.Context(), r)
		if err != nil {
			return err
		}
		return out.print(image, storedTable(image).Write)
	})
}

func exportPodImageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export-pod FILE",
		Short: "Write the small image that --kubernetes starts on each node",
		Long: `Writes an archive of an image that holds only this host's chroot, for the site's registry or its nodes.
No benchmark runs in it. Any image that has chroot will do instead: name it with --pod-image.`,
		Example: "  appliance images export-pod pod.tar",
		Args:    arguments(1, 1),
	}
	force := cmd.Flags().Bool("force", false, "replace the file if it exists")
	return action(cmd, func(a *app.App, args []string, out *output) error {
		image, err := a.ExportPodImage(cmd.Context(), args[0], *force)
		if err != nil {
			return err
		}
		return out.print(image, text.Table{{image.Name, image.Digest, image.File}}.Write)
	})
}

func buildImageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build NAME",
		Short: "Build one of the appliance's own Dockerfiles into the store",
		Long: "Builds one of the Dockerfiles inside this binary with Docker or Podman, " +
			"and puts the image in the store.\n" +
			"They are " + strings.Join(images.Buildable(), ", ") + ".",
		Example: `  appliance images build perftest
  appliance images build perftest-ascend --base CANN_IMAGE --source rdma-perftest --vendor libraries --build-arg UBNIC=1`,
		Args: arguments(1, 1), ValidArgs: images.Buildable(),
	}
	var r app.BuildRequest
	addLockFlag(cmd, &r.Sources)
	addPlatformFlag(cmd, &r.Sources)
	flags := cmd.Flags()
	pairs := flags.StringArray("build-arg", nil, "set an argument of the Dockerfile, as `KEY=VALUE`; repeat for more")
	flags.StringVar(&r.Spec.Base, "base", "", "the `image` to build on, in place of the Dockerfile's")
	flags.StringVar(&r.Spec.Source, "source", "",
		"the `folder` of MindCluster ToolBox for ascend-dmi, or of the source of rdma-perftest for perftest-ascend")
	flags.StringVar(&r.Spec.Vendor, "vendor", "",
		"for perftest-ascend, a `folder` of vendors' libraries and headers, laid out as the image's root")
	flags.BoolVar(&r.Pin, "pin", false, pinUsage)
	flags.BoolVar(&r.Spec.Offline, "offline", false,
		"use only a base that the engine holds, and give the build no network")
	flags.BoolVar(&r.Verbose, "verbose", false, "show the whole log of the build, not only its steps")
	return action(cmd, func(a *app.App, args []string, out *output) error {
		r.Spec.Name, r.Spec.Args = args[0], map[string]string{}
		for _, pair := range *pairs {
			key, value, ok := strings.Cut(pair, "=")
			if !ok {
				return fmt.Errorf("--build-arg %q has no value: write KEY=VALUE", text.Clip(pair, 80))
			}
			r.Spec.Args[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
		// The display drops lines when its reader is slow, and a build's log must be whole.
		a.Progress = func(event progress.Event) {
			fmt.Fprintln(cmd.ErrOrStderr(), text.Safe(out.display.rename(event.Message)))
		}
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		image, err := a.BuildImage(ctx, r)
		if err != nil {
			return err
		}
		return out.print(image, storedTable(image).Write)
	})
}
