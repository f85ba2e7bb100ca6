package app

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/delivery"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// NewBundle is the file that Merge or Extract writes.
type NewBundle struct {
	Path  string
	Force bool
}

func (b NewBundle) create() (*atomicfile.File, bundles.Compression, error) {
	if b.Path == "" {
		return nil, "", errors.New("say where the bundle goes, such as --bundle out.tgz")
	}
	compression, err := bundles.CompressionFor(b.Path)
	if err != nil {
		return nil, "", err
	}
	if _, err := os.Lstat(b.Path); err == nil && !b.Force {
		return nil, "", fmt.Errorf("%s already exists: choose another name, or replace it with --force", b.Path)
	}
	file, err := atomicfile.Create(b.Path, 0o644)
	return file, compression, err
}

// ExtractRequest names one node's bundle inside a cluster bundle.
type ExtractRequest struct {
	Cluster, Node string
	// Earlier, unless 0, chooses the nth of the node's replaced bundles.
	Earlier int
	Pubkey  *string
	To      NewBundle
}

// Extracted is a node's bundle that was written.
type Extracted struct {
	Path   string      `json:"path"`
	Node   string      `json:"node"`
	ID     string      `json:"id"`
	Signer keys.Signer `json:"signer"`
	// Delivery, unless empty, is the ID of the run whose tests between nodes the bundle leaves behind.
	Delivery string `json:"delivery,omitempty"`
}

// Extract copies a node's bundle out of a cluster bundle. It checks the bytes and the cluster's signer, and no verdict.
func (a *App) Extract(r ExtractRequest) (*Extracted, error) {
	if sameFile(r.Cluster, r.To.Path) {
		return nil, fmt.Errorf("--bundle names %s itself, whose other nodes would be lost: choose another file",
			r.Cluster)
	}
	file, compression, err := r.To.create()
	if err != nil {
		return nil, err
	}
	defer file.Discard()
	trusted, err := a.Trusted(r.Pubkey)
	if err != nil {
		return nil, err
	}
	bundle, err := openTrusted(r.Cluster, trusted, r.Pubkey)
	if err != nil {
		return nil, err
	}
	defer bundle.Close()
	if bundle.Kind != bundles.KindCluster {
		return nil, fmt.Errorf("%s is one server's bundle already", r.Cluster)
	}
	ev, err := evidence.ReadCluster(bundle)
	if err != nil {
		return nil, nestedError(r.Cluster, err, trusted)
	}
	at, err := ev.Find(r.Node, r.Earlier)
	if err != nil {
		return nil, err
	}
	inner, err := ev.Open(at.NodeBundle)
	if err != nil {
		return nil, nestedError(r.Cluster, err, trusted)
	}
	defer inner.Close()
	// The audit of the bundle reports a record that cannot be read.
	var run record.Run
	if data, err := inner.Read(record.RunMember); err == nil {
		_ = json.Unmarshal(data, &run)
	}
	if run.Delivery() == "" {
		if err := checkUnmarked(r.Cluster, ev, at); err != nil {
			return nil, err
		}
	}
	member, err := bundle.Reader(at.Member)
	if err != nil {
		return nil, err
	}
	if err := compression.Rewrap(file, member, inner.Compression); err != nil {
		return nil, err
	}
	if err := file.Commit(r.To.Force); err != nil {
		return nil, err
	}
	return &Extracted{r.To.Path, at.Node, inner.ID, keys.NewSigner(inner.Signer, trusted), run.Delivery()}, nil
}

// checkUnmarked refuses a bundle that would pass alone although its delivery does not pass it. A release
// before format 2 marked a node's bundle as a delivery's only if it recorded the node's health between nodes.
func checkUnmarked(path string, ev *evidence.Delivery, at evidence.Place) error {
	if len(ev.Suite.Cluster) == 0 || delivery.MergedIn(ev.Cluster, at.ID) {
		return nil
	}
	claimed, err := delivery.Claimed(ev)
	if err != nil {
		return BadEvidence.Errorf("%s: %w", path, err)
	}
	for _, node := range claimed.Nodes {
		passedAlone := func(a delivery.Attempt) bool { return a.ID == at.ID && a.Verdict == record.VerdictPass }
		if node.ID == at.ID && node.Own == record.VerdictPass && node.Verdict != record.VerdictPass ||
			slices.ContainsFunc(node.Earlier, passedAlone) {
			return fmt.Errorf("%s does not pass this bundle of %s, and alone it would audit as PASS, since the release "+
				"that sealed it did not mark it as part of a delivery. To read it, run: appliance report %s --node %s",
				path, at.Node, text.ShellWord(path), text.ShellWord(at.Node))
		}
	}
	return nil
}
