package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/cupwriter"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/gpu-acceptance/appliance/internal/progress"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// display shows a bar for the running step on a terminal, and plain lines anywhere else.
type display struct {
	renamer
	out progress.Queue
	// terminal is nil if there is none.
	terminal *os.File
	// status says how the running step is doing. It is not under mu:
	// stop holds mu while it waits for a tick that reads it.
	status atomic.Value

	mu      sync.Mutex
	label   string
	started time.Time
	// bars is set while a bar is drawn; lines must then go through it. stop ends the step's display.
	bars *mpb.Progress
	stop func()
}

// heartbeat is how often a long step shows in a log that it is still running.
const heartbeat = 30 * time.Second

func newDisplay(out io.Writer) *display {
	d := &display{out: progress.NewQueue(out)}
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if columns, _, _ := term.GetSize(int(file.Fd())); columns > 0 {
			d.terminal = file
		}
	}
	return d
}

// newBars draws through the queue, at the terminal's size.
func (d *display) newBars() *mpb.Progress {
	console := cupwriter.New(d.out, false)
	console.SetTermFd(int(d.terminal.Fd()))
	return mpb.New(mpb.WithConsoleWriter(console))
}

// show is a progress.Sink.
func (d *display) show(event progress.Event) {
	switch event.Kind {
	case progress.Note:
		d.note(d.rename(event.Message))
	case progress.StepStarted:
		d.stepStarted(event.Step)
	case progress.StepStatus:
		d.setStatus(event.Message)
	case progress.StepEnded:
		d.stepEnded(event.Step)
	}
}

func (d *display) note(message string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bars != nil {
		// The echo of Ctrl-C leaves the cursor in mid-line.
		fmt.Fprintln(d.bars, "\r"+text.Safe(message))
	} else {
		fmt.Fprintln(d.out, text.Safe(message))
	}
}

func (d *display) stepStarted(step progress.Step) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.label, d.started = text.Safe(fmt.Sprintf("[%d/%d] %s", step.Number, step.Total, step.Title)), time.Now()
	if step.Total == 0 {
		d.label = text.Safe(step.Title)
	}
	label, started := d.label, d.started
	d.setStatus("")
	if d.terminal == nil {
		fmt.Fprintf(d.out, "%s: started, about %s\n", label, progress.Roughly(step.ExpectSeconds))
		d.stop = progress.Every(heartbeat, func() {
			fmt.Fprintf(d.out, "%s: running for %s%s\n",
				label, progress.Roughly(time.Since(started).Seconds()), d.status.Load())
		})
		return
	}

	// The bar follows the clock and stops just short of full, since only the step knows when it is done.
	const length = 1000
	bars := d.newBars()
	bar := bars.AddBar(length, mpb.BarWidth(30),
		mpb.PrependDecorators(decor.Name(label+" ")),
		mpb.AppendDecorators(decor.Elapsed(decor.ET_STYLE_GO), decor.Any(func(decor.Statistics) string {
			// The status replaces the estimate, since both would not fit in 80 columns.
			return cmp.Or(fmt.Sprint(d.status.Load()), " of about "+progress.Roughly(step.ExpectSeconds))
		})))
	stopTicks := progress.Every(100*time.Millisecond, func() {
		bar.SetCurrent(int64(min(length*time.Since(started).Seconds()/max(step.ExpectSeconds, 1), length-1)))
	})
	d.bars, d.stop = bars, func() {
		stopTicks()
		bar.Abort(true)
		bars.Wait()
	}
}

func (d *display) setStatus(status string) {
	if status != "" {
		status = ", " + text.Safe(status)
	}
	d.status.Store(status)
}

func (d *display) stepEnded(step progress.Step) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stop()
	d.bars = nil
	fmt.Fprintf(d.out, "%s: %s after %.1fs\n",
		d.label, strings.ToUpper(string(step.Status)), time.Since(d.started).Seconds())
}

// download shows a bar for an image's download. It needs a terminal.
func (d *display) download(label string, total int64, done func() int64) (stop func()) {
	bars := d.newBars()
	// The bar is one byte longer than the download: a full bar would end, and a damaged blob is fetched again.
	bar := bars.AddBar(total+1, mpb.BarWidth(30),
		mpb.PrependDecorators(decor.Name(label+" ")),
		mpb.AppendDecorators(decor.Any(func(s decor.Statistics) string {
			return text.MB(s.Current) + " of " + text.MB(total)
		})))
	stopTicks := progress.Every(100*time.Millisecond, func() { bar.SetCurrent(done()) })
	d.mu.Lock()
	defer d.mu.Unlock()
	d.bars = bars
	return func() {
		stopTicks()
		d.mu.Lock()
		defer d.mu.Unlock()
		bar.SetCurrent(done())
		bar.Abort(false)
		bars.Wait()
		d.bars = nil
	}
}
