package probe

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpu-acceptance/appliance/internal/collect"
)

// The structures of linux/ipmi.h.
type (
	ipmiAddress struct {
		kind    int32
		channel int16
		lun     byte
		_       [31]byte
	}
	ipmiPacket struct {
		address       *ipmiAddress
		addressLength uint32
		id            int
		netFn, cmd    byte
		length        uint16
		data          *byte
	}
	ipmiReceived struct {
		kind int32
		ipmiPacket
	}
)

const (
	ipmiSend    = 2<<30 | unsafe.Sizeof(ipmiPacket{})<<16 | 'i'<<8 | 13
	ipmiReceive = 3<<30 | unsafe.Sizeof(ipmiReceived{})<<16 | 'i'<<8 | 11

	ipmiSystemInterface = 0x0c
	ipmiBMCChannel      = 0x0f
	ipmiResponse        = 1
)

// ipmiPatience is how long one answer may take. The driver itself reports most silences after 5 s.
const ipmiPatience = 15 * time.Second

// ipmiDevice needs no child process: the driver queues a request, so no call waits for the BMC.
type ipmiDevice struct{ fd, sent int }

func openIPMI(path string) (collect.IPMI, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &ipmiDevice{fd: fd}, nil
}

func (d *ipmiDevice) Close() error { return unix.Close(d.fd) }

func (d *ipmiDevice) Ask(ctx context.Context, request collect.IPMIRequest) ([]byte, error) {
	if !request.Command.OnlyReads() {
		return nil, fmt.Errorf("the IPMI command %#04x may change the BMC, and was not sent", request.Command)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, ipmiPatience, collect.Overdue(ipmiPatience))
	defer cancel()

	d.sent++
	address := &ipmiAddress{kind: ipmiSystemInterface, channel: ipmiBMCChannel, lun: request.LUN}
	out := ipmiPacket{
		address: address, addressLength: uint32(unsafe.Sizeof(*address)), id: d.sent,
		netFn: byte(request.Command >> 8), cmd: byte(request.Command),
		length: uint16(len(request.Data)), data: unsafe.SliceData(request.Data),
	}
	if err := d.ioctl(ipmiSend, unsafe.Pointer(&out)); err != nil {
		return nil, err
	}
	response := make([]byte, 512)
	for ctx.Err() == nil {
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(d.fd), Events: unix.POLLIN}}, 100); ready <= 0 {
			continue
		}
		in := ipmiReceived{ipmiPacket: out}
		in.data, in.length = &response[0], uint16(len(response))
		switch err := d.ioctl(ipmiReceive, unsafe.Pointer(&in)); {
		case errors.Is(err, unix.EAGAIN):
		case err != nil:
			return nil, err
		case in.kind == ipmiResponse && in.id == d.sent:
			return response[:in.length], nil
		}
	}
	return nil, context.Cause(ctx)
}

func (d *ipmiDevice) ioctl(request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(d.fd), request, uintptr(argument)); errno != 0 {
		return os.NewSyscallError("ioctl", errno)
	}
	return nil
}
