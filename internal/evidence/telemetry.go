package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// These bound the memory that one attempt's telemetry takes.
const (
	maxBuckets    = 250_000
	maxSensorGPUs = 1024
)

// Telemetry returns the sensor readings of an attempt, or none if it has no
// such member. A file of very many samples comes gathered into buckets.
// Each GPU's readings are together, in their order. The caller must not change them.
func (e *Node) Telemetry(step string, attempt int) ([]record.Bucket, error) {
	name := record.DirOf(step, attempt).Telemetry()
	return e.decoded.telemetry.get(name, func() ([]record.Bucket, error) { return e.readTelemetry(name) })
}

// TelemetryAcross returns the sensor readings of a session that record.Session.Across marks.
func (e *Node) TelemetryAcross(session record.Session) ([]record.Bucket, error) {
	name := record.SensorsMember(session.Before)
	return e.decoded.telemetry.get(name, func() ([]record.Bucket, error) { return e.readTelemetry(name) })
}

func (e *Node) readTelemetry(name string) ([]record.Bucket, error) {
	data, err := e.Members.Read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	lines := bytes.Count(data, []byte("\n"))
	buckets, gpus := slices.Grow([]record.Bucket(nil), min(lines, 4096)), map[string]int{}
	owners := make([]int, 0, cap(buckets))
	add := func(b record.Bucket) { buckets, owners = append(buckets, b), append(owners, gpus[b.GPU]) }
	gatherer := record.Gatherer{Emit: add}
	if lines > maxBuckets {
		add = gatherer.Add
	}
	for b, err := range record.ReadTelemetry(data) {
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if _, known := gpus[b.GPU]; !known {
			gpus[b.GPU] = len(gpus)
		}
		if len(gpus) > maxSensorGPUs || len(buckets) > maxBuckets {
			return nil, fmt.Errorf("%s is over the limit of %d GPUs or %d buckets", name, maxSensorGPUs, maxBuckets)
		}
		add(b)
	}
	gatherer.Flush()
	sortByOwner(buckets, owners, len(gpus))
	return buckets, nil
}

// sortByOwner is a stable counting sort, in place. It uses up owners.
func sortByOwner(buckets []record.Bucket, owners []int, count int) {
	next := make([]int, count+1)
	for _, owner := range owners {
		next[owner+1]++
	}
	for i := range count {
		next[i+1] += next[i]
	}
	places := owners
	for i, owner := range owners {
		places[i] = next[owner]
		next[owner]++
	}
	for i := range buckets {
		for to := places[i]; to != i; to = places[i] {
			buckets[i], buckets[to] = buckets[to], buckets[i]
			places[i], places[to] = places[to], to
		}
	}
}
