package record

import (
	"cmp"
	"time"
)

// Run is the run.json member.
type Run struct {
	ID string `json:"id"`
	// Seed feeds the inputs of our own programs. It is a string in JSON, since jq rounds large numbers.
	Seed    uint64  `json:"seed,string"`
	Options Options `json:"options"`
	// Sessions has one entry for the first start, one for each resumption, and those that Session.Across marks.
	Sessions []Session `json:"sessions"`
	// Closing is written at the end of each session. Format 1 has none.
	Closing *Closing `json:"closing,omitempty"`
	// Replays names the bundle whose suite, seed and tuned shapes this run repeated, if it did.
	Replays *Replayed `json:"replays,omitempty"`
	// Cluster is the ID of the cluster's run that this one is part of, if that has tests between nodes.
	Cluster string `json:"cluster,omitempty"`
}

// Closing counts what a journal held when a session last ended.
type Closing struct {
	Sessions int `json:"sessions"`
	Attempts int `json:"attempts"`
}

// Delivery gives the ID of the cluster's run whose tests between nodes were due on this node, or "" if none were.
// Format 1 has no Cluster, and shows it only by a session during those tests.
func (r Run) Delivery() string {
	for _, session := range r.Sessions {
		if r.Cluster == "" && session.Across != nil {
			return cmp.Or(session.Across.Cluster, "unknown")
		}
	}
	return r.Cluster
}

// Replayed identifies a bundle that was replayed.
type Replayed struct {
	// ID is the SHA-256 of its statement, and Signer the fingerprint of the key that signed that.
	ID     string `json:"id"`
	Signer string `json:"signer"`
}

// Options are the choices that hold for a whole run.
type Options struct {
	// Only names the suite entries that were to run; empty means all.
	Only []string `json:"only,omitempty"`
	// Retries is how many attempts may follow one that only missed a speed limit.
	Retries int `json:"retries,omitempty"`
}

// Session is one stretch of a run, from a start of the appliance to its stop.
type Session struct {
	Appliance Build     `json:"appliance"`
	Started   time.Time `json:"started"`
	// Seconds comes from the monotonic clock. It is nil if the appliance died.
	Seconds *float64 `json:"seconds,omitempty"`
	// Waited is the time from the end of its last attempt, or else from its start, to its end.
	Waited  *float64 `json:"waited_seconds,omitempty"`
	Offline bool     `json:"offline,omitempty"`
	Engine  Engine   `json:"engine"`
	// Kit is the one that gave the suite and the images, if any did.
	Kit *Kit `json:"kit,omitempty"`
	// FromImage says that the appliance was started from its own container image.
	FromImage bool `json:"from_image,omitempty"`
	// Passthrough is the proven way in which containers got their GPUs.
	Passthrough string  `json:"passthrough,omitempty"`
	Images      []Image `json:"images,omitempty"`
	// Before and After number its fingerprints. After is 0 if it never took the second.
	Before int `json:"before"`
	After  int `json:"after,omitempty"`
	// Stopped says why it ended early, if it did.
	Stopped  string   `json:"stopped,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Across marks a session with no steps, in which a node recorded its health during its cluster's cross-node steps.
	Across *Across `json:"across,omitempty"`
}

// Across ties a node's session to one of the coordinator's.
type Across struct {
	// Cluster is the ID of the cluster's run, and Session is an index into its Sessions, plus 1.
	Cluster string `json:"cluster"`
	Session int    `json:"session"`
	// Seconds is the time between its fingerprints, which its sensors' record covers. It is nil if the appliance died.
	Seconds *float64 `json:"seconds,omitempty"`
}

// LastOfSuite numbers, from 1, the last session that was one of the run's own suite. Sessions must not be empty.
func (r Run) LastOfSuite() int {
	n := len(r.Sessions)
	for n > 1 && r.Sessions[n-1].Across != nil {
		n--
	}
	return n
}

// Kit identifies a kit.
type Kit struct {
	// ID is the SHA-256 of its statement, and Signer the fingerprint of the key that signed that.
	ID     string `json:"id"`
	Signer string `json:"signer"`
}

// Build identifies an appliance binary.
type Build struct {
	Version   string    `json:"version"`
	Commit    string    `json:"commit,omitempty"`
	Revisions Revisions `json:"revisions"`
}

// Kinds of engine.
const (
	EngineDocker  = "docker"
	EngineProcess = "process"
)

// Engine says what ran a session's processes.
type Engine struct {
	Kind string `json:"kind"`
	// Product is "Docker" or "Podman", and API the version that was agreed with it.
	Product string `json:"product,omitempty"`
	Version string `json:"version,omitempty"`
	API     string `json:"api,omitempty"`
	// Private is true of a kit's own engine, which was started for this session.
	Private bool `json:"private,omitempty"`
	// Why says why plain processes were used.
	Why string `json:"why,omitempty"`
}

// Image identifies the content that ran under an image name.
type Image struct {
	Name string `json:"name"`
	// Digest is that of the manifest, and Config that of the image configuration.
	Digest string `json:"digest"`
	Config string `json:"config"`
	// Layers are the digests of the uncompressed layers, which the engine confirmed.
	Layers []string `json:"layers"`
	// EngineID is the ID by which the engine ran it.
	EngineID string `json:"engine_id"`
	// Origin is pulled, built, imported, packed or kit.
	// For a published image, Index is the digest that Reference led to.
	Origin    string `json:"origin,omitempty"`
	Reference string `json:"reference,omitempty"`
	Index     string `json:"index,omitempty"`
	// Pinned is true if the lock named this digest.
	Pinned bool `json:"pinned,omitempty"`
}
