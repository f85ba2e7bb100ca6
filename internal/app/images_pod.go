package app

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport/kubernetes"
)

// PodImage is an archive of the image for pods on Kubernetes.
type PodImage struct {
	File   string `json:"file"`
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

// ExportPodImage packs this host's chroot, which is all that a pod needs to reach its node's own programs.
func (a *App) ExportPodImage(ctx context.Context, path string, force bool) (*PodImage, error) {
	if _, err := os.Lstat(path); err == nil && !force {
		return nil, fmt.Errorf("%s exists: give another name, or replace it with --force", path)
	}
	file, err := atomicfile.Create(path, 0o644)
	if err != nil {
		return nil, err
	}
	defer file.Discard()
	dir, remove, err := atomicfile.TempDir()
	if err != nil {
		return nil, err
	}
	defer remove()
	chroot, err := exec.LookPath("chroot")
	if err != nil {
		// It is not on an ordinary user's PATH.
		chroot = "/usr/sbin/chroot"
	}
	image, err := images.Store{Dir: dir}.Pack(ctx, "pod", images.PackSpec{Programs: []string{chroot}})
	if err != nil {
		return nil, err
	}
	if err := image.Archive(file, kubernetes.OwnImage); err != nil {
		return nil, err
	}
	return &PodImage{path, kubernetes.OwnImage, image.Digest}, file.Commit(force)
}
