package probe

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// adminCommand is the kernel's struct nvme_passthru_cmd, on a 64-bit host.
type adminCommand struct {
	opcode    uint8
	_         [3]byte
	namespace uint32
	_         [16]byte
	data      *byte
	_         uint32
	length    uint32
	dword10   uint32
	_         [28]byte
}

// healthLog sends the only NVMe command that the appliance has: Get Log Page, for SMART / Health Information.
func healthLog(node string) ([]byte, error) {
	const (
		adminIoctl    = 0xc0484e41
		getLogPage    = 0x02
		allNamespaces = 0xffffffff
		healthPage    = 0x02
		pageBytes     = 512
		// Without this bit, reading the page clears the drive's pending event.
		retainEvent = 1 << 15
	)
	controller, err := os.Open(node)
	if err != nil {
		return nil, err
	}
	defer controller.Close()
	page := make([]byte, pageBytes)
	command := adminCommand{
		opcode: getLogPage, namespace: allNamespaces, data: &page[0], length: pageBytes,
		dword10: (pageBytes/4-1)<<16 | retainEvent | healthPage,
	}
	status, _, errno := unix.Syscall(unix.SYS_IOCTL, controller.Fd(), adminIoctl, uintptr(unsafe.Pointer(&command)))
	switch {
	case errno != 0:
		return nil, &os.PathError{Op: "ask", Path: node, Err: errno}
	case status != 0:
		return nil, fmt.Errorf("%s refused with NVMe status %#x", node, status)
	}
	return page, nil
}
