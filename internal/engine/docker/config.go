package docker

import (
	"slices"
	"strconv"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"github.com/gpu-acceptance/appliance/internal/engine"
)

// runLabel marks our containers. Its value is the run's ID.
const runLabel = "io.github.gpu-acceptance.appliance.run"

func (d *Engine) configure(
	job engine.Job, image loadedImage, files *guardFiles,
) (*container.Config, *container.HostConfig) {
	access, orders := job.Access, job.ContainerOrders()
	host := &container.HostConfig{
		NetworkMode: "host",
		CapDrop:     []string{"ALL"},
		CapAdd:      access.Capabilities,
		// SELinux would keep a container from its devices and the driver's libraries.
		SecurityOpt: []string{"no-new-privileges", "label=disable"},
		// We read the output as it comes, so a flood cannot fill the engine's disk.
		LogConfig: container.LogConfig{Type: "none"},
		ShmSize:   access.ShmBytes,
	}
	if d.info.CPUSet {
		host.CpusetCpus, host.CpusetMems = access.CPUs, access.MemoryNodes
		orders.CPUs, orders.MemoryNodes = "", ""
	}
	if access.Memlock && !d.memlockHeld.Load() {
		host.Ulimits = []*container.Ulimit{{Name: "memlock", Soft: -1, Hard: -1}}
	}
	for _, node := range access.Nodes {
		permissions := "rw"
		if slices.Contains(access.ReadOnly, node) {
			permissions = "r"
		}
		host.Devices = append(host.Devices, container.DeviceMapping{
			PathOnHost: node, PathInContainer: node, CgroupPermissions: permissions,
		})
	}
	for _, id := range access.Groups {
		host.GroupAdd = append(host.GroupAdd, strconv.Itoa(id))
	}
	for _, m := range access.Mounts {
		host.Mounts = append(host.Mounts, mount.Mount{
			Type: mount.TypeBind, Source: m.Source, Target: m.Target, ReadOnly: true,
		})
	}
	if access.Request != nil {
		request := container.DeviceRequest{Driver: access.Request.Driver, DeviceIDs: access.Request.IDs}
		if request.Driver == "nvidia" {
			request.Capabilities = [][]string{{"gpu", "compute", "utility"}}
		}
		host.DeviceRequests = []container.DeviceRequest{request}
	}

	env := job.Environment(image.env, image.path)
	config := &container.Config{
		Image:        image.id,
		Entrypoint:   files.Entrypoint(env),
		Cmd:          engine.GuardCommand(orders),
		Env:          env,
		Labels:       map[string]string{runLabel: job.Run},
		AttachStdout: true,
		AttachStderr: true,
		Healthcheck:  &container.HealthConfig{Test: []string{"NONE"}},
	}
	if !job.Process.Network {
		// MPI looks its own host up, and this name needs no DNS.
		host.NetworkMode, config.Hostname = "none", "localhost"
	}
	return config, host
}
