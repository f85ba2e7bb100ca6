package kit

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// instructions is the page for the engineer, who has no manual in the room.
func instructions(made *Summary, to Target, binarySHA256 string, signer keys.Public) string {
	word := func(path string) string { return text.ShellWord("./" + filepath.Base(path)) }
	kit, binary := word(made.Files[0]), word(to.Binary())
	files := filepath.Base(made.Files[0])
	if n := len(made.Files); n > 1 {
		files = fmt.Sprintf("%s to %s (all %d in one folder; do not join them)",
			files, filepath.Base(made.Files[n-1]), n)
	}
	needs := []string{made.Platform}
	if made.Driver != "" {
		needs = append(needs, "NVIDIA driver "+made.Driver+" or later")
	}
	if made.Engine {
		needs = append(needs, "no Docker (the kit has its own)")
	} else {
		needs = append(needs, "Docker or Podman, running, or Apptainer")
	}
	if !slices.Contains(made.Without, "rdma") && (made.Tools == nil || !slices.Contains(made.Tools.Programs, "mstlink")) {
		needs = append(needs, "mstflint or MFT, if it has NVIDIA RDMA adapters")
	}
	return fmt.Sprintf(`Acceptance test: suite %s

Kit       %s
ID        %s
Signer    %s
The host  %s

On the server, go to the folder that holds this page. No network is needed.

1. Copy the program, since a FAT stick or a disc may not let it run. Its SHA-256 is
   %[6]s.

     install -m 755 %[7]s /var/tmp/appliance
     sha256sum /var/tmp/appliance

2. See that the kit is whole and the server is ready. Compare the ID and signer with those above.

     sudo /var/tmp/appliance doctor --kit %[8]s

3. Run the test. Add --key FILE to sign with a key that you brought; without it,
   a key is made on the server and stays there.

     sudo /var/tmp/appliance run --kit %[8]s --bundle /var/tmp/acceptance.tgz

   If the customer sent a challenge, add --challenge FILE to the commands of steps 2 and 3.
   A run without it does not answer their order.

   For a cluster, add --hosts FILE to both, with one node's name on each line of FILE. Under sudo,
   root must reach every node by ssh with no password. The nodes need no copy of the kit.
   In a Slurm allocation, give --slurm instead, and on Kubernetes --kubernetes.
   Where you have Apptainer and no root, leave out sudo; step 2 then names what cannot be read.

   If it is cut short, give the same command with --resume.
   It exits 0 for PASS, 1 for FAIL, 3 for INCOMPLETE and 4 for a damaged kit.

4. Take /var/tmp/acceptance.tgz with you, and tell the customer the signer's fingerprint that the run printed.
`, text.Safe(made.Suite), files, made.ID, signer.Fingerprint(), strings.Join(needs, "; "), binarySHA256, binary, kit)
}
