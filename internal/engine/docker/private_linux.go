package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/gpu-acceptance/appliance/internal/children"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// daemonLimit is how long each daemon has to open its socket.
const daemonLimit = 90 * time.Second

// start unpacks and starts the engine. It makes no bridge and no firewall rule, and Close removes all of it.
func (p private) start(ctx context.Context) (_ *Engine, err error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("no container engine answers, and only root can start the kit's own: run with sudo")
	}
	clearPrivate(p.Log)
	home, err := p.settle()
	if err != nil {
		return nil, err
	}
	running := &daemons{home: home}
	stop := func() {
		running.stop()
		if err := home.remove(); err != nil {
			p.Log(fmt.Sprintf("Could not remove the kit's engine from %s: %v. The next run tries again", home.dir, err))
		}
	}
	defer func() {
		if err != nil {
			stop()
		}
	}()
	p.Log("Starting the kit's own engine in " + home.dir)
	for name, write := range p.Files {
		if err := os.MkdirAll(filepath.Dir(home.path(name)), 0o700); err != nil {
			return nil, err
		}
		if err := write(home.path(name), 0o700); err != nil {
			return nil, err
		}
	}
	if err := running.startAll(ctx); err != nil {
		return nil, err
	}
	d, err := connect(ctx, "unix://"+home.path("docker.sock"))
	if err != nil {
		return nil, err
	}
	d.about.Private, d.closed = true, stop
	return d, nil
}

// daemons are the running parts of a private engine.
type daemons struct {
	home  *privateHome
	stops []func()
}

func (d *daemons) startAll(ctx context.Context) error {
	at := d.home.path
	// Left to itself, dockerd would use a containerd that it finds running, such as that of Kubernetes.
	const containerdConfig = `version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
`
	if err := os.WriteFile(at("containerd.toml"), []byte(containerdConfig), 0o600); err != nil {
		return err
	}
	settings := map[string]any{}
	if parent := cgroupParent(); parent != "" {
		// systemd's driver would start each container outside the pod.
		settings["cgroup-parent"], settings["exec-opts"] = parent, []string{"native.cgroupdriver=cgroupfs"}
		// The memory test must see the limit that the kubelet puts on all pods together.
		settings["default-cgroupns-mode"] = "host"
	}
	daemonConfig, _ := json.Marshal(settings)
	if err := os.WriteFile(at("daemon.json"), daemonConfig, 0o600); err != nil {
		return err
	}
	// If we are killed, dockerd stops its containers, and needs containerd for that.
	err := d.start(ctx, "containerd", func() bool { return listens(at("containerd.sock")) }, 0,
		"--config", at("containerd.toml"), "--address", at("containerd.sock"),
		"--root", at("containerd"), "--state", at("state"))
	if err != nil {
		return err
	}
	return d.start(ctx, "dockerd", func() bool { return answers(ctx, at("docker.sock")) }, syscall.SIGTERM,
		"--config-file", at("daemon.json"), "--host", "unix://"+at("docker.sock"),
		"--containerd", at("containerd.sock"),
		"--pidfile", at("pid"), "--data-root", at("data"), "--exec-root", at("exec"), "--group", "0",
		"--bridge=none", "--iptables=false", "--ip6tables=false",
		"--ip-forward=false", "--ip-masq=false", "--userland-proxy=false")
}

// start runs a daemon, and waits until it is ready.
func (d *daemons) start(
	ctx context.Context, name string, ready func() bool, atOurDeath syscall.Signal, args ...string,
) error {
	at := d.home.path
	log, err := os.Create(at(name + ".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	// After Ctrl-C the engine is still needed, to remove the containers.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	cmd := exec.CommandContext(life, at("bin/"+name), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = d.home.dir, log, log
	cmd.Env = []string{
		"PATH=" + at("bin") + ":" + os.Getenv("PATH") + ":/usr/sbin:/usr/bin:/sbin:/bin",
		"LD_LIBRARY_PATH=" + at("lib"),
	}
	children.Isolate(cmd, atOurDeath)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 2*engine.Patience
	var failure error
	ended := make(chan struct{})
	go func() {
		// The signal at our death is tied to the thread that starts the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		failure = cmd.Run()
		close(ended)
	}()
	d.stops = append(d.stops, func() { end(); <-ended })

	for limit := time.After(daemonLimit); ; {
		if ready() {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("stopped before anything ran: %w", context.Cause(ctx))
		case <-ended:
			return fmt.Errorf("the kit's %s did not start (%w): %s", name, failure, lastWords(log.Name()))
		case <-limit:
			return fmt.Errorf("the kit's %s did not answer within %s: %s", name, daemonLimit, lastWords(log.Name()))
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func listens(socket string) bool {
	conn, err := net.Dial("unix", socket)
	return err == nil && conn.Close() == nil
}

// answers is needed since dockerd opens its socket first, and may fail after that.
func answers(ctx context.Context, socket string) bool {
	d, err := connect(ctx, "unix://"+socket)
	if err == nil {
		d.Close()
	}
	return err == nil
}

func (d *daemons) stop() {
	for i := len(d.stops) - 1; i >= 0; i-- {
		d.stops[i]()
	}
}

func lastWords(log string) string {
	data, _ := os.ReadFile(log)
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return text.Clip(strings.Join(lines[max(len(lines)-3, 0):], " | "), 1000)
}
