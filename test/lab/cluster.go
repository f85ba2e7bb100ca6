//go:build linux

package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gpu-acceptance/appliance/test/tier"
)

// Cluster is a head, which has no container engine, and nodes on a switch that leads nowhere else.
type Cluster struct {
	// Lab is the head.
	*Lab
	// Nodes are named n1, n2 and so on.
	Nodes []*Lab
}

// NewCluster makes the hosts and cables them. They run no server yet.
func NewCluster(t testing.TB, nodes int) *Cluster {
	t.Helper()
	tier.Need(t, tier.Root)
	c := &Cluster{Lab: New(t)}
	// srun would hand this to the nodes.
	c.Env = slices.DeleteFunc(c.Env, func(entry string) bool { return strings.HasPrefix(entry, "DOCKER_HOST=") })
	hosts := "127.0.0.1 localhost\n192.0.2.254 head\n"
	for n := 1; n <= nodes; n++ {
		hosts += fmt.Sprintf("192.0.2.%d n%[1]d\n", n)
	}
	c.become("head", hosts)
	c.Shell("ip link add switch type bridge; ip address add 192.0.2.254/24 dev switch; ip link set switch up")
	for n := 1; n <= nodes; n++ {
		node := Serial(t)
		node.become(fmt.Sprint("n", n), hosts)
		c.Shell(fmt.Sprintf("ip link add to-n%d type veth peer name eth0 netns %d; "+
			"ip link set to-n%[1]d master switch up", n, node.holder))
		node.Shell(fmt.Sprintf("ip address add 192.0.2.%d/24 dev eth0; ip link set eth0 up", n))
		c.Nodes = append(c.Nodes, node)
	}
	return c
}

// become gives the host a name, and makes its folder root's home, since ssh and sshd ignore HOME.
func (l *Lab) become(name, hosts string) {
	l.t.Helper()
	l.Write("etc/hosts", hosts)
	l.Write("etc/passwd",
		"root:x:0:0::"+l.Dir+":/bin/sh\nsshd:x:100:65534::/run/sshd:/bin/false\nnobody:x:65534:65534::/:/bin/false\n"+
			fmt.Sprintf("tester:x:%d:%[1]d::/:/bin/sh\n", User))
	l.Write("etc/shadow", "root:*:1::::::\n")
	l.Write("etc/machine-id", fmt.Sprintf("%032x\n", name))
	l.Shell("echo " + name + ` >/proc/sys/kernel/hostname
		for file in etc/*; do [ ! -e /$file ] || mount --bind $file /$file; done
		# The nodes of a delivery share no serial number.
		for folder in /sys/{block,class/dmi,class/infiniband,firmware}; do [ ! -d $folder ] || mount -t tmpfs none $folder; done
		[ ! -e /dev/tpmrm0 ] || mount --bind /dev/null /dev/tpmrm0
		ln -s "$PWD/engine.sock" /run/docker.sock`)
	// What a server has started is no child of the test's.
	l.t.Cleanup(func() {
		for pid := range l.Processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
}

// Processes gives the command lines of all that runs in the host's own network namespace, by process ID.
func (l *Lab) Processes() map[int]string {
	l.t.Helper()
	own, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", l.holder))
	must(l.t, err)
	folders, _ := filepath.Glob("/proc/[0-9]*")
	found := map[int]string{}
	for _, folder := range folders {
		pid, _ := strconv.Atoi(filepath.Base(folder))
		if namespace, _ := os.Readlink(folder + "/ns/net"); namespace == own && pid != l.holder {
			line, _ := os.ReadFile(folder + "/cmdline")
			found[pid] = strings.ReplaceAll(string(line), "\x00", " ")
		}
	}
	return found
}

// StartEngines gives each node a Docker engine of its own.
func (c *Cluster) StartEngines() *Cluster {
	c.t.Helper()
	for _, node := range c.Nodes {
		node.StartDocker()
	}
	return c
}

// Cut pulls a node's cable, so that packets vanish and neither end is told.
func (c *Cluster) Cut(name string) {
	c.t.Helper()
	c.Shell("ip link set to-" + name + " nomaster")
}

// Fix plugs the cable in again, after Cut.
func (c *Cluster) Fix(name string) {
	c.t.Helper()
	c.Shell("ip link set to-" + name + " master switch; ip neighbour flush all")
}

// serve keeps a server running until the test ends, and shows the end of its log if that has failed.
func (l *Lab) serve(name string, args ...string) {
	l.t.Helper()
	log, err := os.Create(l.Path(filepath.Base(name) + ".log"))
	must(l.t, err)
	defer log.Close()
	server := l.Command(name, args...)
	server.Stdout, server.Stderr = log, log
	l.Begin(server)
	l.t.Cleanup(func() {
		if text, _ := os.ReadFile(log.Name()); l.t.Failed() {
			l.t.Logf("the end of %s:\n%s", log.Name(), text[max(len(text)-600, 0):])
		}
	})
}

// StartSSH starts an sshd on each node. The head knows their keys and may log in; the nodes have no key to each other.
func (c *Cluster) StartSSH() *Cluster {
	c.t.Helper()
	tier.Need(c.t, tier.SSH)
	c.Shell("mkdir -m 700 .ssh; ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519")
	for i, node := range c.Nodes {
		key := node.Shell("mkdir /run/sshd; ssh-keygen -q -t ed25519 -N '' -f host-key; cat host-key.pub")
		c.Shell(fmt.Sprintf("echo 'n%d %s' >>.ssh/known_hosts", i+1, strings.TrimSpace(key)))
		// StrictModes would refuse a home under /tmp.
		node.serve("/usr/sbin/sshd", "-D", "-e", "-f", node.Write("sshd.conf", "HostKey "+node.Path("host-key")+
			"\nAuthorizedKeysFile "+c.Path(".ssh/id_ed25519.pub")+"\nStrictModes no\nPidFile none\n"))
		c.Until("sshd listens", func() bool { return node.Shell("ss -Hltn sport = 22") != "" })
	}
	return c
}

// StartSlurm starts the controller on the head, and slurmd on each node. A job has the head's home on every node, as
// on most clusters.
func (c *Cluster) StartSlurm() *Cluster {
	c.t.Helper()
	tier.Need(c.t, tier.Slurm)
	configuration := "SLURM_CONF=" + c.Write("slurm/slurm.conf", fmt.Sprintf(`ClusterName=test
SlurmctldHost=head
AuthInfo=socket=%[1]s/munge.sock
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
MessageTimeout=60
SchedulerParameters=batch_sched_delay=0,sched_interval=1
StateSaveLocation=%[1]s/state
SlurmdSpoolDir=/run/slurmd
NodeName=n[1-%[2]d]
PartitionName=all Nodes=ALL Default=YES
`, c.Path("slurm"), len(c.Nodes)))
	c.Env = append(c.Env, configuration)
	c.Shell("mungekey --create --keyfile slurm/munge.key")
	c.serve("munged", "--foreground", "--force", "--key-file", c.Path("slurm/munge.key"),
		"--socket", c.Path("slurm/munge.sock"),
		"--pid-file", "/run/munged.pid", "--seed-file", "/run/munged.seed")
	c.Until("munged answers",
		func() bool { return c.Command("munge", "--no-input", "--socket", "slurm/munge.sock").Run() == nil })
	c.serve("slurmctld", "-D")
	c.Until("slurmctld listens", func() bool { return c.Shell("ss -Hltn sport = 6817") != "" })
	for _, node := range c.Nodes {
		node.Env = append(node.Env, configuration)
		node.serve("slurmd", "-D")
	}
	c.Until("all nodes are idle", func() bool {
		idle, _ := c.Command("sinfo", "--noheader", "--format", "%D %t").Output()
		return string(idle) == fmt.Sprintln(len(c.Nodes), "idle")
	})
	return c
}
