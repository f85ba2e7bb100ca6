package apptainer

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/engine"
)

// arguments gives Apptainer's command line. work is an empty folder for all that the container may write.
func (a *Engine) arguments(job engine.Job, image preparedImage, work string, env []string) ([]string, error) {
	access := job.Access
	if access.Request != nil {
		return nil, errors.New("apptainer takes GPUs only with --passthrough manual")
	}
	args := []string{
		// The guard is the first process, so that its end is the end of all.
		"--silent", "exec", "--containall", "--no-init", "--no-eval", "--no-umask",
		// The site's configuration may add every GPU, and the site's own folders.
		"--no-nv", "--no-rocm", "--no-mount", "hostfs,bind-paths,home,cwd,tmp",
		"--pwd", cmp.Or(image.workingDir, "/"),
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-privs", "--add-caps", strings.Join(access.Capabilities, ","))
	}
	readOnly := slices.Concat(a.guard.Files, access.Mounts)
	if !job.Process.Network && !a.sharedNetwork {
		// MPI looks its own host up, and this name needs no DNS.
		args = append(args, "--net", "--network", "none", "--hostname", "localhost")
	} else if _, err := os.Stat("/etc/hosts"); err == nil {
		readOnly = append(readOnly, record.Mount{Source: "/etc/hosts", Target: "/etc/hosts"})
	}

	tmp, scratch := filepath.Join(work, "tmp"), filepath.Join(work, "scratch")
	if err := errors.Join(os.Mkdir(tmp, 0o700), os.Mkdir(scratch, 0o700)); err != nil {
		return nil, err
	}
	hidden, err := underTmp(image.root, tmp)
	if err != nil {
		return nil, err
	}
	args = slices.Concat(args, bind(tmp, "/tmp", ""), bind(scratch, engine.ScratchDir, ""))
	for _, mount := range slices.Concat(hidden, readOnly) {
		args = append(args, bind(mount.Source, mount.Target, ",ro")...)
	}
	// /dev holds no other device of the host's.
	for _, node := range access.Nodes {
		args = append(args, bind(node, node, "")...)
	}
	orders := job.ContainerOrders()
	orders.Tethered = true
	return slices.Concat(args, []string{image.root}, a.guard.Entrypoint(env), engine.GuardCommand(orders)), nil
}

// bind quotes as CSV does, since a path may hold the commas and colons at which --bind splits.
func bind(source, target, options string) []string {
	quoted := func(field string) string { return `"` + strings.ReplaceAll(field, `"`, `""`) + `"` }
	return []string{"--mount", "type=bind," + quoted("source="+source) + "," + quoted("destination="+target) + options}
}

// underTmp brings back what the image has in /tmp, which the container's own would hide.
// A packed image has its libraries there if the host had.
func underTmp(root, tmp string) (mounts []record.Mount, err error) {
	entries, err := os.ReadDir(filepath.Join(root, "tmp"))
	for _, entry := range entries {
		source, point := filepath.Join(root, "tmp", entry.Name()), filepath.Join(tmp, entry.Name())
		// A mount would follow the link on the host.
		if target, notLink := os.Readlink(source); notLink == nil {
			err = errors.Join(err, os.Symlink(target, point))
			continue
		}
		// Apptainer makes no mount point for a path that the image has.
		if entry.IsDir() {
			err = errors.Join(err, os.Mkdir(point, 0o700))
		} else {
			err = errors.Join(err, os.WriteFile(point, nil, 0o600))
		}
		mounts = append(mounts, record.Mount{Source: source, Target: "/tmp/" + entry.Name()})
	}
	return mounts, err
}
