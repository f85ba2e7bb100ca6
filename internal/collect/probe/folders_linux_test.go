package probe

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/internal/accel"
)

func TestOnlyOfferedFoldersAreMounted(t *testing.T) {
	t.Chdir(t.TempDir())
	at := resolved
	for _, dir := range []string{"site/data/a", "site/home/keys/old", "site/engine", "site-other"} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	f := Folders{List: at("mounts.txt"), Secret: []string{at("site/home/keys")}}
	if _, err := f.mount(at("site/data"), accel.Manual); err == nil || !strings.Contains(err.Error(), f.List) {
		t.Errorf("with no list: %v", err)
	}
	socket, err := net.Listen("unix", at("site/engine/s"))
	if err = errors.Join(err,
		os.Symlink("../site-other", "site/out"), os.Symlink("home", "site/alias"), os.Symlink("site/data", "link"),
		os.WriteFile(f.List, []byte("\ufeff# Ours\r\n\r\n "+at("site")+"/ \r\n"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	for folder, want := range map[string]string{
		"site-other": "does not offer", "site/out": "does not offer", "site/none": "no such folder",
		"site": "may not see", "site/alias": "may not see", "site/home/keys/old": "may not see",
		"site/engine": "holds the socket",
	} {
		_, err := f.mount(filepath.Join(at("."), folder), accel.Manual)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", folder, err)
		}
	}
	link := filepath.Join(at("."), "link")
	if mount, err := f.mount(link, accel.Manual); err != nil || mount.Source != at("site/data") || mount.Target != link {
		t.Errorf("a link to the data gave %+v, %v", mount, err)
	}
	if _, err := f.mount(at("site/data/a"), accel.Plain); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("a plain process gave %v", err)
	}
}
