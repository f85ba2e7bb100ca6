package collect

// Gauge is one row of a source's table of wear: a count that a part of type T keeps for its whole life.
// A count that a restart clears is no wear.
type Gauge[T any] struct {
	// Key names it in JSON, and What for people. Unit is empty for a plain count.
	Key, What, Unit string
	// Read gives nil if the count is not known.
	Read func(*T) *uint64
}

// Wear is the known reading of one gauge of one part.
type Wear struct {
	// Kind and Place are those by which `diff` lists the part: "GPU" and its PCI address, or "disk" and its name.
	Kind, Place     string
	Key, What, Unit string
	Value           uint64
}

// ReadWear reads each gauge of a table from one part, and leaves out those that are not known.
func ReadWear[T any](table []Gauge[T], kind, place string, part *T) (all []Wear) {
	for _, gauge := range table {
		if value := gauge.Read(part); value != nil {
			all = append(all, Wear{kind, place, gauge.Key, gauge.What, gauge.Unit, *value})
		}
	}
	return all
}
