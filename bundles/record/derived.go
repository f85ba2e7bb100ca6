package record

import "sync"

// Derivations holds what has been worked out from one fingerprint, such as its decoded facts.
type Derivations struct {
	// of tells the fingerprint from its copies, which may have been changed.
	of    *Fingerprint
	byKey sync.Map
}

// Freeze says that f will not change any more, so that Derive may keep its answers. It drops those kept so far.
func (f *Fingerprint) Freeze() { f.Derived = &Derivations{of: f} }

// Derive gives what work makes of f. Of a frozen fingerprint it keeps that under key,
// so the caller must not change it.
func Derive[T any](f *Fingerprint, key any, work func(*Fingerprint) T) T {
	if f.Derived == nil || f.Derived.of != f {
		return work(f)
	}
	if known, ok := f.Derived.byKey.Load(key); ok {
		return known.(T)
	}
	answer := work(f)
	f.Derived.byKey.Store(key, answer)
	return answer
}
