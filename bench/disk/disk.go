// Package disk plans and reads disk-read, which reads all of a server's drives at once.
package disk

import (
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/binding"
	"github.com/gpu-acceptance/appliance/manifests"
)

//go:embed zh.json
var chinese string

const name = "disk-read"

// Definition describes disk-read.
func Definition() bench.Definition {
	return bench.Definition{
		Name:       name,
		Revision:   1,
		BoundSince: 1,
		Summary:    "Sequential and random reads of all drives at once, with direct I/O and no write",
		New:        func() bench.Benchmark { return &Params{Duration: manifests.Duration(5 * time.Second)} },
		Replayable: &bench.Replayable{Typed: []string{"duration"}},
		Chinese:    chinese,
	}
}

// Params are the parameters of disk-read.
type Params struct {
	// Duration holds for each of the two tests.
	Duration manifests.Duration `yaml:"duration"`

	ordered bool
}

// Check implements bench.Benchmark. In a shorter time, a drive that first has to wake would look slow.
func (p *Params) Check() error {
	return bench.InRange("duration", p.Duration, manifests.Duration(time.Second), manifests.Duration(time.Hour))
}

// SetOrder implements bench.OrderAware.
func (p *Params) SetOrder(order *manifests.Expect) { p.ordered = order != nil && len(order.Disks) > 0 }

// A drive's rate changes once it holds data, so a replay on a server in service must not fail on it.
func rateTolerance() bench.Tolerance { return bench.Advisory(bench.Higher, 25, 0) }

func sequential() bench.Metric {
	return bench.Metric{
		Name: "sequential", Unit: manifests.GBps, Labels: []string{bench.LabelDisk},
		Floor: &bench.Floor{Since: 1, Of: floor}, Rated: record.BasisLinkRate, Tolerance: rateTolerance(),
	}
}

func random() bench.Metric {
	return bench.Metric{
		Name: "random", Unit: "IOPS", Labels: []string{bench.LabelDisk},
		Floor: &bench.Floor{Since: 1, Of: floor}, Tolerance: rateTolerance(),
	}
}

func written() bench.Metric {
	return bench.Metric{
		Name: "written", Unit: manifests.Percent, Labels: []string{bench.LabelDisk, labelTest},
		Informational: "it is the share of the reads that found data, and so tells whether they reached the medium",
		Tolerance:     bench.Advisory(bench.Neither, 0, 100),
	}
}

// labelTest holds the name of the metric that a share goes with.
const labelTest = "test"

// Metrics implements bench.Benchmark.
func (p *Params) Metrics() []bench.Metric { return []bench.Metric{sequential(), random(), written()} }

// Needs implements bench.Benchmark.
func (p *Params) Needs() bench.Needs {
	return bench.Needs{Image: "host", Programs: []string{"appliance"}}
}

// Plan implements bench.Benchmark. Each drive has a process of its own, so that one that hangs stops no other.
func (p *Params) Plan(host *record.Fingerprint, seed uint64) bench.Plan {
	var r bench.Reading
	var processes []record.Process
	var unreadable []string
	untested := record.Note
	if p.ordered {
		untested = record.Incomplete
	}
	for _, drive := range host.Drives() {
		switch disk := largestNamespace(host, drive); {
		case !drive.Physical():
		case disk.Unreadable:
			unreadable = append(unreadable, drive.Name)
		case size(disk) == 0:
			r.Add(untested, record.Labels{bench.LabelDisk: drive.Name}, "not tested, since the drive shows no capacity")
		default:
			processes = append(processes, p.process(drive, disk, seed))
		}
	}
	if unreadable != nil {
		r.AddFix(untested, nil, "Run as root.", "not tested, since this user may not read %s",
			strings.Join(unreadable, " "))
	}
	switch {
	case processes != nil:
		binding.Identify(host, processes)
		// The program gives a hung drive 45 s.
		expect := 2 * p.Duration.Seconds()
		return bench.Plan{Problems: r.Problems, Steps: []record.Step{{
			Title: "Drive reads", ExpectSeconds: expect, DeadlineSeconds: expect + 120, Processes: processes,
		}}}
	case r.Problems != nil:
		return bench.Plan{Problems: r.Problems}
	}
	return bench.Cannot("Add `when: drive` to the entry, or remove it.",
		"no physical drive was found: RAID volumes and virtual or external disks are not read")
}

func size(disk record.Disk) uint64 {
	if disk.Bytes == nil {
		return 0
	}
	return *disk.Bytes
}

// largestNamespace gives the block device through which a drive is read.
func largestNamespace(host *record.Fingerprint, drive record.Disk) record.Disk {
	largest := *host.Disk(drive.Name)
	for _, disk := range host.Disks {
		if drive.Controller != "" && disk.Controller == drive.Controller && disk.Physical() && size(disk) > size(largest) {
			largest = disk
		}
	}
	return largest
}

func (p *Params) process(drive, disk record.Disk, seed uint64) record.Process {
	process := record.Process{
		Name: drive.Name, Image: "host", Labels: record.Labels{bench.LabelDisk: drive.Name},
		Devices: record.Devices{Drives: []record.DriveRef{{Name: disk.Name, Serial: disk.Serial}}},
		Command: []string{
			"appliance", "internal", "hostbench", "disk", "--device", "/dev/" + disk.Name,
			"--seconds", strconv.FormatFloat(p.Duration.Seconds(), 'f', -1, 64), "--seed", strconv.FormatUint(seed, 10),
		},
	}
	if drive.PCI != nil {
		process.NUMA = drive.PCI.NUMA
	}
	return process
}

// line holds the fields of all the program's events.
type line struct {
	Test       string  `json:"test"`
	BlockBytes int64   `json:"block_bytes"`
	Reads      int64   `json:"reads"`
	Blank      int64   `json:"blank"`
	Seconds    float64 `json:"seconds"`
	Message    string  `json:"message"`
}

const (
	sequentialBytes, randomBytes = 1 << 20, 4 << 10

	fixUnreadable = "If the drive is locked with a password, unlock it and start a new run. If not, replace it."
	fixHung       = "Reseat the drive and update its firmware. If it comes back, replace the drive."
)

// Read implements bench.Benchmark.
func (p *Params) Read(step record.Step, outputs []bench.Output) bench.Reading {
	return bench.ReadEach(step, outputs, func(_ record.Process, output bench.Output) (r bench.Reading) {
		owed := []string{sequential().Name, random().Name}
		bench.ReadEvents(&r, output.Stdout, func(event string, l line) {
			switch i := slices.Index(owed, l.Test); {
			case event == "read-error":
				r.AddFix(record.Fail, nil, fixUnreadable, "a read failed: %s", l.Message)
			case event == "refused":
				r.AddFix(record.Incomplete, nil, fixUnreadable, "it refused every read, as a locked drive does: %s", l.Message)
			case event == "hung":
				r.AddFix(record.Fail, nil, fixHung, "it finished no read for %s", l.Message)
			case event != "result" || i < 0:
				r.Add(record.Incomplete, nil, "the output has a %q line that was not asked for", event)
			default:
				owed = slices.Delete(owed, i, i+1)
				p.measure(&r, l)
			}
		})
		if len(owed) > 0 && r.Status().Rank() < record.Incomplete.Rank() {
			r.Add(record.Incomplete, nil, "there is no result for %s", strings.Join(owed, ", "))
		}
		return r
	})
}

func (p *Params) measure(r *bench.Reading, l line) {
	metric, blockBytes, perRead := sequential(), int64(sequentialBytes), sequentialBytes/1e9
	if l.Test == random().Name {
		metric, blockBytes, perRead = random(), randomBytes, 1
	}
	if l.BlockBytes != blockBytes || l.Reads < 1 || l.Blank < 0 || l.Blank > l.Reads || l.Seconds < p.Duration.Seconds() {
		r.Add(record.Incomplete, nil, "the %s test did not run as it was asked to", l.Test)
		return
	}
	r.Measure(metric, float64(l.Reads)*perRead/l.Seconds, nil)
	r.Measure(written(), 100*float64(l.Reads-l.Blank)/float64(l.Reads), record.Labels{labelTest: l.Test})
}
