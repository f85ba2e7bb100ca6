package hostbench

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/gpu-acceptance/appliance/internal/binding"
)

const (
	// period is a prime, so that a page or segment in the wrong place does not match.
	period       = 1_000_003
	writeBytes   = 128 << 10
	messageBytes = 64
	// patience is how long past its time a stalled connection is waited for.
	patience = 30 * time.Second
)

// tcp measures one connection through the kernel's loopback.
type tcp struct {
	connect func() (near, far net.Conn, err error)
}

func (*tcp) flags(*flag.FlagSet) {}

func loopback() (near, far net.Conn, err error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	if near, err = net.DialTimeout("tcp4", listener.Addr().String(), patience); err != nil {
		return nil, nil, err
	}
	for err = listener.SetDeadline(time.Now().Add(patience)); err == nil; {
		if far, err = listener.Accept(); err == nil {
			if far.RemoteAddr().String() == near.LocalAddr().String() {
				return near, far, nil
			}
			far.Close() // Another program of this host came by.
		}
	}
	near.Close()
	return nil, nil, err
}

func (t *tcp) run(c common, emit func(event)) error {
	emit(event{"event": "setup", "threads": min(threads(), 2)})
	for _, measure := range []func(c common, near, far net.Conn) (event, error){throughput, roundTrips} {
		near, far, err := t.connect()
		if err != nil {
			return fmt.Errorf("no connection on 127.0.0.1 (is the loopback interface up?): %w", err)
		}
		deadline := time.Now().Add(c.duration() + patience)
		var result event
		if err = errors.Join(near.SetDeadline(deadline), far.SetDeadline(deadline)); err == nil {
			result, err = measure(c, near, far)
		}
		near.Close()
		far.Close()
		if err != nil {
			return err
		}
		emit(result)
	}
	return nil
}

// payload returns one period of seeded bytes and the start of the next, so that
// a write's worth can be sliced from any offset.
func payload(seed uint64) []byte {
	data := make([]byte, period+writeBytes)
	for i := range data {
		data[i] = byte(binding.Random(seed, i%period))
	}
	return data
}

func throughput(c common, near, far net.Conn) (event, error) {
	data := payload(c.seed)
	var sent, received, wrong int64
	sending := make(chan error, 1)
	began := time.Now()
	go func() {
		var err error
		for err == nil && (sent == 0 || time.Since(began) < c.duration()) {
			_, err = near.Write(data[sent%period:][:writeBytes])
			sent += writeBytes
		}
		sending <- errors.Join(err, near.Close())
	}()
	buffer := make([]byte, writeBytes)
	for {
		n, err := far.Read(buffer)
		wrong += differing(buffer[:n], data[received%period:][:n])
		received += int64(n)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
	}
	seconds := time.Since(began).Seconds()
	if err := <-sending; err != nil {
		return nil, err
	}
	// A byte that was lost, or that came twice, is as wrong as one that changed.
	wrong += max(sent-received, received-sent)
	return event{
		"event": "result", "test": "throughput", "bytes": received, "seconds": seconds, "checked": received,
		"wrong": wrong,
	}, nil
}

func roundTrips(c common, near, far net.Conn) (event, error) {
	go func() { // Its failure shows as the other end's.
		defer far.Close()
		for echo := make([]byte, messageBytes); ; {
			if _, err := io.ReadFull(far, echo); err != nil {
				return
			}
			if _, err := far.Write(echo); err != nil {
				return
			}
		}
	}()
	return timeTrips(c, near, 0)
}

// timeTrips sends messages to an end that echoes them. It adds its wrong bytes to the count that it is given.
func timeTrips(c common, near net.Conn, wrong int64) (event, error) {
	message, reply := payload(c.seed)[:messageBytes], make([]byte, messageBytes)
	var trips int64
	began := time.Now()
	for ; trips == 0 || time.Since(began) < c.duration(); trips++ {
		binary.LittleEndian.PutUint64(message, uint64(trips))
		if _, err := near.Write(message); err != nil {
			return nil, err
		}
		if _, err := io.ReadFull(near, reply); err != nil {
			return nil, err
		}
		wrong += differing(reply, message)
	}
	return event{
		"event": "result", "test": "latency", "round_trips": trips, "seconds": time.Since(began).Seconds(),
		"checked": trips * messageBytes, "wrong": wrong,
	}, nil
}

func differing(got, want []byte) (count int64) {
	if bytes.Equal(got, want) {
		return 0
	}
	for i := range got {
		if got[i] != want[i] {
			count++
		}
	}
	return count
}
