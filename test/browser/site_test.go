//go:build linux

package browser_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/test/browser"
	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/rig"
	"github.com/gpu-acceptance/appliance/test/sim"
	"github.com/gpu-acceptance/appliance/test/tier"
)

var shots = flag.String("shots", "", "a folder in which to keep a wide and a narrow screenshot of each page")

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

const order = `name: order
benchmarks: [{use: gemm, with: {types: [bf16]}, limits: [{metric: sustained, min: 550 TFLOPS}]}]
`

// site is `appliance serve` and a browser on the same host.
type site struct {
	*browser.Tab
	t      *testing.T
	lab    *lab.Lab
	url    string
	vendor keys.Private
	server *lab.Running
}

func serve(t *testing.T, l *lab.Lab, flags ...string) *site {
	t.Helper()
	s := &site{t: t, lab: l, vendor: newKey(t)}
	l.Appliance("keys", "trust", l.Write("acme.pub", string(s.vendor.Public().PEM())),
		"--name", "acme", "--role", "vendor").Exits(0)
	s.start("127.0.0.1:0", flags...)
	// The lab may have a loopback of its own.
	s.Tab = browser.New(t, chromedp.ModifyCmdFunc(func(cmd *exec.Cmd) {
		inside := l.Command(cmd.Path, cmd.Args[1:]...)
		cmd.Path, cmd.Args = inside.Path, inside.Args
	}))
	s.Overflow(1100)
	faults := s.Watch(s.url)
	t.Cleanup(func() {
		for _, fault := range faults() {
			t.Error(fault)
		}
	})
	return s
}

func (s *site) start(address string, flags ...string) {
	s.t.Helper()
	s.server = s.lab.Start(append([]string{"serve", "--listen", address, "--store", "store"}, flags...)...)
	s.lab.Until("the server listens", func() bool {
		s.url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(s.server.Output())
		return s.url != "" || strings.Contains(s.server.Output(), "appliance: ")
	})
	if s.url == "" {
		s.t.Fatal(s.server.Output())
	}
}

// restart starts the server again at the same address, with other flags.
func (s *site) restart(flags ...string) {
	s.t.Helper()
	s.server.Kill()
	s.server.Wait()
	s.start(strings.TrimPrefix(s.url, "http://"), flags...)
}

// step is a subtest that goes on with the same server and browser.
func (s *site) step(name string, test func(*site)) {
	s.t.Run(name, func(t *testing.T) {
		own := *s
		own.t, own.Tab = t, s.In(t)
		test(&own)
	})
}

func newLab(t *testing.T) *lab.Lab {
	t.Helper()
	tier.Need(t, tier.Browser)
	return lab.New(t)
}

func newKey(t *testing.T) keys.Private {
	t.Helper()
	key, err := keys.Generate(keys.Ed25519)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

// bundle writes a simulated run of a server with this name, and returns its path.
func (s *site) bundle(file, name string, key keys.Private, c sim.Config) string {
	c.Suite, c.Host, c.SampleSeconds = order, rig.HGX(), 2
	c.Host.Hostname = name
	return s.lab.Write(file, string(sim.Run(s.t, c).Seal(s.t, key)))
}

func (s *site) visit(path string) {
	s.t.Helper()
	browser.Run(s.Tab, chromedp.Navigate(s.url+path))
}

// signIn types a role's token into the form that the page shows.
func (s *site) signIn(role string) { s.signInAs(role, role) }

func (s *site) signInAs(name, role string) {
	s.t.Helper()
	s.Shows("Sign in")
	s.TabTo("Token")
	s.Type(strings.TrimSpace(s.lab.Shell("cat .config/appliance/tokens/"+name+".token")) + "\r")
	s.Shows(role + " token")
	s.Shows("Sign out")
}

func (s *site) choose(file string) {
	s.t.Helper()
	s.TabTo("Bundle")
	browser.Run(s.Tab, chromedp.SetUploadFiles(chromedp.CSS("#bundle"), []string{file}))
	s.Press("Upload and audit")
}

// check waits for the texts, and then runs the checks that every page must pass.
func (s *site) check(name string, texts ...string) {
	s.t.Helper()
	s.Shows(texts...)
	for what, query := range map[string]string{
		"a control with no label":   `[...document.querySelectorAll("input:not([type=hidden]), select, progress")].some(e => !e.labels.length && !e.ariaLabel)`,
		"an element from a bundle":  `document.querySelector("b, img, main script") != null`,
		"an ID twice":               `(ids => new Set(ids).size != ids.length)([...document.querySelectorAll("[id]")].map(e => e.id))`,
		"a tab order of its own":    `[...document.querySelectorAll("[tabindex]")].some(e => e.tabIndex > 0)`,
		"none of the style applied": `getComputedStyle(document.querySelector("header")).display != "flex"`,
	} {
		if browser.Run(s.Tab, chromedp.Evaluate[bool](query)) {
			s.t.Errorf("%s has %s", name, what)
		}
	}
	for _, width := range []int64{360, 730, 1100} {
		if over := s.Overflow(width); over > 0 {
			s.t.Errorf("%s is %d pixels wider than a window of %d", name, over, width)
		}
		if width != 730 {
			s.shoot(fmt.Sprintf("%s-%d", name, width))
		}
	}
}

func (s *site) shoot(name string) {
	if *shots != "" {
		if err := os.WriteFile(filepath.Join(*shots, name+".png"), s.Screenshot(), 0o644); err != nil {
			s.t.Fatal(err)
		}
	}
}
