package cluster

import (
	"errors"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/images"
	"github.com/gpu-acceptance/appliance/internal/accel"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/internal/run/doctor"
)

// Both ends are the same binary, so the messages need no versions.
const (
	// The coordinator's calls, in the order in which it makes them.
	opHello    = "hello"
	opJoin     = "join"
	opOffer    = "offer"
	opExamine  = "examine"
	opLoad     = "load"
	opSuite    = "suite"
	opSweep    = "sweep"
	opWatch    = "watch"
	opLook     = "look"
	opPrepare  = "prepare"
	opStart    = "start"
	opWait     = "wait"
	opEndWatch = "end-watch"
	opForget   = "forget"
	// Either end reads the other's files.
	opRead = "read"
	// The node sends its progress events.
	opProgress = "progress"
)

// The folders of opRead: the first two are the node's, and the others the coordinator's.
const (
	fromSuite  = "suite"
	fromStep   = "step"
	fromImages = "blob"
	fromEngine = "engine"
	fromTools  = "tools"
)

type nothing struct{}

type hello struct {
	Time    time.Time
	Machine string
}

// order is all that a node needs of the coordinator's flags and settings. The node's own settings are not used.
type order struct {
	run.Membership
	Name            string
	Only            []string
	Retries         *int
	Challenge, Lock []byte
	Catalogue       []images.Entry
	Engine          string
	NeedContainers  bool
	Passthrough     accel.Method
	Offline, Force  bool
	Kit             *record.Kit
	// Replays names the cluster bundle that the run repeats, if it does.
	Replays *record.Replayed
	// EngineFiles name the parts of the kit's own engine, and EngineRoom is its Least and Likely.
	EngineFiles []string
	EngineRoom  [2]int64
	// Tools is true if the kit has host programs for the node to fetch.
	Tools bool
}

type joined struct {
	Host   *record.Fingerprint
	Engine record.Engine
	// Kept is the ID of the run whose evidence the node has from an earlier session.
	Kept string
}

// offeredImage is an image whose blobs are sent only if the node's engine turns out to lack them.
type offeredImage struct {
	Name     string
	Manifest v1.Descriptor
	Origin   images.Origin
	Pinned   bool
}

type offer struct {
	Images []offeredImage
	// Promised has the images that will follow, each with what Store.Fetches says of it.
	Promised map[string]string
}

type examination struct {
	Suite  []byte
	DryRun bool
	// Repeats is set in a replay.
	Repeats *run.Original
}

type examined struct {
	Preview   *run.Preview
	Diagnosis doctor.Diagnosis
}

type member struct {
	Name string
	Size int64
}

type launch struct {
	// Attempt has a step with no processes.
	Attempt record.Attempt
	Process record.Process
	Secret  string
}

// fileName is the request of opRead.
type fileName struct{ Folder, Name string }

var errOutOfTurn = errors.New("the call came out of turn")
