//go:build !linux

package hostbench

func allowedCPUs() []int { return nil }

func pin(int) {}
