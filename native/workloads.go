package native

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"sync"
)

// Workloads holds the Python package of the model workloads, in the folder "workloads".
// A folder's pattern leaves out caches, and with them the package's own files that start with "_".
//
//go:embed workloads workloads/_*.py
var Workloads embed.FS

// WorkloadsDigest identifies the files of Workloads. A plan names it, so a bundle says which Python ran.
var WorkloadsDigest = sync.OnceValue(func() string { return Digest(Workloads) })

// Digest is the SHA-256 of the names and contents of embedded files.
func Digest(files fs.FS) string {
	sum := sha256.New()
	// Reading embedded files cannot fail.
	_ = fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, _ error) error {
		data, _ := fs.ReadFile(files, name)
		fmt.Fprintf(sum, "%s %d\n%s", name, len(data), data)
		return nil
	})
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}
