//go:build !linux

package hostbench

import "errors"

func mapMemory(int) ([]byte, bool, error) { return nil, false, errors.ErrUnsupported }

func releaseMemory([]byte) {}

func unmapMemory([]byte) {}

func physicalAddress(*uint64) (uint64, bool) { return 0, false }
