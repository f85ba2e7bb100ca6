// Package report renders an assessment for people and for programs, and decides nothing.
// All text from a bundle passes through text.Safe on its way to a terminal.
package report

import (
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/countersign"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
)

// Report is the report of a server or a cluster. For a server, it is what `report --format json` prints.
type Report struct {
	Header
	// Results are worked out from the raw output, whatever the bundle claims. After a breach they are empty.
	record.Results

	// Run, Host and Ornn are set for a server. Ornn is for information, and nil unless a score has all its inputs.
	Run  record.Run          `json:"run"`
	Host *record.Fingerprint `json:"host"`
	Ornn *Ornn               `json:"ornn,omitempty"`
	// Sections are those that a server's sources of facts bring, in English.
	Sections []Section `json:"sections,omitempty"`

	assessment *audit.Assessment
	// cluster is nil for a server.
	cluster *cluster
	// headlines are by suite entry.
	headlines map[string][]headline
	sensors   timeline
	// lastHost is a server's last fingerprint.
	lastHost *record.Fingerprint
	// across are the findings of its delivery, in the report of one node.
	across []record.Finding
	// ofNode is true of one node of a cluster, and original is set for a replay that has just run.
	ofNode   bool
	original *Report
}

// Header is the part of the JSON that every report has, even that of a rejected bundle.
type Header struct {
	Bundle Bundle `json:"bundle"`
	Suite  string `json:"suite"`
	// Headline gives the verdict, and whose limits decided it, in one English sentence.
	Headline string       `json:"headline"`
	Limits   audit.Limits `json:"limits,omitempty"`
	Older    *audit.Older `json:"older,omitempty"`
	// Covers is Coverage in one English line. A rejected bundle has neither.
	Covers   string          `json:"covers,omitempty"`
	Coverage *audit.Coverage `json:"coverage,omitempty"`
	// TPM says what ties the evidence to its machines. A rejected bundle has none.
	TPM *audit.TPM `json:"tpm,omitempty"`
	// Claimed is the verdict that the bundle was sealed with.
	Claimed record.Verdict `json:"claimed_verdict"`
	// Countersignatures, Decision and Unread are the audit's. For a node of a cluster, they are those of the delivery.
	Countersignatures []countersign.Evaluated `json:"countersignatures,omitempty"`
	Decision          countersign.Decision    `json:"decision,omitempty"`
	Unread            []string                `json:"unread_countersignatures,omitempty"`
	// Replays are those that the reader gave.
	Replays []Replay `json:"replays,omitempty"`
}

// Bundle identifies a bundle and its signer.
type Bundle struct {
	Path   string      `json:"path"`
	ID     string      `json:"id"`
	Signer keys.Signer `json:"signer"`
}

// New reports on an assessment. It reads the sensors' record at once, so the bundle may be closed afterwards.
func New(a *audit.Assessment) *Report {
	r := &Report{assessment: a, Header: Header{
		Bundle: Bundle{Path: a.Path, ID: a.ID}, Suite: a.Suite, Limits: a.Limits, Older: a.Older, Claimed: a.Claimed,
		Headline: Headline(a), Covers: Covers(a), Coverage: a.Coverage, TPM: a.TPM,
		Countersignatures: a.Countersignatures, Decision: a.Decision, Unread: a.Unread,
	}}
	if a.Signer != nil {
		r.Bundle.Signer = *a.Signer
	}
	switch {
	case r.rejected():
	case a.Summary != nil:
		r.Results, r.Suite, r.cluster = a.Results, a.Delivery.Suite.Name, clusterOf(a)
	default:
		ev := a.Servers[0].Evidence
		r.Results, r.Suite, r.Run, r.Host = a.Results, ev.Suite.Name, ev.Run, ev.Hosts[0]
		r.Ornn, r.sensors = ornnOf(ev.Suite.Entries, r.Host.GPUs, r.Measurements), timelineOf(ev)
		r.lastHost = ev.Hosts[len(ev.Hosts)-1]
		r.Sections = locale{}.sectionsOf(r)
		r.headlines = map[string][]headline{}
		for _, entry := range ev.Suite.Entries {
			r.headlines[entry.Name] = headlinesOf(entry)
		}
	}
	return r
}

const inCluster = "in-cluster"

// OfNode reports on one node of a cluster, while audit.Options.Visit sees it.
// The report says so, since its PASS must not be taken for the delivery's.
func OfNode(server *audit.Server) *Report {
	r := New(server.Alone)
	r.ofNode = true
	note := record.NewFinding(record.Note, inCluster, "This is one node's own run. "+
		"The tests across nodes, and the delivery's verdict, are in the cluster's report.")
	r.Findings = append(slices.Clip(r.Findings), note)
	return r
}

func (r *Report) rejected() bool { return r.assessment.Exit == audit.ExitBreach }

// sessions are the server's, or the coordinator's. Nodes that were tested apart have none.
func (r *Report) sessions() []record.Session {
	if r.cluster != nil {
		return r.cluster.Run.Sessions
	}
	return r.Run.Sessions
}

// json gives the keys that this kind of report has.
func (r *Report) json() any {
	switch {
	case r.rejected():
		return struct {
			Header
			Checks []audit.Check `json:"checks"`
		}{r.Header, r.assessment.Checks}
	case r.cluster != nil:
		return struct {
			Header
			*cluster
		}{r.Header, r.cluster}
	default:
		return r
	}
}
