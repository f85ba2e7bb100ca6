package run

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
	"github.com/gpu-acceptance/appliance/internal/engine"
	"github.com/gpu-acceptance/appliance/internal/progress"
)

type containerEngine struct{ engine.Engine }

func (containerEngine) Describe() record.Engine { return record.Engine{Kind: record.EngineDocker} }

func TestANodeAcceptsAPinnedImageThatItsCoordinatorHasYetToPull(t *testing.T) {
	node := &Node{own: &session{engine: containerEngine{}}}
	s := newSession(Config{Images: images.Store{Dir: t.TempDir()}, Offline: true, node: node})
	s.host, s.Sources.Lock = &record.Fingerprint{}, &images.Lock{}
	s.Sources.Lock.Set("tools", s.Images.Platform(), images.Pin{Digest: "sha256:" + strings.Repeat("0", 64)})
	if err := s.checkPinned("tools"); err == nil {
		t.Error("an image that nobody has was accepted")
	}
	node.Promise(map[string]string{"tools": ""})
	if err := s.checkPinned("tools"); err != nil {
		t.Error(err)
	}
}

func TestAnUnreadKernelLogIsToldBeforeTheFirstStep(t *testing.T) {
	var told []string
	s := newSession(Config{
		Prober: probe.Prober{Root: t.TempDir()}, Challenge: &challenge.Signed{},
		Progress: func(e progress.Event) { told = append(told, e.Message) },
	})
	s.folder, s.run.Sessions = newFolder(t.TempDir(), "a"), []record.Session{{Before: 1}}
	for n := 1; n <= 2; n++ {
		if err := s.saveHost(n, &record.Fingerprint{}, nil); err != nil {
			t.Fatal(err)
		}
		if len(told) != 1 || !strings.Contains(told[0], "INCOMPLETE at best") {
			t.Errorf("by fingerprint %d it has said %q", n, told)
		}
	}
}
