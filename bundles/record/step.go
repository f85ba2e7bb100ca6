package record

import (
	"slices"
	"time"
)

// Step is processes that run together under one deadline.
type Step struct {
	// ID is unique in a run and is part of member names.
	ID string `json:"id"`
	// Benchmark is the name of the suite entry that planned it.
	Benchmark string `json:"benchmark"`
	Title     string `json:"title"`
	// ExpectSeconds only paces the progress bar.
	ExpectSeconds   float64   `json:"expect_seconds"`
	DeadlineSeconds float64   `json:"deadline_seconds"`
	Processes       []Process `json:"processes"`
}

// Process is one program of a step, and all that it is given.
type Process struct {
	// Name is unique in its step and is part of member names.
	Name string `json:"name"`
	// Node is the host that runs it in a cluster step; otherwise empty.
	Node  string `json:"node,omitempty"`
	Image string `json:"image"`
	// Command starts with a program that is looked up on the image's PATH.
	Command []string          `json:"command"`
	Env     map[string]string `json:"env,omitempty"`
	// Files are written, by name, into the empty folder that the program starts in.
	Files map[string]string `json:"files,omitempty"`
	// Python, if set, is the digest of the appliance's own Python package, which is written into that folder too.
	Python string `json:"python,omitempty"`
	// Beside names files that the program opens in its working folder.
	// If the folder of the program itself holds one of them, it starts there.
	Beside  []string `json:"beside,omitempty"`
	Devices Devices  `json:"devices,omitzero"`
	// Mounts are folders of the host that it sees read-only, at the same paths. Only a custom step asks for them.
	Mounts []string `json:"mounts,omitempty"`
	// NUMA is the node that its threads and memory are held to.
	NUMA *int `json:"numa,omitempty"`
	// Network gives it the host's network. Without it there is only a private loopback.
	Network bool `json:"network,omitempty"`
	// SharedMemory gives it a large /dev/shm, locked memory and NUMA calls, as MPI and NCCL need.
	SharedMemory bool `json:"shared_memory,omitempty"`
	// Listens is a TCP port. The step's later processes start once it is open.
	Listens int `json:"listens,omitempty"`
	// RDMACM says that Listens is a port of the RDMA connection manager on its adapters, not of TCP.
	RDMACM bool `json:"rdma_cm,omitempty"`
	// Labels say what the process tests, and are added to all that it measures.
	Labels Labels `json:"labels,omitempty"`
}

// Devices are the devices that a process asks for.
type Devices struct {
	GPUs []GPURef `json:"gpus,omitempty"`
	// RDMA holds adapter names, and NPUs physical IDs.
	RDMA []string `json:"rdma,omitempty"`
	NPUs []int    `json:"npus,omitempty"`
	// Others holds the IDs of accelerators in Fingerprint.Devices.
	Others []string `json:"accelerators,omitempty"`
	// Drives are given read-only.
	Drives []DriveRef `json:"drives,omitempty"`
	// Paths are further device nodes, which only a custom step asks for.
	Paths []string `json:"paths,omitempty"`
}

// DriveRef names a disk. Its serial number shows whether a restart gave the name to another drive.
type DriveRef struct {
	Name   string `json:"name"`
	Serial string `json:"serial,omitempty"`
}

// GPURef names a GPU by the two keys that do not depend on enumeration order.
type GPURef struct {
	UUID string `json:"uuid"`
	PCI  string `json:"pci"`
}

// Attempt is one try at a step: a step.json member.
type Attempt struct {
	Step Step `json:"step"`
	// Number counts from 1. Session is an index into Run.Sessions, plus 1.
	Number  int `json:"attempt"`
	Session int `json:"session"`
	// Sequence counts from 1 through all the attempts of the run, at whatever step. It is 0 in format 1.
	Sequence int `json:"sequence,omitempty"`
	// Waited is the time since the end of the session's previous attempt, or else since its start.
	Waited float64 `json:"waited_seconds,omitempty"`
	// Recorded is the Number that the member gave. A reader sets Number from the member's name.
	Recorded int       `json:"-"`
	Started  time.Time `json:"started"`
	// Retry marks an attempt that was made because the one before only missed a speed limit.
	Retry bool `json:"retry,omitempty"`
	// Seconds comes from the monotonic clock. It is nil if the appliance died meanwhile.
	Seconds *float64 `json:"seconds,omitempty"`
	// Exits has one entry for each of Step.Processes, in the same order.
	Exits []Exit `json:"exits"`
}

// Ending says how a process came to its end.
type Ending string

// The ways in which a process ends. Only Exited with code 0 can lead to a pass.
const (
	Exited     Ending = "exited"
	NotStarted Ending = "not-started"
	TimedOut   Ending = "timed-out"
	Flooded    Ending = "flooded"
	// Interrupted is a stop from outside: a signal, a failed partner, or the appliance's death.
	Interrupted Ending = "interrupted"
	// Lost means that the engine failed while the process ran.
	Lost Ending = "lost"
)

// Exit records how one process ran and ended.
type Exit struct {
	Process string `json:"process"`
	Ending  Ending `json:"ending"`
	Code    *int   `json:"code,omitempty"`
	// Why explains an ending in words.
	Why string `json:"why,omitempty"`
	// StartSeconds counts from the start of the attempt.
	StartSeconds *float64 `json:"start_seconds,omitempty"`
	Seconds      *float64 `json:"seconds,omitempty"`
	// Access is what the process was given of the host.
	Access Access `json:"access,omitzero"`
	// Leftover names a container or process that could not be removed.
	Leftover string `json:"leftover,omitempty"`
	// Unreached goes with Lost. Its node was gone before any test between nodes ran on it in this session.
	Unreached bool `json:"unreached,omitempty"`
}

// Untried reports whether the process was never given to the engine, as when its image is missing.
// One that the engine failed to start was tried, and a broken device may be the cause.
func (e Exit) Untried() bool { return e.Ending == NotStarted && e.Seconds == nil }

// OK reports whether the process ran to its end and exited 0.
func (e Exit) OK() bool { return e.Ending == Exited && e.Code != nil && *e.Code == 0 }

// CutOff reports whether the process was stopped or killed while it ran, so that its output may end anywhere.
// A process that a signal has killed exits with 128 plus the signal's number.
func (e Exit) CutOff() bool {
	killed := e.Ending == Exited && e.Code != nil && *e.Code > 128
	return killed || slices.Contains([]Ending{TimedOut, Flooded, Interrupted, Lost}, e.Ending)
}

// Access is a process's Devices worked out for one host and engine.
type Access struct {
	// Nodes are device nodes, which have the same path inside and outside.
	Nodes []string `json:"nodes,omitempty"`
	// ReadOnly lists those of Nodes that may not be opened for writing.
	ReadOnly []string `json:"read_only,omitempty"`
	// Groups are the IDs of the groups that may open those of the nodes that root does not own.
	Groups []int `json:"groups,omitempty"`
	// Request asks the engine to add devices by itself.
	Request      *DeviceRequest    `json:"request,omitempty"`
	Mounts       []Mount           `json:"mounts,omitempty"`
	Env          map[string]string `json:"env,omitempty"`
	LibraryDirs  []string          `json:"library_dirs,omitempty"`
	Capabilities []string          `json:"capabilities,omitempty"`
	// CPUs and MemoryNodes are kernel lists such as "0-23".
	CPUs        string `json:"cpus,omitempty"`
	MemoryNodes string `json:"memory_nodes,omitempty"`
	ShmBytes    int64  `json:"shm_bytes,omitempty"`
	// Memlock asks for as much locked memory as the engine may give.
	Memlock bool `json:"memlock,omitempty"`
}

// DeviceRequest is a request to one of the engine's device drivers, "cdi" or "nvidia".
type DeviceRequest struct {
	Driver string   `json:"driver"`
	IDs    []string `json:"ids"`
}

// Mount is a host file or folder that a container sees read-only.
type Mount struct {
	Source string `json:"source"`
	Target string `json:"target"`
}

// ProofPrefix starts the first line of standard error of a container that has
// GPUs. The UUIDs that were seen inside it follow.
const ProofPrefix = "appliance: GPUs in this container:"
