package run

import (
	"fmt"
	"sync"
	"testing"
)

func TestMembersOfOneNewFolderCanBeWrittenAtOnce(t *testing.T) {
	f := newFolder(t.TempDir(), "run")
	var writers sync.WaitGroup
	for n := range 32 {
		writers.Go(func() {
			if err := f.Write(fmt.Sprintf("repairs/1/%d.json", n), nil); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
}
