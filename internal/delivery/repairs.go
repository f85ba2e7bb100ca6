package delivery

import "time"

// Repair is one time that a node was tested again, by `run --repair` or through `merge`.
type Repair struct {
	Node string `json:"node"`
	// Time is when its new test began.
	Time time.Time `json:"time"`
	// Failed says what was wrong before. It is empty if the node had passed, or had not been tested.
	Failed string `json:"failed,omitempty"`
	// Swaps is empty if no part with a serial was replaced. A cable has none.
	Swaps []Swap `json:"swaps,omitempty"`
}

// Swap is a part that differs between a node's fingerprints before and after a repair.
type Swap struct {
	// Part is its kind and place: "GPU 0000:5d:00.0".
	Part string `json:"part"`
	// Old is empty for a part that was added, and New for one that was taken out.
	Old string `json:"old_serial,omitempty"`
	New string `json:"new_serial,omitempty"`
}
