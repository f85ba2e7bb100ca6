package app

import (
	"errors"
	"fmt"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/report"
)

// The errors of a request that names a node.
var (
	ErrNotCluster = errors.New("one server's bundle, not a cluster's")
	ErrNoNode     = errors.New("no report of that node")
)

// ReportRequest names a bundle, and what it is held to.
type ReportRequest struct {
	AuditRequest
	Bundle string
	// Node asks for the own report of one node of a cluster.
	Node *string
	// Replays are the bundles of its replays.
	Replays []string
}

// Reported is a report, with the assessment of the whole bundle.
type Reported struct {
	*report.Report
	Assessment *audit.Assessment
}

// Report audits a bundle, and gives its report. After a breach it gives both a report that says so and a
// BadEvidence error. A file that is damaged, or that a stranger signed, gives only the error.
func (a *App) Report(r ReportRequest) (*Reported, error) {
	node, err := nodeName(r.Node)
	if err != nil {
		return nil, err
	}
	if node != "" && len(r.Replays) > 0 {
		return nil, errors.New("a replay goes on the report of the whole delivery: leave out --node or --replay")
	}
	options, err := a.AuditOptions(r.Order)
	if err != nil {
		return nil, err
	}
	if err := r.Countersignatures.require(&options, r.Bundle); err != nil {
		return nil, err
	}
	bundle, err := ReadBundle(r.Bundle, options.Signers, bundles.Open)
	if err != nil {
		return nil, err
	}
	defer bundle.Close()
	var reported *Reported
	if len(r.Replays) > 0 {
		reported, err = a.reportWithReplays(bundle, r, options)
	} else {
		reported, err = ReportOn(bundle, r.Bundle, node, options)
	}
	if errors.Is(err, ErrNotCluster) {
		return nil, fmt.Errorf("%w: leave out --node", err)
	} else if err != nil {
		return nil, err
	}
	if err := distrusted(reported.Assessment, r.Pubkey); err != nil {
		return nil, err
	}
	return reported, rejection(reported.Assessment)
}

// ReportOn reports on an open bundle or, unless node is empty, on that node of it.
// A breach anywhere in a cluster rejects each of its nodes.
func ReportOn(bundle *bundles.Bundle, name, node string, o audit.Options) (*Reported, error) {
	var ofNode *report.Report
	if node != "" {
		if bundle.Kind != bundles.KindCluster {
			return nil, fmt.Errorf("%s is %w", name, ErrNotCluster)
		}
		o.Visit = func(_ int, server *audit.Server) {
			if !server.Earlier && strings.EqualFold(server.Node, node) {
				server.Alone.Path = name + ", node " + server.Node
				ofNode = report.OfNode(server)
			}
		}
	}
	whole, err := Assess(bundle, name, o)
	if err != nil {
		return nil, err
	}
	if node == "" || whole.Exit == audit.ExitBreach {
		return &Reported{report.New(whole), whole}, nil
	}
	at, err := whole.Delivery.Find(node, 0)
	if err != nil {
		return nil, fmt.Errorf("there is %w: %w", ErrNoNode, err)
	}
	ofNode.InDelivery(whole, at.Node)
	return &Reported{ofNode, whole}, nil
}

// nodeName gives "" if no node is named.
func nodeName(given *string) (string, error) {
	name := strings.TrimSpace(valueOr(given, ""))
	if given != nil && name == "" {
		return "", errors.New("--node is empty: give the name of one node of the cluster")
	}
	return name, nil
}
