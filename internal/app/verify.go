package app

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/evidence"
)

// VerifyRequest names a bundle, and who must have signed it.
type VerifyRequest struct {
	Bundle            string
	Pubkey            *string
	Countersignatures Countersignatures
}

// Verification tells of a bundle's bytes and signers, and nothing of its verdict.
type Verification struct {
	OK      bool         `json:"ok"`
	Intact  bool         `json:"intact"`
	Path    string       `json:"path"`
	ID      string       `json:"id,omitempty"`
	Signer  *keys.Signer `json:"signer,omitempty"`
	Members int          `json:"members,omitempty"`
	Problem string       `json:"problem,omitempty"`

	Countersignatures []countersign.Evaluated `json:"countersignatures,omitempty"`
	// Decision is the customer's, if one stands. Unread says why files among the countersignatures were not read.
	Decision countersign.Decision `json:"decision,omitempty"`
	Unread   []string             `json:"unread_countersignatures,omitempty"`
	// Nodes are the bundles inside a cluster bundle.
	Nodes []VerifiedNode `json:"nodes,omitempty"`
}

// VerifiedNode is a bundle inside a cluster bundle.
type VerifiedNode struct {
	Node    string      `json:"node"`
	ID      string      `json:"id"`
	Earlier bool        `json:"earlier,omitempty"`
	Signer  keys.Signer `json:"signer"`
}

// Verify checks that a bundle is whole, and that trusted keys signed it. A BadEvidence error comes with a result.
func (a *App) Verify(r VerifyRequest) (*Verification, error) {
	trusted, err := a.Trusted(r.Pubkey)
	if err != nil {
		return nil, err
	}
	v := &Verification{Path: r.Bundle}
	switch err := a.verify(r, trusted, v); KindOf(err) {
	case "":
		v.OK = true
		return v, nil
	case BadEvidence:
		v.Problem = err.Error()
		return v, err
	default:
		return nil, err
	}
}

func (a *App) verify(r VerifyRequest, trusted []keys.Trusted, v *Verification) error {
	// This pass writes nothing, so a stranger's bundle is never unpacked onto the disk.
	info, err := ReadBundle(r.Bundle, trusted, bundles.Verify)
	if err != nil {
		return err
	}
	v.Intact, v.ID, v.Signer, v.Members = true, info.ID, new(keys.NewSigner(info.Signer, trusted)), len(info.Members)
	if !v.Signer.Trusted {
		return Distrust(r.Bundle, *v.Signer, r.Pubkey)
	}
	if info.Kind == bundles.KindCluster {
		bundle, err := ReadBundle(r.Bundle, trusted, bundles.Open)
		if err != nil {
			return err
		}
		defer bundle.Close()
		if bundle.ID != info.ID {
			return fmt.Errorf("%s changed while it was being read", r.Bundle)
		}
		if _, v.Nodes, err = verifyNodes(r.Bundle, bundle, trusted); err != nil {
			v.Intact = v.Nodes != nil
			return err
		}
	}
	return a.checkCountersignatures(r.Countersignatures, v)
}

// verifyNodes checks that each bundle inside is whole, is the one listed for its node, and has a trusted signer.
// If all are whole, it lists them even with an error.
func verifyNodes(path string, b *bundles.Bundle, trusted []keys.Trusted) (*evidence.Delivery, []VerifiedNode, error) {
	ev, err := evidence.ReadCluster(b)
	if err != nil {
		return nil, nil, nestedError(path, err, trusted)
	}
	nodes := make([]VerifiedNode, len(ev.Places()))
	err = ev.Each(func(i int, at evidence.Place, node *bundles.Bundle) error {
		nodes[i] = VerifiedNode{at.Node, node.ID, at.Earlier, keys.NewSigner(node.Signer, trusted)}
		return nil
	})
	if err != nil {
		return nil, nil, nestedError(path, err, trusted)
	}
	for _, node := range nodes {
		if !node.Signer.Trusted {
			return nil, nodes, distrustNode(path, node.Node, node.Signer)
		}
	}
	return ev, nodes, nil
}

func distrustNode(path, node string, signer keys.Signer) error {
	return BadEvidence.Errorf("in %s, the bundle of node %s was signed by %s, which is not trusted. "+
		"Take it out with `appliance extract`, and trust its key if the vendor confirms that fingerprint",
		path, node, signer.Fingerprint)
}

// nestedError blames the evidence, unless a file of this machine failed or a trusted signer used a later release.
func nestedError(path string, err error, trusted []keys.Trusted) error {
	err = fmt.Errorf("%s: %w", path, err)
	_, ofDisk := errors.AsType[*fs.PathError](err)
	newer, ofNode := errors.AsType[*bundles.NewerError](err)
	if ofDisk || errors.Is(err, bundles.ErrNewer) && (!ofNode || keys.NewSigner(newer.Signer, trusted).Trusted) {
		return err
	}
	return &Error{BadEvidence, err}
}

// openTrusted opens a bundle only if a trusted key signed it. Close it.
func openTrusted(path string, trusted []keys.Trusted, pubkey *string) (*bundles.Bundle, error) {
	bundle, err := ReadBundle(path, trusted, bundles.Open)
	if err != nil {
		return nil, err
	}
	if signer := keys.NewSigner(bundle.Signer, trusted); !signer.Trusted {
		bundle.Close()
		return nil, Distrust(path, signer, pubkey)
	}
	return bundle, nil
}
