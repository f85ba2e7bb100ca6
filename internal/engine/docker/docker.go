// Package docker runs containers through the Docker Engine API, which Podman serves too.
// It is the only importer of the Docker client.
package docker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/engine"
)

// Kind is the line in the list of engines.
func Kind() engine.Kind {
	return engine.Kind{
		Name:        record.EngineDocker,
		Help:        "docker (which is Podman too)",
		Setup:       "Install Docker or start Podman's socket, and run as a user who may use it. Or bring a kit with an engine.",
		Open:        open,
		OpenBuilder: func(ctx context.Context) (engine.Builder, error) { return connectFirst(ctx) },
		Tidy:        clearPrivate,
	}
}

// Engine is a connection to Docker or Podman.
type Engine struct {
	client *client.Client
	info   system.Info
	about  record.Engine
	guard  func() (*guardFiles, error)
	loaded map[string]loadedImage
	// closed removes a private engine.
	closed func()

	memlockHeld atomic.Bool
	// silent is set once the engine has failed to answer about an image, so that we wait for it only once.
	silent atomic.Bool
}

// answerLimit is how long the engine has to answer a question.
const answerLimit = 30 * time.Second

// open uses the host's engine, or else starts the kit's own.
func open(ctx context.Context, opts engine.Options) (engine.Engine, error) {
	var d *Engine
	var err error
	if cgroupParent() != "" {
		if opts.Private == nil {
			return nil, errors.New("a pod uses only a kit's engine, since the node's own Docker would outlive it")
		}
		d, err = private(*opts.Private).start(ctx)
	} else if d, err = connectFirst(ctx); err != nil && opts.Private != nil {
		opts.Private.Log("The host's engine is not used: " + err.Error())
		d, err = private(*opts.Private).start(ctx)
	}
	if err != nil {
		return nil, err
	}
	d.guard = sync.OnceValues(func() (*guardFiles, error) { return packGuard(opts.Self) })
	return d, nil
}

// cgroupParent is set in a pod, whose containers must end with it. Only the kit's engine can keep them there.
// The path is relative, so runc puts it in the caller's cgroup or, with version 2, beside that: in the pod's either way.
func cgroupParent() string { return os.Getenv("APPLIANCE_ENGINE_CGROUP") }

// private is a kit's own Docker.
type private engine.Private

// connectFirst reaches the engine that DOCKER_HOST names, or else the first of the usual sockets that answers.
func connectFirst(ctx context.Context) (*Engine, error) {
	var first error
	for _, socket := range sockets() {
		d, err := connect(ctx, socket)
		if err == nil {
			return d, nil
		}
		// The error of a socket that exists is more useful than "not found".
		if first == nil || errors.Is(first, errNoSocket) && !errors.Is(err, errNoSocket) {
			first = err
		}
	}
	return nil, first
}

func sockets() []string {
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		return []string{host}
	}
	found := []string{"unix:///var/run/docker.sock", "unix:///run/podman/podman.sock"}
	if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
		found = append(found, "unix://"+filepath.Join(dir, "docker.sock"),
			"unix://"+filepath.Join(dir, "podman", "podman.sock"))
	}
	return found
}

var errNoSocket = errors.New("no container engine was found")

func connect(ctx context.Context, host string) (*Engine, error) {
	socket, local := strings.CutPrefix(host, "unix://")
	if !local {
		return nil, fmt.Errorf("DOCKER_HOST is %s, but the benchmarks must run on the host that is fingerprinted; "+
			"give a unix:// socket", host)
	}
	// Dial by hand first, since the client's errors hide their cause.
	conn, err := net.Dial("unix", socket)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%w at %s", errNoSocket, socket)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("this user may not use the engine at %s; use sudo, or join the docker group", socket)
	case err != nil:
		return nil, fmt.Errorf("the engine at %s is not running; start it", socket)
	}
	conn.Close()

	api, err := client.NewClientWithOpts(client.WithHost(host), client.WithAPIVersionNegotiation())
	if err != nil {
		return nil, err
	}
	d := &Engine{client: api, loaded: map[string]loadedImage{}}
	if err := d.greet(ctx); err != nil {
		d.Close()
		return nil, fmt.Errorf("the engine at %s cannot be used: %w", socket, err)
	}
	return d, nil
}

func (d *Engine) greet(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	version, err := d.client.ServerVersion(ctx)
	if err != nil {
		return err
	}
	if d.info, err = d.client.Info(ctx); err != nil {
		return err
	}
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	if err == nil && strings.TrimSpace(string(release)) != d.info.KernelVersion {
		return fmt.Errorf("it runs on another kernel (%s), so its containers would not test this host",
			d.info.KernelVersion)
	}
	d.about = record.Engine{
		Kind: record.EngineDocker, Product: "Docker", Version: version.Version, API: d.client.ClientVersion(),
	}
	for _, component := range version.Components {
		if strings.Contains(component.Name, "Podman") {
			d.about.Product = "Podman"
		}
	}
	return nil
}

// Describe implements engine.Engine.
func (d *Engine) Describe() record.Engine { return d.about }

// OffersCDI implements engine.Engine.
func (d *Engine) OffersCDI() bool { return len(d.info.CDISpecDirs) > 0 || d.about.Product == "Podman" }

// Warnings implements engine.Engine.
func (d *Engine) Warnings() []string {
	if d.memlockHeld.Load() {
		return []string{"The engine may not lift the limit on locked memory, " +
			"so containers were held to its hard limit. Set LimitMEMLOCK=infinity in its systemd unit."}
	}
	return nil
}

// Close implements engine.Engine.
func (d *Engine) Close() {
	d.client.Close()
	if d.closed != nil {
		d.closed()
	}
}
