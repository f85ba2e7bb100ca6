//go:build linux

package probe

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/internal/accel/nvidia/nvmlchild"
	"github.com/gpu-acceptance/appliance/internal/collect"

	"github.com/google/go-cmp/cmp"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/rig"
)

const (
	pciDevices   = collect.PCIDevices
	rdmaClass    = "sys/class/infiniband"
	verbsClass   = "sys/class/infiniband_verbs"
	madClass     = "sys/class/infiniband_mad"
	ascendDriver = "/usr/local/Ascend/driver"
)

// runTool gives what a command prints.
func runTool(t testing.TB, argv []string) string {
	t.Helper()
	out := Prober{}.machine().Run(t.Context(), argv)
	if out.Failure != "" {
		t.Fatal(out.Why)
	}
	return out.Text
}

// TestMain lets the test binary stand in for the appliance's child processes.
func TestMain(m *testing.M) {
	var err error
	switch append(os.Args, "")[1] {
	case "nvml":
		err = nvmlchild.Serve(os.Args[2:], os.Stdin, os.Stdout)
	case "visible":
		var uuids []string
		uuids, err = nvmlchild.VisibleGPUs()
		fmt.Print(strings.Join(uuids, " "))
	case "parent":
		Prober{Helper: os.Args[2:]}.Fingerprint(context.Background())
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func self(t testing.TB) string {
	t.Helper()
	path, err := os.Executable()
	must(t, err)
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// host writes f's tree and gives a prober of it that does not ask NVML.
func host(t testing.TB, f *record.Fingerprint) Prober {
	t.Helper()
	dir := t.TempDir()
	rig.Write(t, dir, f)
	return Prober{Root: dir, HealthLog: rig.HealthLogs(f)}
}

// files gives a prober of a tree that holds only these.
func files(t testing.TB, contents map[string]string) Prober {
	t.Helper()
	p := Prober{Root: t.TempDir()}
	for name, content := range contents {
		put(t, p, name, content)
	}
	return p
}

func put(t testing.TB, p Prober, name, content string) {
	t.Helper()
	path := filepath.Join(p.Root, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o755))
}

// makeUnreadable makes a file unreadable, for root too, by putting a folder in its place.
func makeUnreadable(t testing.TB, p Prober, name string) {
	t.Helper()
	path := filepath.Join(p.Root, name)
	must(t, os.RemoveAll(path))
	must(t, os.Mkdir(path, 0o755))
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func hasGap(f *record.Fingerprint, what, why string) bool {
	return slices.ContainsFunc(f.Unread,
		func(g record.Gap) bool { return g.What == what && strings.Contains(g.Why, why) })
}

func wantGap(t testing.TB, f *record.Fingerprint, what, why string) {
	t.Helper()
	if !hasGap(f, what, why) {
		t.Errorf("no gap %q that says %q among %q", what, why, f.Unread)
	}
}

func wantDriver(t testing.TB, got record.Driver, state record.DriverState, why string) {
	t.Helper()
	if got.State != state || !strings.Contains(got.Why, why) {
		t.Errorf("the driver is %s (%s), want %s (%s)", got.State, got.Why, state, why)
	}
}
