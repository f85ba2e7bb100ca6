//go:build unix

package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/internal/cluster/transport"
	"github.com/gpu-acceptance/appliance/internal/cluster/transport/ssh"
	"github.com/gpu-acceptance/appliance/internal/progress"
)

// turnedAway is a login that prints this, and fails.
type turnedAway struct {
	stdout, stderr, code string
}

func (l turnedAway) Command(ctx context.Context, _ transport.Host, _ string) *exec.Cmd {
	return exec.CommandContext(ctx, "sh", "-c", `printf %s "$1"; printf %s "$2" >&2; exit "$3"`, "sh", l.stdout, l.stderr, l.code)
}

// direct makes a transport of it.
type direct struct {
	turnedAway
	transport.Direct
}

func (turnedAway) Refusal(code int, stderr string) error {
	return ssh.Transport{}.Refusal(code, stderr)
}

func TestAFailedLoginSaysWhyAndWhatToDo(t *testing.T) {
	banner := strings.Repeat("Authorised use only.\r\n", 40)
	for login, want := range map[turnedAway]string{
		{"", "Host key verification failed.\r\n", "255"}: "Host key verification failed; log in once with ssh, to check and accept its key",
		{"", banner + "Host key for n1 has changed and you have requested strict checking.\r\nHost key verification failed.\r\n", "255"}: "" +
			"Host key for n1 has changed; if it was installed anew, remove the old key with `ssh-keygen -R`, and log in once with ssh",
		{"", banner + "ops@n1: Permission denied (publickey,gssapi-keyex).\r\n", "255"}: "" +
			"Permission denied (publickey,gssapi-keyex); the login must need no password: check the user, and use ssh-copy-id or ssh-add",
		{"", "ssh: connect to host jump port 22: Connection refused\r\nConnection closed by UNKNOWN port 65535\r\n", "255"}: "" +
			"ssh: connect to host jump port 22: Connection refused",
		{"Welcome\nThis account is currently not available.\n", "", "1"}: "the connection was closed (This account is currently not available.)",
		// The login worked, and a start-up file's own ssh did not.
		{"", "Host key verification failed.\n", "1"}: "the connection was closed (Host key verification failed.)",
	} {
		c := &coordinator{Config: Config{Transport: direct{turnedAway: login}, Silence: time.Minute}}
		if _, err := c.dial(t.Context(), &node{}); fmt.Sprint(err) != want {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}

func TestRoutineNotesDoNotCrowdOutAWarning(t *testing.T) {
	out := &notes{}
	tally := newTally(out.show, 100)
	for i := range 100 {
		tally.add(fmt.Sprint("gpu", i), progress.Event{Kind: progress.Note, Code: progress.Routine, Message: "Taking the hardware fingerprint"})
		tally.add(fmt.Sprint("gpu", i), progress.Event{Kind: progress.Note, Code: progress.Routine, Message: fmt.Sprint("Resuming run ", i)})
	}
	tally.add("gpu7", progress.Event{Kind: progress.Note, Message: "GPU 3 is busy"})
	if !slices.Equal(out.lines, []string{"gpu7: GPU 3 is busy"}) {
		t.Errorf("got %q", out.lines)
	}
}

func TestAnOldPartOfTheBinaryIsRemoved(t *testing.T) {
	cache := t.TempDir()
	dir := filepath.Join(cache, "appliance/bin/0123")
	old, fresh := filepath.Join(dir, "part.Ab3dEf"), filepath.Join(dir, "part.Zy9xWv")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(old, nil, 0o600), os.WriteFile(fresh, nil, 0o600),
		os.Chtimes(old, time.Time{}, time.Now().Add(-2*time.Hour))); err != nil {
		t.Fatal(err)
	}
	shell := exec.CommandContext(t.Context(), "sh", "-c", binary{[]byte("x"), "4567"}.script(time.Minute))
	shell.Env = append(os.Environ(), "XDG_CACHE_HOME="+cache)
	said, _ := shell.CombinedOutput() // no binary is sent, so it fails
	if left, _ := filepath.Glob(cache + "/appliance/bin/*/part.*"); !slices.Equal(left, []string{fresh}) {
		t.Errorf("%q are left: %s", left, said)
	}
}
