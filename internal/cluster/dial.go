package cluster

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gpu-acceptance/appliance/internal/children"
	"github.com/gpu-acceptance/appliance/internal/cluster/link"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// binary is this appliance, as nodes get it.
type binary struct {
	data []byte
	hash string
}

func readBinary(path string) (binary, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return binary{}, fmt.Errorf("cannot read the appliance, to send it to the nodes: %w", err)
	}
	return binary{data, fmt.Sprintf("%x", sha256.Sum256(data))}, nil
}

// marker sets the script's lines apart from whatever a login prints.
const marker = "appliance-node:"

// script prints the node's platform, asks for the binary unless an intact copy is there, and starts it.
// A copy that another node has just put in a shared home is left in place, since that node is running it.
// A part that a killed shell left goes once it is an hour old, since a newer one may be such a node's.
func (b binary) script(silence time.Duration) string {
	return fmt.Sprintf(strings.Join([]string{
		`echo; echo "%[1]s $(uname -s)/$(uname -m)"`,
		`command -v sha256sum >/dev/null || { echo "it has no sha256sum: install coreutils" >&2; exit 1; }`,
		`d="${XDG_CACHE_HOME:-${HOME:?}/.cache}/appliance/bin/%[2]s"; f="$d/appliance"`,
		`whole() { [ -f "$1" ] && [ "$(sha256sum <"$1")" = "%[2]s  -" ]; }`,
		`find "${d%%/*}" -maxdepth 2 -name "part.??????" -mmin +60 -delete 2>/dev/null`,
		`whole "$f" || { mkdir -p "$d" && t=$(mktemp "$d/part.XXXXXX") || exit 1`,
		`echo "%[1]s send"`,
		`head -c %[3]d >"$t" && whole "$t" && chmod 700 "$t" || { rm -f "$t"`,
		`echo "the appliance did not arrive whole in $d" >&2; exit 1; }`,
		`ln "$t" "$f" 2>/dev/null || whole "$f" || mv -f "$t" "$f"; rm -f "$t"; }`,
		`echo "%[1]s ready"`,
		`exec "$f" internal node %[4]s`,
	}, "; "), marker, b.hash, len(b.data), silence)
}

// connection is the command that leads to a node.
type connection struct {
	cmd  *exec.Cmd
	in   io.WriteCloser
	out  *bufio.Reader
	said stderrTail
	// greeting is the last line that the login printed, until the script has spoken.
	greeting string
	kill     func()
	closed   func()
}

// dial starts the appliance on a node.
func (c *coordinator) dial(ctx context.Context, n *node) (*connection, error) {
	life, kill := context.WithCancel(context.WithoutCancel(ctx))
	conn := &connection{cmd: c.Transport.Command(life, n.host, c.binary.script(c.Silence)), kill: kill}
	// Ctrl-C must not reach the command, since the nodes still have evidence to hand over.
	// If the coordinator dies, they see the end of their input.
	cancel := conn.cmd.Cancel
	children.Isolate(conn.cmd, 0)
	conn.cmd.Cancel, conn.cmd.Stderr, conn.cmd.WaitDelay = cancel, &conn.said, 5*time.Second
	if err := conn.start(); err != nil {
		kill()
		return nil, err
	}

	// ssh takes half a minute to give up on a host. Wait for that, since its message says more than ours.
	limit := c.Silence + 30*time.Second
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	timer := time.AfterFunc(limit, func() { giveUp(fmt.Errorf("no answer came for %s", limit)) })
	defer timer.Stop()
	defer context.AfterFunc(ctx, func() { conn.close(0) })()
	if err := conn.install(c.binary, func() { timer.Reset(limit) }); err != nil {
		conn.close(time.Second)
		var refusal error
		if errors.Is(err, link.ErrClosed) {
			refusal = c.Transport.Refusal(conn.cmd.ProcessState.ExitCode(), conn.said.lines())
		}
		return nil, cmp.Or(context.Cause(ctx), refusal, conn.explain(err))
	}
	return conn, nil
}

func (c *connection) start() (err error) {
	if c.in, err = c.cmd.StdinPipe(); err != nil {
		return err
	}
	out, err := c.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	c.out, c.closed = bufio.NewReader(out), sync.OnceFunc(func() { _ = c.cmd.Wait() })
	return c.cmd.Start()
}

// install is the coordinator's side of the script.
func (c *connection) install(b binary, alive func()) error {
	platform, err := c.line()
	if err != nil {
		return err
	}
	platform = strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64").Replace(strings.ToLower(platform))
	if own := runtime.GOOS + "/" + runtime.GOARCH; platform != own {
		return fmt.Errorf("it is %s, and this appliance is for %s: "+
			"test such nodes from a host of their kind, and join the bundles with `appliance merge`",
			text.Clip(platform, 40), own)
	}
	word, err := c.line()
	if word == "send" {
		for part := range slices.Chunk(b.data, 256<<10) {
			if _, err := c.in.Write(part); err != nil {
				return link.ErrClosed
			}
			alive()
		}
		word, err = c.line()
	}
	if err == nil && word != "ready" {
		return fmt.Errorf("it answered %q", text.Clip(word, 40))
	}
	return err
}

func (c *connection) line() (string, error) {
	for skipped := 0; skipped < 1<<20; {
		line, err := c.out.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return "", link.ErrClosed
		}
		if rest, ours := bytes.CutPrefix(line, []byte(marker)); ours {
			c.greeting = ""
			return string(bytes.TrimSpace(rest)), nil
		} else if line := bytes.TrimSpace(line); len(line) > 0 {
			c.greeting = text.Clip(strings.ToValidUTF8(string(line), ""), 200)
		}
		skipped += len(line)
	}
	return "", errors.New("its login prints without end: keep the shell's start-up files quiet")
}

// close ends the node's input, and kills the command if it has not exited in time.
func (c *connection) close(patience time.Duration) {
	defer c.kill()
	defer time.AfterFunc(patience, c.kill).Stop()
	c.in.Close()
	c.closed()
}

// explain adds to link.ErrClosed what the command printed last.
func (c *connection) explain(err error) error {
	if !errors.Is(err, link.ErrClosed) {
		return err
	}
	// A login that is turned away, as by nologin, says why on its standard output.
	said := strings.TrimSpace(c.said.String() + " " + c.greeting)
	if strings.Contains(said, "/appliance: Permission denied") {
		said += "; set XDG_CACHE_HOME there to a folder from which programs may run"
	}
	return fmt.Errorf("%w (%s)", err, cmp.Or(said, c.cmd.ProcessState.String()))
}

// stderrTail keeps the end of a command's standard error.
type stderrTail struct {
	mu   sync.Mutex
	tail []byte
}

func (w *stderrTail) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tail = append(w.tail, p...)
	w.tail = w.tail[max(0, len(w.tail)-400):]
	return len(p), nil
}

func (w *stderrTail) lines() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.ToValidUTF8(string(w.tail), "")
}

func (w *stderrTail) String() string { return strings.Join(strings.Fields(w.lines()), " ") }
