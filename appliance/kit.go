package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/text"
	"github.com/gpu-acceptance/appliance/manifests"
)

func kitCommand() *cobra.Command {
	return group("kit", "Carry a suite, its images and the appliance to a host with no network",
		createKitCommand(), checkKitCommand())
}

func createKitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create KIT",
		Short: "Write one signed file with the appliance, a suite and all its images",
		Long: `Writes one signed file with the appliance, a suite and all its images, and beside it the binary and a page of instructions.
Images that are not here are pulled or built. It exits 3 if one cannot be had.`,
		Example: "  appliance kit create --suite order.yaml kit.tar\n" +
			"  appliance kit create --without npu --driver 570 --with-engine docker-28.5.2.tgz --split fat32 kit.tar",
		Args: arguments(1, 1),
	}
	var r app.KitRequest
	addSourceFlags(cmd, &r.Sources)
	addKeyFlag(cmd, &r.Key)
	addOfflineFlag(cmd, &r.Offline)
	flags := cmd.Flags()
	flags.StringVar(&r.Suite, "suite", manifests.DefaultSuite, "a built-in suite's `name`, or a file")
	flags.StringSliceVar(&r.Without, "without", nil,
		"leave out these `images`, or those for hardware that the site lacks: gpu, npu, rdma")
	flags.StringVar(&r.Binary, "binary", "", "carry the appliance in this `file`, as another platform needs")
	flags.StringVar(&r.Engine, "with-engine", "", "carry Docker from its static `tarball`, for a host that has none")
	flags.StringVar(&r.Split, "split", "",
		"write parts of this `size`, such as 2GiB, or for fat32, cd, dvd, dvd-dl or bd")
	flags.BoolVar(&r.Force, "force", false, "replace a kit of that name")
	return action(cmd, func(a *app.App, args []string, out *output) error {
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		r.Path = args[0]
		result, err := a.CreateKit(ctx, r)
		if err != nil {
			return err
		}
		return out.print(result, func(w io.Writer) { writeKit(w, result) })
	})
}

func checkKitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check KIT",
		Short: "Check that a kit's bytes are whole, and who signed them",
		Long: `Reads all of a kit, given its name or its first part.
It exits 0 if the kit is whole and a trusted key signed it, and 4 if not.`,
		Args: arguments(1, 1),
	}
	var pubkey *string
	addPubkeyFlag(cmd, &pubkey)
	return action(cmd, func(a *app.App, args []string, out *output) error {
		result, err := a.CheckKit(cmd.Context(), args[0], pubkey)
		if result == nil {
			return err
		}
		return out.printPartial(result, func(w io.Writer) { writeKit(w, result) }, err)
	})
}

func writeKit(w io.Writer, r *app.KitResult) {
	if !r.Intact {
		text.Table{{"Kit", r.Path}, {"Result", "NOT VERIFIED"}}.Write(w)
		return
	}
	size := text.MB(r.Bytes)
	if len(r.Files) > 1 {
		size += fmt.Sprintf(" in %d parts, %s to %s", len(r.Files), r.Files[0], r.Files[len(r.Files)-1])
	}
	driver, engine := "none is known", "none: the host needs Docker, Podman or Apptainer"
	if r.Driver != "" {
		driver = "NVIDIA " + r.Driver
	}
	if r.Engine {
		engine = "its own, for a host that has none"
	}
	head := text.Table{
		{"Kit", r.Path}, {"ID", r.ID}, {"Signer", r.Signer.String()}, {"Suite", r.Suite}, {"Platform", r.Platform},
		{"Size", size}, {"Least driver", driver}, {"Engine", engine},
	}
	if r.Tools != nil {
		head.Add("Host tools", strings.Join(r.Tools.Programs, ", "))
	}
	if len(r.Without) > 0 {
		head.Add("Left out", strings.Join(r.Without, ", "))
	}
	switch {
	case r.Beside != nil:
		head.Add("Beside it", strings.Join(r.Beside, ", "))
	case r.OK:
		head.Add("Result", "intact, signed by a trusted key")
	default:
		head.Add("Result", "intact, signer not yet trusted")
	}
	head.Write(w)
	if len(r.Images) > 0 {
		table := text.Table{{"IMAGE", "DIGEST", "SIZE", "DRIVER", "FROM"}}
		for _, image := range r.Images {
			from := cmp.Or(image.Reference, image.How)
			table.Add(image.Name, shortDigest(image.Digest), text.MB(image.Bytes), image.Driver, from)
		}
		fmt.Fprintln(w)
		table.Write(w)
	}
}
