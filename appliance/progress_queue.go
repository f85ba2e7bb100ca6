package main

import (
	"bytes"
	"io"
)

// queue is a writer that never blocks. A terminal that is paused, or a link
// that has stalled, loses some progress and holds up neither the steps nor the seal.
type queue struct {
	out  io.Writer
	work chan func()
}

func newQueue(out io.Writer) queue {
	q := queue{out, make(chan func(), 1000)}
	go func() {
		for do := range q.work {
			do()
		}
	}()
	return q
}

func (q queue) Write(p []byte) (int, error) {
	data := bytes.Clone(p)
	select {
	case q.work <- func() { _, _ = q.out.Write(data) }:
	default:
	}
	return len(p), nil
}

// flush waits until all is written.
func (q queue) flush() {
	done := make(chan struct{})
	q.work <- func() { close(done) }
	<-done
}
