package nvidia

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

// ReadingPeriod is the time to the next periodic reading. It grows with the session, so that days on many nodes fit a bundle.
func ReadingPeriod(elapsed time.Duration) time.Duration {
	return min(max(elapsed/10, 30*time.Second), 30*time.Minute)
}

// latestMark is how long a reading may take and still stand for the beginning or the end of the samples.
const latestMark = 2 * time.Second

// tracker reads the GPUs' counters and Xid events through a child process of its own, so that
// a slow counter delays no sample. If the child dies, the next request starts another.
type tracker struct {
	machine *collect.Machine
	host    *record.Fingerprint
	emit    func(record.Reading)
	start   time.Time

	requests       chan request
	opened, closed chan struct{}

	// The rest belongs to run.
	child *trackingChild
	xids  map[string][]int
	// latest has each GPU's last opening or closing reading, or NoAnswer once the record says why one is missing.
	latest map[string]record.Occasion
}

type request struct {
	occasion record.Occasion
	folder   string
	at       time.Time
}

type trackingChild struct {
	*nvmlChild
	kill     context.CancelFunc
	messages chan Message
	// asked has the requests by their round.
	asked []request
	// gpus is nil until NVML is up, and ready is when that was.
	gpus  map[int]*tracked
	ready time.Time
}

type tracked struct {
	uuid string
	// answered counts the rounds up to its latest answer.
	answered int
}

func track(m *collect.Machine, host *record.Fingerprint, emit func(record.Reading)) accel.Tracker {
	t := &tracker{
		machine: m, host: host, emit: emit, latest: map[string]record.Occasion{},
		start: time.Now(), xids: map[string][]int{},
		requests: make(chan request, 64), opened: make(chan struct{}), closed: make(chan struct{}),
	}
	go t.run()
	return t
}

func (t *tracker) Await(ctx context.Context) {
	select {
	case <-t.opened:
	case <-ctx.Done():
	}
}

func (t *tracker) Mark(occasion record.Occasion, folder string) {
	select {
	case t.requests <- request{occasion, folder, time.Now()}:
	default:
	}
}

func (t *tracker) Close() {
	t.requests <- request{occasion: record.SessionCloses}
	<-t.closed
}

func (t *tracker) run() {
	defer close(t.closed)
	defer t.endChild()
	t.askAndWait(request{occasion: record.SessionOpens, at: t.start})
	close(t.opened)
	tick := time.NewTimer(ReadingPeriod(0))
	defer tick.Stop()
	for {
		var messages chan Message
		if t.child != nil {
			messages = t.child.messages
		}
		select {
		case m := <-messages:
			t.take(m)
		case now := <-tick.C:
			t.ask(request{occasion: record.Periodic, at: now})
			tick.Reset(ReadingPeriod(now.Sub(t.start)))
		case r := <-t.requests:
			if r.occasion == record.SessionCloses {
				t.askAndWait(request{occasion: record.SessionCloses, at: time.Now()})
				return
			}
			t.ask(r)
		}
	}
}

func (t *tracker) ask(r request) {
	if t.child == nil {
		t.startChild()
	}
	if c := t.child; c != nil {
		kind := WithErrors
		if r.folder != "" {
			kind = ""
		}
		fmt.Fprintf(c, "%d%s\n", len(c.asked), kind) // if this fails, the child's end tells why
		c.asked = append(c.asked, r)
	}
}

// patience is how long NVML may take to start, and then a GPU to answer.
func (t *tracker) patience() time.Duration {
	if t.child.gpus == nil {
		return t.machine.Deadline
	}
	return min(30*time.Second, t.machine.Deadline)
}

// askAndWait counts each GPU's time from its oldest request that has no answer.
func (t *tracker) askAndWait(r request) {
	defer t.reportAbsent(r.occasion)
	t.ask(r)
	for t.child != nil {
		c, latest := t.child, time.Time{}
		if c.gpus == nil {
			latest = c.asked[0].at
		}
		for _, gpu := range c.gpus {
			if gpu.answered < len(c.asked) && c.asked[gpu.answered].at.After(latest) {
				latest = c.asked[gpu.answered].at
			}
		}
		if latest.IsZero() {
			return
		} else if c.ready.After(latest) {
			latest = c.ready
		}
		select {
		case m := <-c.messages:
			t.take(m)
		case <-time.After(time.Until(latest.Add(t.patience()))):
			t.reportOverdue()
			return
		}
	}
}

func (t *tracker) reportOverdue() {
	c, why := t.child, collect.Overdue(t.patience()).Error()
	if c.gpus == nil {
		t.unread("", why)
	}
	for _, index := range slices.Sorted(maps.Keys(c.gpus)) {
		if gpu := c.gpus[index]; gpu.answered < len(c.asked) {
			t.unread(gpu.uuid, why)
		}
	}
}

// reportAbsent accounts for a GPU that NVML no longer lists, or that we may no longer open.
func (t *tracker) reportAbsent(due record.Occasion) {
	for _, gpu := range t.host.GPUs {
		if last := t.latest[gpu.UUID]; last != due && last != record.NoAnswer && t.latest[""] != record.NoAnswer {
			t.unread(gpu.UUID, "NVML does not give this process the GPU")
		}
	}
}

// ended is the Index of the message that says why the child has ended.
const ended = -1

func (t *tracker) startChild() {
	ctx, kill := context.WithCancel(context.Background())
	nvml, err := startNVML(ctx, t.machine, VerbTrack)
	if err != nil {
		t.unread("", faultOf(ctx, nil, err).Why)
		kill()
		return
	}
	messages := make(chan Message)
	t.child = &trackingChild{nvmlChild: nvml, kill: kill, messages: messages}
	go func() {
		for m, err := nvml.driver(); ; m, err = nvml.next() {
			if err != nil {
				m = Message{Index: ended, Fault: faultOf(ctx, nvml, err)}
			}
			select {
			case messages <- m:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
}

func (t *tracker) endChild() {
	if t.child != nil {
		t.child.kill()
		t.child = nil
	}
}

func (t *tracker) take(m Message) {
	c := t.child
	gpu := c.gpus[m.Index]
	switch {
	case m.Index == ended:
		t.unread("", m.Fault.Why)
		t.endChild()
	case m.Driver != nil:
		c.gpus, c.ready = map[int]*tracked{}, time.Now()
		for _, index := range m.Indexes {
			c.gpus[index] = &tracked{}
		}
	case gpu == nil:
	case m.Xid != nil:
		if seen := t.xids[gpu.uuid]; !slices.Contains(seen, *m.Xid) && len(seen) < record.MostXids {
			t.xids[gpu.uuid] = append(seen, *m.Xid)
			t.write(record.Reading{GPU: gpu.uuid, Occasion: record.NewXid, Listening: true})
		}
	case m.Fault != nil:
		// It stays in gpus, since the Xid that tells the cause may follow.
		gpu.answered = math.MaxInt
		if m.Fault.State != record.DriverUnasked { // no step runs on a GPU that we may not open
			t.unread(gpu.uuid, m.Fault.Why)
		}
	case m.GPU != nil:
		gpu.uuid = m.GPU.UUID
	case m.Reading != nil && m.Round >= 0 && m.Round < len(c.asked):
		gpu.answered = m.Round + 1
		asked := c.asked[m.Round]
		m.Reading.Occasion, m.Reading.Detail = asked.occasion, asked.folder
		if asked.folder != "" && time.Since(asked.at) > latestMark {
			m.Reading.Occasion, m.Reading.Detail = record.Periodic, ""
		}
		t.write(*m.Reading)
	}
}

func (t *tracker) unread(uuid, why string) {
	t.write(record.Reading{GPU: uuid, Occasion: record.NoAnswer, Detail: collect.OneLine(why)})
}

func (t *tracker) write(r record.Reading) {
	r.Seconds, r.Xids = time.Since(t.start).Seconds(), t.xids[r.GPU]
	if r.Occasion == record.SessionOpens || r.Occasion == record.SessionCloses || r.Occasion == record.NoAnswer {
		t.latest[r.GPU] = r.Occasion
	}
	t.emit(r)
}
