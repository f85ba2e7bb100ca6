package custom

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/gpu-acceptance/appliance/bench"
)

// systemFolders hold the host's secrets and sockets, or would hide the image's own programs and libraries.
func systemFolders() []string {
	return []string{
		"/.appliance", "/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr",
		"/var/run",
	}
}

// checkMounts looks only at the names. Each host decides whether it offers a folder, when a step asks for it.
func (p *Params) checkMounts() error {
	for i := range p.Mounts {
		written := p.Mounts[i]
		folder := path.Clean(written)
		overlaps := func(other string) bool {
			return strings.HasPrefix(folder+"/", other+"/") || strings.HasPrefix(other, folder+"/")
		}
		switch {
		case !path.IsAbs(written) || slices.Contains(strings.Split(written, "/"), "..") ||
			strings.ContainsFunc(written, func(r rune) bool { return r == ':' || unicode.IsControl(r) }):
			return bench.Invalid("mounts", "%q is not a folder's full path, such as /data/models. "+
				"The command sees the folder at that same path, and always read-only", written)
		case folder == "/" || slices.ContainsFunc(systemFolders(), overlaps):
			return bench.Invalid("mounts", "%q is the system's own: name a folder that holds only data", written)
		case slices.ContainsFunc(p.Mounts[:i], overlaps):
			return bench.Invalid("mounts", "%q overlaps an earlier folder of the list: keep one", written)
		}
		p.Mounts[i] = folder
	}
	return nil
}
