package host

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// thread is what one thread of the matrix product did.
type thread struct {
	// Place is nil if it could not be held to one CPU.
	Place *struct {
		CPU      int    `json:"cpu"`
		Socket   string `json:"socket"`
		Core     string `json:"core"`
		Siblings string `json:"siblings"`
		Kind     string `json:"kind"`
	} `json:"place"`
	Tiles      int64   `json:"tiles"`
	Wrong      int64   `json:"wrong"`
	CPUSeconds float64 `json:"cpu_seconds"`
}

func (t thread) located() bool {
	return t.Place != nil && t.Place.Socket != "" && t.Place.Siblings != ""
}

// core is the threads that share one set of vector units.
type core struct {
	socket, number, cpus string
	// kind is the same for the cores that should be equally fast.
	kind         string
	threads      int
	tiles, wrong int64
	// rate is in tiles for each second of CPU time.
	rate float64
}

// coresOf leaves out the threads whose place is not known.
func coresOf(threads []thread) (cores []*core) {
	byCPUs := map[string]*core{}
	for _, t := range threads {
		if !t.located() {
			continue
		}
		c := byCPUs[t.Place.Siblings]
		if c == nil {
			c = &core{
				socket: t.Place.Socket, number: cmp.Or(t.Place.Core, "?"), cpus: t.Place.Siblings, kind: t.Place.Kind,
			}
			byCPUs[c.cpus], cores = c, append(cores, c)
		}
		c.threads, c.tiles, c.wrong = c.threads+1, c.tiles+t.Tiles, c.wrong+t.Wrong
		c.rate += float64(t.Tiles) / t.CPUSeconds
	}
	return cores
}

func (c *core) labels() record.Labels { return record.Labels{bench.LabelSocket: c.socket} }

// blameCores names the cores that gave wrong results, and reports whether that accounts for them all.
func blameCores(r *bench.Reading, setup, l line) bool {
	if l.InputsChanged {
		r.AddWrong(nil, "wrong result: the matrices that all cores share were corrupt, so no one core is blamed")
		return true
	}
	cores := coresOf(l.CPUs)
	bad := slices.DeleteFunc(slices.Clone(cores), func(c *core) bool { return c.wrong == 0 })
	if len(bad) > 1 && len(bad) == len(cores) && len(l.CPUs) == setup.Threads {
		return false // What all of them get wrong has a cause that they share.
	}
	var named int64
	for _, c := range bad {
		named += c.wrong
		r.AddWrong(c.labels(), "wrong result: core %s of socket %s (CPU %s) got %d of %d tiles of the matrix product wrong",
			c.number, c.socket, c.cpus, c.wrong, c.tiles)
	}
	return named == *l.Wrong
}

// measureCores gives each socket's typical core, and its slowest against the socket where such cores are fastest.
func measureCores(r *bench.Reading, l line) {
	known := func(t thread) bool { return t.located() && t.CPUSeconds > 0 }
	if slices.ContainsFunc(l.CPUs, func(t thread) bool { return !known(t) }) {
		// A host that can place some threads can place all, so a second run will judge them.
		status := record.Warn
		if slices.ContainsFunc(l.CPUs, known) {
			status = record.Incomplete
		}
		r.Add(status, nil, "the threads could not each be held to a known core and timed, so no core is judged")
		return
	}
	type group struct{ socket, kind string }
	kindOf := func(c *core) string { return fmt.Sprint(c.threads, " ", c.kind) }
	sockets, rates := map[string][]*core{}, map[group][]float64{}
	for _, c := range coresOf(l.CPUs) {
		sockets[c.socket] = append(sockets[c.socket], c)
		rates[group{c.socket, kindOf(c)}] = append(rates[group{c.socket, kindOf(c)}], c.rate)
	}
	peers := map[string]float64{}
	for g, alike := range rates {
		peers[g.kind] = max(peers[g.kind], slices.Sorted(slices.Values(alike))[len(alike)/2])
	}
	share := func(c *core) float64 { return 100 * c.rate / peers[kindOf(c)] }
	for _, socket := range slices.Sorted(maps.Keys(sockets)) {
		cores := sockets[socket]
		slowest := slices.MinFunc(cores, func(a, b *core) int { return cmp.Compare(share(a), share(b)) })
		slices.SortFunc(cores, func(a, b *core) int { return cmp.Compare(a.rate, b.rate) })
		r.Measure(coreRate(), l.teraOperations()*cores[len(cores)/2].rate, slowest.labels().With(
			record.Labels{labelVector: r.Facts[labelVector]}))
		r.Measure(slowestCore(), share(slowest), slowest.labels())
		if share(slowest) < slowCorePercent {
			r.Add(record.Note, slowest.labels(), "the slowest is core %s of socket %s (CPU %s)",
				slowest.number, socket, slowest.cpus)
		}
	}
}
