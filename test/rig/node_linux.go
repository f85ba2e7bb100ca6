package rig

import "golang.org/x/sys/unix"

// makeNode makes a device with /dev/null's numbers, which is safe to open.
func makeNode(path string) error { return unix.Mknod(path, unix.S_IFCHR|0o666, int(unix.Mkdev(1, 3))) }
