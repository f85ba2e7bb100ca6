package hostbench

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// watched is traffic that notes, for each probe, how many floods were running.
type watched struct {
	flooding atomic.Int32
	broken   error

	mu   sync.Mutex
	seen []int32
}

func (w *watched) probe(context.Context, string) (event, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = append(w.seen, w.flooding.Load())
	return event{}, nil
}

func (w *watched) flood(ctx context.Context, sample func(float64)) error {
	// A flood is slow to begin.
	time.Sleep(20 * time.Millisecond)
	sample(0)
	w.flooding.Add(1)
	for ctx.Err() == nil && w.broken == nil {
		sample(1)
		time.Sleep(20 * time.Millisecond)
	}
	return w.broken
}

// together runs two probes and two floods, and gives their errors.
func together(t *testing.T, w *watched) []error {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	serve(t.Context(), listener, 4)
	// A caller without the token is no member.
	stranger, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer stranger.Close()
	if _, err := stranger.Write([]byte(strings.Repeat(string(callBarrier), 40))); err != nil {
		t.Fatal(err)
	}
	errs := make([]error, 4)
	var all sync.WaitGroup
	for i, part := range []func(context.Context, traffic, barrier, func(event)) error{probe, probe, flood, flood} {
		all.Go(func() {
			conn, err := call(t.Context(), netip.MustParseAddrPort(listener.Addr().String()), callBarrier)
			if errs[i] = err; err != nil {
				return
			}
			defer conn.Close()
			if errs[i] = part(t.Context(), w, barrier{conn}, func(event) {}); errs[i] == nil {
				errs[i] = barrier{conn}.pass(1)
			}
		})
	}
	all.Wait()
	return errs
}

func TestEveryFloodRunsInTheLoadedPhaseAndNoneInTheQuietOne(t *testing.T) {
	w := &watched{}
	if err := errors.Join(together(t, w)...); err != nil || !slices.Equal(w.seen, []int32{0, 0, 0, 0, 2, 2, 2, 2}) {
		t.Errorf("the probes saw %v floods: %v", w.seen, err)
	}
}

func TestAFloodThatStopsEndsTheTestForAll(t *testing.T) {
	w := &watched{broken: errors.New("retries exceeded")}
	errs := together(t, w)
	if !errors.Is(errs[0], errAbandoned) || !errors.Is(errs[1], errAbandoned) || !errors.Is(errs[2], w.broken) {
		t.Errorf("they ended with %v", errs)
	}
}

func TestAFloodRowThatPerftestCouldNotTimeStillShowsTraffic(t *testing.T) {
	got := 0.0
	rows := floodRows{sample: func(gbps float64) { got = gbps }, last: time.Now().Add(-time.Hour)}
	_, _ = rows.Write([]byte(" 125000     3600000          0.00               0.00   \t\t   0.000000"))
	if got < 0.9 || got > 1 {
		t.Errorf("3,600 Gb in an hour were read as %v Gb/s", got)
	}
}

// However the output is cut up, each row counts once, and before its newline has come.
func FuzzFloodRows(f *testing.F) {
	const output = " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]\n" +
		" 125000     250000           0.00               250.00 \t\t   0.250000\n" +
		" 125000     0                0.00               0.00   \t\t   0.000000\n" +
		" 125000     125000           0.00               125.00 \t\t   0.125000"
	for _, size := range []uint8{0, 6, 70, 255} {
		f.Add("", size)
	}
	f.Fuzz(func(t *testing.T, before string, size uint8) {
		var got []float64
		rows := floodRows{sample: func(gbps float64) { got = append(got, gbps) }}
		_, _ = rows.Write([]byte(before + "\n"))
		got = nil
		for chunk := range slices.Chunk([]byte(output), int(size)+1) {
			_, _ = rows.Write(chunk)
		}
		if !slices.Equal(got, []float64{250, 0, 125}) {
			t.Errorf("it read %v", got)
		}
	})
}
