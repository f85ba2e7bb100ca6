package atomicfile

import "golang.org/x/sys/unix"

// renameExclusive works on local file systems, FAT included, but not on NFS.
func renameExclusive(from, to string) error {
	return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
}
