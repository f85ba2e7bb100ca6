package hostbench

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gpu-acceptance/appliance/internal/binding"
)

// disk times direct reads of one block device. It prints counts, and never what it read.
type disk struct {
	device string
	// patience is how long the device may go without finishing a read.
	patience time.Duration
	// finished counts the reads that have come back.
	finished atomic.Int64
	answers  answers
}

// answers tells a locked drive from a broken one. Both give the error of a bad medium, but a locked one gives
// nothing else.
type answers struct {
	good    bool
	refused int
	first   error
}

// add takes the result of a read. It gives nil after a good one, and while it is too early to tell.
func (a *answers) add(result int64, test diskTest, offset int64) error {
	switch {
	case result == int64(test.block):
		a.good = true
		return a.first
	case result != -int64(unix.ENODATA) || a.good:
		return readError(result, offset)
	}
	a.first = cmp.Or(a.first, readError(result, offset))
	if a.refused++; a.refused == test.depth {
		return driveFault{"refused", a.first.Error()}
	}
	return nil
}

// newDisk allows more than the kernel's own 30 s, and than a hard disk takes to spin up.
func newDisk() benchmark { return &disk{patience: 45 * time.Second} }

// diskTest keeps depth reads of one size in flight.
type diskTest struct {
	name         string
	block, depth int
	random       bool
}

func diskTests() []diskTest {
	return []diskTest{{"sequential", 1 << 20, 32, false}, {"random", 4 << 10, 64, true}}
}

// driveFault is an error that tells of the drive, as opposed to this program's rights or the host's limits.
type driveFault struct{ kind, why string }

func (f driveFault) Error() string { return f.why }

func (d *disk) flags(flags *flag.FlagSet) {
	flags.StringVar(&d.device, "device", "", "block device to read")
}

func (d *disk) run(c common, emit func(event)) error {
	if d.device == "" {
		return errors.New("give the block device to read with --device")
	}
	for _, test := range diskTests() {
		result, err := d.watch(func() (event, error) { return d.measure(c, test) })
		if fault, ok := errors.AsType[driveFault](err); ok {
			// The test has its answer, so this is no error of the program.
			emit(event{"event": fault.kind, "message": fault.why})
			return nil
		} else if err != nil {
			return err
		}
		emit(result)
	}
	return nil
}

// watch gives up on work that finishes no read for too long. Any call can block on a hung drive, and nothing
// interrupts it, so the work is left behind.
func (d *disk) watch(work func() (event, error)) (event, error) {
	var result event
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		done <- err
	}()
	// Ticks are counted, so that a host that was suspended does not look like a drive that hung.
	const ticks = 15
	ticker := time.NewTicker(d.patience / ticks)
	defer ticker.Stop()
	for seen, quiet := int64(-1), 0; quiet < ticks; {
		select {
		case err := <-done:
			return result, err
		case <-ticker.C:
		}
		quiet++
		if now := d.finished.Load(); now != seen {
			seen, quiet = now, 0
		}
	}
	return nil, driveFault{"hung", d.patience.String()}
}

func (d *disk) measure(c common, test diskTest) (event, error) {
	file, err := os.OpenFile(d.device, os.O_RDONLY|unix.O_DIRECT, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	blocks := uint64(size) / uint64(test.block)
	if blocks == 0 {
		return nil, fmt.Errorf("%s holds %d bytes, which is too little to test", d.device, size)
	}
	queue, err := newReadQueue(file.Fd(), test.block, test.depth)
	if err != nil {
		return nil, err
	}
	defer queue.close()

	started, blank := 0, 0
	start := func(slot int) {
		block := uint64(started)
		if test.random {
			block = binding.Random(c.seed, started)
		}
		queue.add(slot, int64(block%blocks)*int64(test.block))
		started++
	}
	began := time.Now()
	for slot := range test.depth {
		start(slot)
	}
	for finished := 0; finished < started; {
		reads, err := queue.wait()
		if err != nil {
			return nil, err
		}
		d.finished.Add(int64(len(reads)))
		finished += len(reads)
		more := time.Since(began) < c.duration()
		for _, read := range reads {
			slot := int(read.slot)
			if err := d.answers.add(read.result, test, queue.requests[slot].offset); err != nil {
				return nil, err
			} else if read.result < 0 {
				continue
			}
			if isBlank(queue.buffer(slot)) {
				blank++
			}
			if more {
				start(slot)
			}
		}
	}
	return event{
		"event": "result", "test": test.name, "block_bytes": test.block, "depth": test.depth,
		"reads": started, "blank": blank, "seconds": time.Since(began).Seconds(),
	}, nil
}

// isBlank reports whether a block starts as one that was never written does: with all bits 0, or all bits 1.
func isBlank(block []byte) bool {
	const enough = 128
	return (block[0] == 0 || block[0] == 0xff) && bytes.Equal(block[:enough-1], block[1:enough])
}

// readError takes a read's result, which is a count of bytes or a negated errno.
func readError(result, offset int64) error {
	if result >= 0 {
		return driveFault{"read-error", fmt.Sprintf("only %d bytes came from offset %d", result, offset)}
	}
	errno := unix.Errno(-result)
	err := fmt.Errorf("%w at offset %d", errno, offset)
	// The block layer gives these for a bad medium, checksum, target or transport, and for a drive that is gone.
	if slices.Contains([]unix.Errno{
		unix.EIO, unix.ENODATA, unix.EILSEQ, unix.EREMOTEIO, unix.ENOLINK, unix.ETIMEDOUT, unix.ENODEV,
	}, errno) {
		return driveFault{"read-error", err.Error()}
	}
	return fmt.Errorf("the kernel refused a read: %w", err)
}
