package guard

import (
	"os"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/native"
)

func TestOnlyThePlannedPythonIsUnpacked(t *testing.T) {
	o := Orders{Scratch: t.TempDir(), Python: "sha256:other"}
	if err := o.fillScratch(); err == nil || !strings.Contains(err.Error(), "one release") {
		t.Errorf("another Python gave %v", err)
	}
	o.Python = native.WorkloadsDigest()
	if err := o.fillScratch(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(o.Scratch + "/workloads/__main__.py"); err != nil || native.Digest(os.DirFS(o.Scratch)) != o.Python {
		t.Errorf("the folder does not hold the planned Python (%v)", err)
	}
}
