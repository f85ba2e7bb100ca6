package collect

import "context"

// IPMI is an open line to a BMC.
type IPMI interface {
	// Ask sends one request, and gives the response, which begins with the completion code.
	Ask(ctx context.Context, request IPMIRequest) ([]byte, error)
	Close() error
}

// IPMIRequest is a command, with its data, for one logical unit of a BMC.
type IPMIRequest struct {
	Command IPMICommand
	LUN     byte
	Data    []byte
}

// IPMICommand has the network function in its high byte.
type IPMICommand uint16

// The only commands that are ever sent.
const (
	IPMIGetDeviceID      IPMICommand = 0x0601
	IPMIGetSensorReading IPMICommand = 0x042d
	IPMIGetFRUInfo       IPMICommand = 0x0a10
	IPMIReadFRU          IPMICommand = 0x0a11
	// IPMIReserveSDR gets the number that a partial read must quote. It locks nothing.
	IPMIReserveSDR  IPMICommand = 0x0a22
	IPMIGetSDR      IPMICommand = 0x0a23
	IPMIGetSELInfo  IPMICommand = 0x0a40
	IPMIGetSELEntry IPMICommand = 0x0a43
)

// OnlyReads reports whether a command is known to change nothing.
func (c IPMICommand) OnlyReads() bool {
	switch c {
	case IPMIGetDeviceID, IPMIGetSensorReading, IPMIGetFRUInfo, IPMIReadFRU, IPMIReserveSDR, IPMIGetSDR,
		IPMIGetSELInfo, IPMIGetSELEntry:
		return true
	}
	return false
}
