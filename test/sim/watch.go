package sim

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"path"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Watch adds to a run the session in which it recorded its health while its cluster's cross-node steps ran.
// Of the fault, it takes After, LogDuring and Sensors.
func (m Members) Watch(t testing.TB, across record.Across, from time.Time, fault Fault) {
	t.Helper()
	var whole record.Run
	must(t, json.Unmarshal(m[record.RunMember], &whole))
	last := whole.Sessions[len(whole.Sessions)-1]
	session := record.Session{
		Appliance: last.Appliance, Started: from, Seconds: new(*across.Seconds + 2), Offline: true, Engine: last.Engine,
		Before: last.After + 1, After: last.After + 2, Across: &across,
	}
	host, log := &record.Fingerprint{}, record.ReadKernelLog(string(m[record.KernelLogMember(last.After)]))
	must(t, json.Unmarshal(m[record.FingerprintMember(last.After)], host))
	look := func(n int, at time.Time) {
		host.UptimeSeconds, host.Taken = new(*host.UptimeSeconds+at.Sub(host.Taken).Seconds()), at
		m.PutHost(t, n, host)
		m[record.KernelLogMember(n)] = logOf(host, *log)
	}
	d := newDriver(host, uint64(session.Before)) //nolint:gosec // a small number
	look(session.Before, from)
	for i, message := range fault.LogDuring {
		log.Keep(kernelLine(*host.UptimeSeconds+float64(i+1), message))
	}
	if len(host.GPUs)+len(host.NPUs) > 0 {
		member := record.SensorsMember(session.Before)
		d.begin(0.1, path.Dir(member))
		m[member] = restAndWork(t, host, *across.Seconds, fault, d)
		d.end(*across.Seconds, path.Dir(member))
	}
	if fault.After != nil {
		fault.After(host)
	}
	d.close(t, m, session.Before, *across.Seconds+0.2, host, fault.LogDuring)
	look(session.After, from.Add(kit.Span(*session.Seconds)))
	whole.Sessions = append(whole.Sessions, session)
	whole.Closing = (&numbering{attempts: record.CountAttempts(m.Names())}).close(whole.Sessions)
	m.Put(t, record.RunMember, whole)
}

// restAndWork gives buckets in which the GPUs work only for the last minute, as in a collective after the rails.
func restAndWork(t testing.TB, host *record.Fingerprint, length float64, fault Fault, d *driver) []byte {
	rows := [][]string{record.BucketHeader()}
	gatherer := record.Gatherer{Sparse: true, Emit: func(b record.Bucket) { rows = append(rows, b.Row()) }}
	for seconds := 0.1; seconds < length; seconds += 3 {
		now := idle()
		if length-seconds < 60 {
			now = lightLoad()
		}
		for _, npu := range host.NPUs {
			gatherer.Add(fault.npuSample(record.Step{}, npu, seconds, now.Busy > 0).Bucket())
		}
		for i, gpu := range host.GPUs {
			sample := record.Sample{
				Seconds: seconds, GPU: gpu.UUID, PowerWatts: new(now.Watts),
				TemperatureC: new(int(now.Celsius)), SMClockMHz: new(now.Clock),
				UtilisationPct: new(now.Busy), Throttle: new(now.Throttle),
				PCIeGeneration: gpu.PCI.Link.Generation, PCIeWidth: gpu.PCI.Link.Width,
			}
			if fault.Sensors != nil {
				fault.Sensors(record.Step{}, gpu.PCI.Address, &sample)
			}
			d.take(i, sample)
			gatherer.Add(sample.Bucket())
		}
	}
	gatherer.Flush()
	var out bytes.Buffer
	must(t, csv.NewWriter(&out).WriteAll(rows))
	return out.Bytes()
}
