//go:build !linux

package probe

import (
	"io/fs"

	"github.com/gpu-acceptance/appliance/internal/collect"
)

func openIPMI(string) (collect.IPMI, error) { return nil, fs.ErrNotExist }
