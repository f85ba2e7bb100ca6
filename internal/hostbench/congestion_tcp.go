package hostbench

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"
)

// tcpFlow is the traffic of the congestion test over TCP. Each probe takes as long as lasts says.
type tcpFlow struct {
	to    netip.AddrPort
	lasts time.Duration
}

func (f tcpFlow) probe(ctx context.Context, test string) (event, error) {
	if test == "latency" {
		return f.latency(ctx)
	}
	result := event{}
	return result, f.stream(ctx, f.lasts, func(gbps float64) bool {
		result["gbps"] = gbps
		return false
	})
}

func (f tcpFlow) flood(ctx context.Context, sample func(gbps float64)) error {
	return f.stream(ctx, time.Second, func(gbps float64) bool {
		sample(gbps)
		return true
	})
}

// latency gives half the round trip, as ib_write_lat does.
func (f tcpFlow) latency(ctx context.Context) (event, error) {
	conn, err := call(ctx, f.to, callEcho)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(f.lasts + patience)); err != nil {
		return nil, err
	}
	var trips []time.Duration
	var total time.Duration
	for message := make([]byte, 8); total < f.lasts; {
		began := time.Now()
		if _, err := conn.Write(message); err != nil {
			return nil, err
		}
		if _, err := io.ReadFull(conn, message); err != nil {
			return nil, err
		}
		took := time.Since(began)
		trips, total = append(trips, took), total+took
	}
	slices.Sort(trips)
	return event{
		"round_trips": len(trips), "mean_us": total.Seconds() * 1e6 / 2 / float64(len(trips)),
		"p99_us": trips[len(trips)*99/100].Seconds() * 1e6 / 2,
	}, nil
}

// stream sends as fast as it can, and reports each interval's rate for as long as more returns true.
// The sink does the counting, since the bytes that wait in a socket's buffer have loaded no network.
func (f tcpFlow) stream(ctx context.Context, interval time.Duration, more func(gbps float64) bool) error {
	conn, err := call(ctx, f.to, callSink)
	if err != nil {
		return err
	}
	defer conn.Close()
	// What is still in the buffer at the end must not spill into the next phase.
	if err := conn.SetLinger(0); err != nil {
		return err
	}
	var arrived atomic.Int64
	broken := make(chan error, 1)
	go func() { // Its failure shows as the reader's.
		for block := payload(1)[:writeBytes]; ; {
			if _, err := conn.Write(block); err != nil {
				return
			}
		}
	}()
	go func() {
		for count := int64(0); ; arrived.Add(count) {
			if err := binary.Read(conn, binary.LittleEndian, &count); err != nil {
				broken <- err
				return
			}
		}
	}()
	for {
		began := time.Now()
		select {
		case err := <-broken:
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
		if !more(float64(arrived.Swap(0)) * 8 / 1e9 / time.Since(began).Seconds()) {
			return nil
		}
	}
}

// sink drops what it receives, and tells the sender how much that was.
func sink(conn net.Conn) {
	buffer, count, told := make([]byte, writeBytes), int64(0), time.Now()
	for {
		n, err := conn.Read(buffer)
		if count += int64(n); err == nil && time.Since(told) > 5*time.Millisecond {
			err = binary.Write(conn, binary.LittleEndian, count)
			count, told = 0, time.Now()
		}
		if err != nil {
			return
		}
	}
}
