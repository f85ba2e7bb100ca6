// Package browser drives Chromium for tests, on files and loopback only.
package browser

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/gpu-acceptance/appliance/test/tier"
)

// Tab is one tab of a browser that ends with its test.
type Tab struct {
	t   testing.TB
	ctx context.Context
}

// New starts a browser with a profile of its own, for which no name or address but loopback resolves.
func New(t testing.TB, more ...chromedp.ExecAllocatorOption) *Tab {
	t.Helper()
	tier.Need(t, tier.Browser)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	)
	ctx, expire := context.WithTimeout(context.WithoutCancel(t.Context()), 5*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, append(options, more...)...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); quit(); expire() })
	tab := &Tab{t, ctx}
	Run(tab, chromedp.Navigate("about:blank"))
	// A headless browser has no focus until the first key press, so emulate it.
	if _, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled,
		emulation.SetFocusEmulationEnabledParams{Enabled: true}); err != nil {
		t.Fatal(err)
	}
	return tab
}

// In gives the same tab for a subtest.
func (tab *Tab) In(t testing.TB) *Tab { return &Tab{t, tab.ctx} }

// Run does an action, and ends the test if it fails.
func Run[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	result, err := chromedp.Run(tab.ctx, action)
	if err != nil {
		tab.t.Fatal(err)
	}
	return result
}

// Open loads a page, and returns the addresses of all that was requested meanwhile, its own first.
func (tab *Tab) Open(url string) []string {
	tab.t.Helper()
	const end = "data:text/plain,end"
	ctx, stop := context.WithCancel(tab.ctx)
	defer stop()
	events := chromedp.Events(ctx, network.RequestWillBeSent)
	// Events come in order. Once a last request of our own is seen, all earlier ones have been seen too.
	for _, address := range []string{url, end, url} {
		Run(tab, chromedp.Navigate(address))
	}
	var requests []string
	for event, err := range events {
		if err != nil {
			tab.t.Fatal(err)
		} else if event.Request.URL == end {
			break
		}
		requests = append(requests, event.Request.URL)
	}
	return requests
}

// Overflow sets the window's width, and returns by how many pixels the page is wider.
func (tab *Tab) Overflow(width int64) int {
	tab.t.Helper()
	Run(tab, chromedp.EmulateViewport(width, 900))
	return Run(tab, chromedp.Evaluate[int](
		"document.documentElement.scrollWidth - document.documentElement.clientWidth"))
}

// Screenshot gives the whole page as a PNG.
func (tab *Tab) Screenshot() []byte {
	tab.t.Helper()
	return Run(tab, chromedp.FullScreenshot(100))
}

// PDF prints the page on the paper that its style asks for.
func (tab *Tab) PDF() []byte {
	tab.t.Helper()
	return Run(tab, chromedp.PrintToPDF(chromedp.PDFPreferCSSPageSize()))
}
