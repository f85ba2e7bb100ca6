//go:build linux

// Package swtpm gives a test a software TPM 2.0, behind a device node that the appliance opens as it would a real one.
package swtpm

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/gpu-acceptance/appliance/test/tier"
)

// TPM is one swtpm, which listens on a socket in its own folder.
type TPM struct {
	t testing.TB
	// Root stands for a host that has nothing but this TPM. Node is its device, a pseudo-terminal.
	Root, Node string
	server     *exec.Cmd
	fault      atomic.Pointer[Fault]
}

// Fault stands between the device and the TPM. It gives the response to a command, or nil for none ever.
type Fault func(command []byte, ask func([]byte) []byte) []byte

// Start makes a new TPM.
func Start(t testing.TB) *TPM {
	t.Helper()
	tier.Need(t, tier.TPM)
	root, err := os.MkdirTemp("", "tpm") //nolint:usetesting // t.TempDir is too long for a socket
	must(t, err)
	p := &TPM{t: t, Root: root}
	t.Cleanup(func() {
		p.stop()
		must(t, os.RemoveAll(root))
	})
	p.boot()
	p.plugIn()
	return p
}

func (p *TPM) socket() string { return filepath.Join(p.Root, "socket") }

func (p *TPM) boot() {
	p.server = exec.Command("swtpm", "socket", "--tpm2", "--tpmstate", "dir="+p.Root,
		"--flags", "not-need-init,startup-clear",
		"--server", "type=unixio,path="+p.socket(), "--ctrl", "type=unixio,path="+p.socket()+".ctrl")
	p.server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(p.t, p.server.Start())
	getRandom := []byte{0x80, 1, 0, 0, 0, 12, 0, 0, 1, 0x7b, 0, 1}
	for start := time.Now(); p.ask(getRandom) == nil; time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			p.t.Fatal("swtpm does not answer")
		}
	}
}

func (p *TPM) stop() {
	_ = p.server.Process.Kill()
	_ = p.server.Wait()
}

// Reboot cuts the TPM's power, and starts it again.
func (p *TPM) Reboot() {
	p.stop()
	p.boot()
}

// Plant sets the fault. Nil removes it.
func (p *TPM) Plant(fault Fault) { p.fault.Store(&fault) }

// Tools runs a script in Root, with tpm2-tools pointed at this TPM, and returns what it prints.
func (p *TPM) Tools(script string) string {
	p.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = p.Root, append(os.Environ(), "TPM2TOOLS_TCTI=swtpm:path="+p.socket())
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// State lists all that using a TPM might change in it, but its clock.
func (p *TPM) State() string {
	p.t.Helper()
	return p.Tools("for what in handles-{persistent,nv-index,transient,loaded-session} properties-variable; do " +
		"tpm2_getcap $what; done; tpm2_pcrread sha256")
}

// Code is that of a command or a response.
func Code(message []byte) uint32 { return binary.BigEndian.Uint32(message[6:]) }

// Refusal is a response that has only a code.
func Refusal(code uint32) []byte {
	return binary.BigEndian.AppendUint32([]byte{0x80, 1, 0, 0, 0, 10}, code)
}

// ask gives nil if the TPM does not answer.
func (p *TPM) ask(command []byte) []byte {
	conn, err := net.Dial("unix", p.socket())
	if err != nil {
		return nil
	}
	defer conn.Close()
	if _, err := conn.Write(command); err != nil {
		return nil
	}
	return readMessage(conn)
}

func readMessage(r io.Reader) []byte {
	message := make([]byte, 6)
	if _, err := io.ReadFull(r, message); err != nil {
		return nil
	}
	rest := make([]byte, binary.BigEndian.Uint32(message[2:])-6)
	if _, err := io.ReadFull(r, rest); err != nil {
		return nil
	}
	return append(message, rest...)
}

// plugIn carries commands from a pseudo-terminal to the socket, since only the kernel can make a real TPM device.
func (p *TPM) plugIn() {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	must(p.t, err)
	master := os.NewFile(uintptr(fd), "ptmx")
	must(p.t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	must(p.t, err)
	p.Node = fmt.Sprint("/dev/pts/", number)
	// While this end is open, the master outlasts each user of the device.
	held, err := os.OpenFile(p.Node, os.O_RDWR|unix.O_NOCTTY, 0)
	must(p.t, err)
	_, err = term.MakeRaw(int(held.Fd()))
	must(p.t, err)
	p.t.Cleanup(func() {
		master.Close()
		held.Close()
	})
	must(p.t, os.Mkdir(filepath.Join(p.Root, "dev"), 0o755))
	must(p.t, os.Symlink(p.Node, filepath.Join(p.Root, "dev", "tpmrm0")))
	go func() {
		for command := readMessage(master); command != nil; command = readMessage(master) {
			if fault := p.fault.Load(); fault != nil && *fault != nil {
				_, _ = master.Write((*fault)(command, p.ask))
			} else {
				_, _ = master.Write(p.ask(command))
			}
		}
	}()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
