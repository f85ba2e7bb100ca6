package probe

import (
	"context"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/gpu-acceptance/appliance/internal/collect/tpm"
)

// Quote has the TPM that holds a key quote the bytes of a statement.
func (p Prober) Quote(ctx context.Context, key, statement []byte) (tpm.Quote, error) {
	return tpm.Take(ctx, p.machine(), key, statement)
}

// openTPM opens the device for blocking calls. os.OpenFile would not, and a read that comes early then finds nothing.
func openTPM(path string) (io.ReadWriteCloser, error) {
	fd, err := syscall.Open(path, syscall.O_RDWR|syscall.O_CLOEXEC|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}
