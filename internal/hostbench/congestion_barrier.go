package hostbench

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/gpu-acceptance/appliance/internal/mpilaunch"
)

// The first byte of a connection says what it is for.
const (
	callBarrier = 'b'
	callEcho    = 'e'
	callSink    = 's'
)

// token follows that byte. It keeps out other programs, and the processes of an earlier attempt.
func token() []byte {
	sum := sha256.Sum256([]byte("congestion " + os.Getenv(mpilaunch.SecretVariable)))
	return sum[:]
}

// call connects to another process of the step.
func call(ctx context.Context, to netip.AddrPort, purpose byte) (*net.TCPConn, error) {
	conn, err := (&net.Dialer{Timeout: patience}).DialTCP(ctx, "tcp", netip.AddrPort{}, to)
	if err != nil {
		return nil, fmt.Errorf("no connection: %w", err)
	}
	if _, err := conn.Write(append([]byte{purpose}, token()...)); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// serve answers calls until ctx ends. With members above 0 it keeps their barriers. Then it closes done.
func serve(ctx context.Context, listener net.Listener, members int) (done <-chan struct{}) {
	joining, ended := make(chan net.Conn), make(chan struct{})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go answer(ctx, conn, joining)
		}
	}()
	go func() {
		defer close(ended)
		defer listener.Close()
		if members > 0 {
			keepBarriers(ctx, joining, members)
		}
		<-ctx.Done()
	}()
	return ended
}

func answer(ctx context.Context, conn net.Conn, joining chan<- net.Conn) {
	hello := make([]byte, 1+sha256.Size)
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	if _, err := io.ReadFull(conn, hello); err == nil && subtle.ConstantTimeCompare(hello[1:], token()) == 1 {
		_ = conn.SetReadDeadline(time.Time{})
		switch hello[0] {
		case callBarrier:
			select {
			case joining <- conn:
				return
			case <-ctx.Done():
			}
		case callEcho:
			_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
		case callSink:
			sink(conn)
		}
	}
	conn.Close()
}

// keepBarriers answers each member's byte once all have sent theirs. When one hangs up, it hangs up on all.
func keepBarriers(ctx context.Context, joining <-chan net.Conn, members int) {
	var all []net.Conn
	for len(all) < members {
		select {
		case conn := <-joining:
			defer conn.Close()
			// Only waiting ends with ctx, so that a barrier that has opened lets everyone through.
			context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })
			all = append(all, conn)
		case <-ctx.Done():
			return
		}
	}
	for signal := make([]byte, 1); ; {
		for _, conn := range all {
			if _, err := conn.Read(signal); err != nil {
				return
			}
		}
		for _, conn := range all {
			_, _ = conn.Write(signal) // A failure shows at the next read.
		}
	}
}

// errAbandoned is the failure of a process that only lost the others.
var errAbandoned = errors.New("another process of the test stopped")

// barrier is a member's connection to the lead.
type barrier struct{ net.Conn }

// pass waits for all the others, so many times.
func (b barrier) pass(times int) error {
	for signal := make([]byte, 1); times > 0; times-- {
		_, err := b.Write(signal)
		if err == nil {
			_, err = b.Read(signal)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errAbandoned, err)
		}
	}
	return nil
}
