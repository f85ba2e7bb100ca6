package evidence

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// Recount returns the second reading of the nth fingerprint's counts, or nil if there is no such member.
// The caller must not change it.
func (e *Node) Recount(n int) (*record.Recount, error) {
	name := record.RecountMember(n)
	all, err := e.decoded.recounts.get(name, func() ([]*record.Recount, error) {
		data, err := e.Members.Read(name)
		if errors.Is(err, fs.ErrNotExist) {
			return []*record.Recount{nil}, nil
		}
		recount := &record.Recount{}
		if err == nil {
			err = record.Unmarshal(data, recount)
		}
		return []*record.Recount{recount}, err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return all[0], nil
}
