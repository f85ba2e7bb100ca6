package evidence

import (
	"errors"
	"io/fs"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// KernelLog returns the log that goes with the nth fingerprint, or nil if there is no such member.
// The caller must not change it.
func (e *Node) KernelLog(n int) (*record.KernelLog, error) {
	name := record.KernelLogMember(n)
	logs, err := e.decoded.logs.get(name, func() ([]*record.KernelLog, error) {
		data, err := e.Members.Read(name)
		if errors.Is(err, fs.ErrNotExist) {
			return []*record.KernelLog{nil}, nil
		}
		return []*record.KernelLog{record.ReadKernelLog(string(data))}, err
	})
	return logs[0], err
}

// LogDuring gives the kernel's lines between the two fingerprints of a session. whole is true if the kernel logged no
// other line about hardware then. There are none if either log is unread or has no numbers, or if the session died.
func (e *Node) LogDuring(session record.Session) (lines []record.KernelLine, whole bool) {
	var logs [2]*record.KernelLog
	for i, n := range []int{session.Before, session.After} {
		if n < 1 || n > len(e.Hosts) || e.Hosts[n-1].Gapped(record.GapKernelLog) {
			return nil, false
		}
		// Grading reports a member that cannot be read.
		if logs[i], _ = e.KernelLog(n); logs[i] == nil || !logs[i].Numbered {
			return nil, false
		}
	}
	return logs[1].LinesFrom(logs[0].Records), logs[1].WholeSince(logs[0])
}
