package sim

import (
	"maps"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/ascend"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/test/rig"
)

// PutHost stores the nth fingerprint, with what the Ascend tools would have printed on that host.
func (m Members) PutHost(t testing.TB, n int, host *record.Fingerprint) {
	host = m.putCables(n, host) // a copy
	if len(host.NPUs) > 0 {
		source, raw := ascend.StatusSource(), rawOf(rig.AscendStatusAnswers(host))
		source.ReadInto(host, raw)
		m.putRaw(n, source.Name, raw)
	}
	m.Put(t, record.FingerprintMember(n), host)
	if host.HasKernelCounts() {
		m.Put(t, record.RecountMember(n), record.NewRecount(host, host.KernelCounts(), false))
	}
	m.putBMC(n, host)
	m.putDrives(n, host)
	if host.Ascend.Version == "" {
		return
	}
	raw := rawOf(rig.AscendAnswers(host))
	raw["version"] = collect.Output{Text: rig.AscendVersionFile(host)}
	m.putRaw(n, "ascend", raw)
}

func rawOf(answers []rig.Answer) collect.Raw {
	raw := collect.Raw{}
	for _, answer := range answers {
		raw[answer.Name] = collect.Output{Command: strings.Fields(answer.Tool + " " + answer.Arguments), Text: answer.Output}
	}
	return raw
}

func (m Members) putRaw(n int, source string, raw collect.Raw) {
	for name, data := range raw.Files(source) {
		m[record.RawMember(n, name)] = data
	}
}

// CopyHost stores a fingerprint again under another number, with its raw output and its recount.
func (m Members) CopyHost(from, to int) {
	m[record.FingerprintMember(to)] = m[record.FingerprintMember(from)]
	for name, data := range maps.Clone(m) {
		if rest, ok := strings.CutPrefix(name, record.RawMember(from, "")); ok &&
			(strings.Contains(rest, "/") || name == record.RecountMember(from)) {
			m[record.RawMember(to, rest)] = data
		}
	}
}
