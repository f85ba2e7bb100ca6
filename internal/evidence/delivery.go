package evidence

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/plan"
	"github.com/gpu-acceptance/appliance/internal/revision"
	"github.com/gpu-acceptance/appliance/internal/text"
)

const (
	// MaxRecord bounds the JSON members that are decoded whole.
	MaxRecord = 256 << 20
	// mostWorkers bounds the node bundles that are open at once, and so the memory.
	mostWorkers = 8
	// mostBallast bounds, in MiB, the garbage that may pile up beyond the usual while the nodes are read.
	// Its pages are used once it is freed, so it adds twice this to the peak.
	mostBallast = 112
)

var nodeName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.:@%-]{0,252}$`)

// Delivery is a cluster's members, with those that describe the whole decoded.
type Delivery struct {
	Cluster record.Cluster
	// Suite plans and grades the cross-node steps, and is what every node must have run.
	Suite *plan.Suite
	// Ordered says that Suite is the customer's, and so tells whether cross-node tests are wanted.
	Ordered bool
	// Suites is shared by the nodes, which mostly have the same one.
	Suites *Suites
	// Listed are the members, with their sizes.
	Listed []bundles.Member

	files map[string]bundles.File
}

// ReadCluster decodes a verified cluster bundle, which must stay open while the evidence is used.
func ReadCluster(bundle *bundles.Bundle) (*Delivery, error) {
	if bundle.Kind != bundles.KindCluster {
		return nil, errors.New("it is one server's bundle, not a cluster bundle")
	}
	return ReadFiles(filesOf(bundle))
}

func filesOf(bundle *bundles.Bundle) []bundles.File {
	files := make([]bundles.File, len(bundle.Members))
	for i, m := range bundle.Members {
		files[i] = bundles.File{Name: m.Name, Size: m.Size, Open: func() (io.ReadCloser, error) {
			r, err := bundle.Reader(m.Name)
			return io.NopCloser(r), err
		}}
	}
	return files
}

// ReadFiles is ReadCluster for members that have not been sealed yet.
func ReadFiles(files []bundles.File) (*Delivery, error) {
	e := &Delivery{Suites: &Suites{}, files: make(map[string]bundles.File, len(files))}
	for _, f := range files {
		e.files[f.Name] = f
		e.Listed = append(e.Listed, bundles.Member{Name: f.Name, Size: f.Size})
	}
	if err := e.ReadJSON(record.ClusterMember, &e.Cluster); err != nil {
		return nil, err
	}
	bundles.MigrateCluster(&e.Cluster)
	if err := revision.Check(e.revisions()...); err != nil {
		return nil, err
	}
	if err := e.check(); err != nil {
		return nil, fmt.Errorf("%s: %w", record.ClusterMember, err)
	}
	suite, err := e.Read(record.SuiteMember, MaxRecord)
	if err == nil {
		e.Suite, err = e.Suites.Load([]byte(suite))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", record.SuiteMember, err)
	}
	return e, nil
}

// check compares cluster.json with the members, so that no bundle is hidden, missing or counted twice.
func (e *Delivery) check() error {
	if n := len(e.Cluster.Nodes); n == 0 || n > record.MaxNodes {
		return fmt.Errorf("it lists %d nodes, and a cluster has from 1 to the limit of %d", n, record.MaxNodes)
	}
	names, members, owners := map[string]bool{}, map[string]bool{}, map[string]int{}
	for _, node := range e.Cluster.Nodes {
		if !IsNodeName(node.Name) {
			return fmt.Errorf("%+q cannot name a node: use letters, digits and . _ - : @", text.Clip(node.Name, 80))
		} else if names[strings.ToLower(node.Name)] {
			return fmt.Errorf("node %s is listed twice", node.Name)
		}
		names[strings.ToLower(node.Name)] = true
	}
	for _, at := range e.Places() {
		if _, held := e.files[at.Member]; !held || !bundles.IsNested(at.Member) {
			return fmt.Errorf("the bundle of %s, %+q, is missing", at.Node, text.Clip(at.Member, bundles.MaxName))
		}
		if owners[at.ID] != 0 || members[at.Member] {
			return fmt.Errorf("the bundle of %s is listed twice", at.Node)
		}
		owners[at.ID], members[at.Member] = at.Index+1, true
	}
	for _, m := range e.Listed {
		if bundles.IsNested(m.Name) && !members[m.Name] {
			return fmt.Errorf("no node accounts for %s", m.Name)
		}
	}
	for i, series := range e.Cluster.Series {
		last := 0
		for _, id := range series.Bundles {
			if owners[id] <= last {
				return fmt.Errorf("series %d was planned from bundle %+.12q, which is missing or out of order", i+1, id)
			}
			last = owners[id]
		}
	}
	return e.checkRepairs(owners)
}

// Place is where a node's bundle is.
type Place struct {
	Node string
	record.NodeBundle
	// Earlier is true of one that has been replaced.
	Earlier bool

	// Index is the node's in Cluster.Nodes.
	Index int
}

// Places lists every bundle inside: those that count, in the order of the nodes, and then the earlier ones.
func (e *Delivery) Places() []Place {
	var current, earlier []Place
	for i, node := range e.Cluster.Nodes {
		if node.Bundle != nil {
			current = append(current, Place{node.Name, *node.Bundle, false, i})
		}
		for _, bundle := range node.Earlier {
			earlier = append(earlier, Place{node.Name, bundle, true, i})
		}
	}
	return slices.Concat(current, earlier)
}

// Find gives the place of a node's bundle. Unless earlier is 0, it is the nth of its replaced ones, oldest first.
func (e *Delivery) Find(name string, earlier int) (Place, error) {
	var names []string
	for i, node := range e.Cluster.Nodes {
		switch {
		case !strings.EqualFold(node.Name, strings.TrimSpace(name)):
			names = append(names, node.Name)
		case earlier < 0 || earlier > len(node.Earlier):
			return Place{}, fmt.Errorf("%s has %s, so --earlier %d names none",
				node.Name, text.Count(len(node.Earlier), "earlier bundle"), earlier)
		case earlier > 0:
			return Place{node.Name, node.Earlier[earlier-1], true, i}, nil
		case node.Bundle == nil:
			return Place{}, fmt.Errorf("%s has no bundle: %s", node.Name, text.Clip(node.Why, 300))
		default:
			return Place{node.Name, *node.Bundle, false, i}, nil
		}
	}
	return Place{}, fmt.Errorf("the cluster has no node %+q; it has %s", text.Clip(name, 256), text.Some(names))
}

// Open verifies and opens one bundle inside. Whether its signer is trusted is for the caller to ask.
func (e *Delivery) Open(at record.NodeBundle) (*bundles.Bundle, error) {
	return e.open(bundles.NewNest(nil), at)
}

func (e *Delivery) open(nest *bundles.Nest, at record.NodeBundle) (*bundles.Bundle, error) {
	r, err := e.Reader(at.Member)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	bundle, err := nest.Open(r)
	if err == nil && bundle.ID != at.ID {
		bundle.Close()
		return nil, fmt.Errorf("%w: its ID is %.12s, and %s lists %+.12q", bundles.ErrDamaged,
			bundle.ID, record.ClusterMember, at.ID)
	}
	return bundle, err
}

// Each opens the bundles of Places, a few at a time, and calls visit with each and its index. It closes a bundle
// when visit returns. After an error it opens no more, and returns the error of the first place that failed.
func (e *Delivery) Each(visit func(i int, at Place, bundle *bundles.Bundle) error) error {
	places, nest := e.Places(), bundles.NewNest(e.Listed)
	errs := make([]error, len(places))
	defer runtime.KeepAlive(ballast(len(places)))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), mostWorkers) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(places); i = int(next.Add(1)) - 1 {
				bundle, err := e.open(nest, places[i].NodeBundle)
				if err == nil {
					err = visit(i, places[i], bundle)
					bundle.Close()
				}
				if err != nil {
					errs[i] = fmt.Errorf("node %s: %w", places[i].Node, err)
					next.Store(int64(len(places)))
				}
			}
		})
	}
	workers.Wait()
	return cmp.Or(errs...)
}

// ballast makes the heap look 1 MiB larger for each node. Go collects garbage whenever the heap has doubled, and reading
// a node leaves much and keeps little, so collecting would take a quarter of the time. The blocks are never touched.
// They are small, since Go clears the whole of one that covers any used page.
func ballast(nodes int) [][]byte {
	blocks := make([][]byte, min(nodes, mostBallast))
	for i := range blocks {
		blocks[i] = make([]byte, 1<<20)
	}
	return blocks
}

// ReadJSON decodes one member.
func (e *Delivery) ReadJSON(name string, target any) error {
	data, err := e.Read(name, MaxRecord)
	if err == nil {
		err = record.Unmarshal([]byte(data), target)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// Reader streams one member, such as a node's bundle. The error wraps fs.ErrNotExist if there is none.
func (e *Delivery) Reader(name string) (io.ReadCloser, error) {
	file, held := e.files[name]
	if !held {
		return nil, fs.ErrNotExist
	}
	return file.Open()
}

// Read returns one whole member, unless it is over the limit.
func (e *Delivery) Read(name string, limit int64) (string, error) {
	size := e.files[name].Size
	if size > limit {
		return "", fmt.Errorf("it is over the limit of %d MiB", limit>>20)
	}
	r, err := e.Reader(name)
	if err != nil {
		return "", err
	}
	defer r.Close()
	var data strings.Builder
	data.Grow(int(size))
	_, err = io.CopyN(&data, r, size)
	return data.String(), err
}

// File returns one member, for sealing into another bundle.
func (e *Delivery) File(name string) bundles.File { return e.files[name] }

// IsNodeName reports whether a cluster bundle may call a node so.
func IsNodeName(name string) bool { return nodeName.MatchString(name) }
