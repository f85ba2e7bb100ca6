//go:build linux

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-acceptance/appliance/test/tier"
)

// Kubernetes is a cluster of test/private-kubernetes.sh, with the nodes n1 and n2.
type Kubernetes struct {
	// Lab is the host of the API server. Its kubectl knows this cluster alone.
	*Lab
	state string
}

// NewKubernetes starts the cluster. meanwhile does the work that needs none.
func NewKubernetes(t testing.TB, meanwhile func(*Lab)) *Kubernetes {
	t.Helper()
	tier.Need(t, tier.Root, tier.Kubernetes)
	l := New(t)
	l.Env = append(l.Env, "PATH="+l.Shell(`printf %s "$PATH"`)+":"+tier.KubernetesBin())
	rig := l.Begin(l.Command(filepath.Join(tier.Repository(t), "test", "private-kubernetes.sh"),
		"sh", "-c", `echo "$$ $CLUSTER_DIR" >cluster.part; mv cluster.part cluster; exec sleep infinity`))
	k := &Kubernetes{Lab: l}
	outer := l.holder
	t.Cleanup(func() {
		// The rig removes its cgroups and files only if it ends by itself.
		if l.holder != outer {
			_ = syscall.Kill(l.holder, syscall.SIGTERM)
		} else {
			_ = rig.Cmd.Process.Signal(syscall.SIGTERM)
		}
		rig.Wait()
	})
	meanwhile(l)
	l.Until("Kubernetes has started", func() bool {
		if rig.Ended() {
			t.Fatal(rig.Output())
		}
		started, _ := os.ReadFile(l.Path("cluster"))
		_, err := fmt.Sscan(string(started), &l.holder, &k.state)
		return err == nil
	})
	l.Env = append(l.Env, "KUBECONFIG="+k.state+"/kubeconfig")
	return k
}

// Import loads the archive of an image on every node.
func (k *Kubernetes) Import(archive string) {
	k.t.Helper()
	k.Shell(k.state + "/bin/import-image " + archive)
}

// NodePath is where a node's file under /run or /var/lib is seen from outside.
func (k *Kubernetes) NodePath(node, name string) string { return filepath.Join(k.state, node, name) }

// NodeProcess is one process of a node.
type NodeProcess struct {
	PID   int
	Line  string
	InPod bool
}

// Running lists all that runs on a node.
func (k *Kubernetes) Running(node string) (found []NodeProcess) {
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		cgroups, _ := os.ReadFile(folder + "/cgroup")
		line, _ := os.ReadFile(folder + "/cmdline")
		own := "/" + filepath.Base(k.state) + "-" + node
		if strings.Contains(string(cgroups), own) && len(line) > 0 {
			pid, _ := strconv.Atoi(filepath.Base(folder))
			words := strings.TrimSpace(strings.ReplaceAll(string(line), "\x00", " "))
			found = append(found, NodeProcess{pid, words, strings.Contains(string(cgroups), own+"/kubepods/")})
		}
	}
	return found
}
