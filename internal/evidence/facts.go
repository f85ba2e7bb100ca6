package evidence

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/internal/collect/sources"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Capture tells how one source's raw output compares with the fingerprint that it goes with.
type Capture struct {
	Source string
	// Since is the revision of the rules from which the source is recorded,
	// and Rules the one that took the fingerprint.
	Since, Rules int
	// Fingerprint counts from 1.
	Fingerprint int
	// Members are those that hold the raw output.
	Members []string
	// Err says why there is no raw output to read. It is collect.ErrNoRaw if none of it is there.
	Err error
	// Differs names the first value in which the stored fingerprint differs
	// from the raw output. It is empty if none does.
	Differs string
}

// readHosts decodes the fingerprints. The facts that come from raw output are replaced with what that output gives.
func (e *Node) readHosts() error {
	all := slices.DeleteFunc(sources.All(), func(s collect.Source) bool { return s.Read == nil })
	for n := 1; ; n++ {
		host := &record.Fingerprint{}
		stored, err := e.Members.Read(record.FingerprintMember(n))
		if n > 1 && errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err == nil {
			err = e.records.Unmarshal(stored, host)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", record.FingerprintMember(n), err)
		}
		if err := e.readFacts(n, host, stored, all); err != nil {
			return err
		}
		host.Freeze()
		e.Hosts = append(e.Hosts, host)
	}
}

func (e *Node) readFacts(n int, host *record.Fingerprint, stored []byte, all []collect.Source) error {
	facts := maps.Clone(host.Facts)
	before, err := changeable(*host)
	if err != nil {
		return fmt.Errorf("%s: %w", record.FingerprintMember(n), err)
	}
	type reading struct {
		source  collect.Source
		raw     collect.Raw
		capture int
	}
	var readings []reading
	for _, source := range all {
		c := Capture{Source: source.Name, Since: source.Since, Rules: e.RulesOf(n), Fingerprint: n}
		var raw collect.Raw
		raw, c.Err = collect.LoadRaw(e.Members, n, source.Name)
		_, ofDisk := errors.AsType[*fs.PathError](c.Err)
		missed := c.Rules < c.Since && source.Likely != nil && source.Likely(host)
		switch {
		case ofDisk && !errors.Is(c.Err, fs.ErrNotExist):
			return c.Err
		case errors.Is(c.Err, collect.ErrNoRaw) && !missed && !source.Keeps(host):
			continue
		case c.Err == nil:
			c.Members = raw.Members(n, source.Name)
			source.ReadInto(host, raw)
			readings = append(readings, reading{source, raw, len(e.Captures)})
		}
		e.Captures = append(e.Captures, c)
	}
	after, err := changeable(*host)
	if err == nil && bytes.Equal(before, after) && maps.EqualFunc(facts, host.Facts, sameJSON) {
		return nil
	}
	// Encoding is slow, so the sources are taken one by one only now that one of them is known to differ.
	again := &record.Fingerprint{}
	err = record.Unmarshal(stored, again)
	for i := 0; err == nil && i < len(readings); i++ {
		r := readings[i]
		e.Captures[r.capture].Differs, err = reread(r.source, r.raw, again)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", record.FingerprintMember(n), err)
	}
	return nil
}

// RulesOf gives the revision of the rules in the session that took the nth fingerprint.
func (e *Node) RulesOf(n int) int {
	taker := e.Run.Sessions[0]
	for _, session := range e.Run.Sessions {
		if session.Before <= n {
			taker = session
		}
	}
	return taker.Appliance.Revisions.Rules
}

// changeable encodes the fields of a fingerprint that a source's Read may change, but for Facts, which is JSON already.
func changeable(host record.Fingerprint) ([]byte, error) {
	host.Memory, host.Accelerators, host.GPUs, host.RDMA, host.Facts = record.Memory{}, nil, nil, nil, nil
	return json.Marshal(&host)
}

// sameJSON reports whether a stored value is the compact one, with any indentation.
func sameJSON(stored, compact json.RawMessage) bool {
	value := jsontext.Value(stored).Clone()
	return value.Compact() == nil && bytes.Equal(value, compact)
}

// reread has a source read its raw output into host, and names the first value that this changed.
func reread(source collect.Source, raw collect.Raw, host *record.Fingerprint) (string, error) {
	stored, err := json.Marshal(host)
	if err != nil {
		return "", err
	}
	source.ReadInto(host, raw)
	read, err := json.Marshal(host)
	if err != nil || bytes.Equal(stored, read) {
		return "", err
	}
	var before, after any
	if err := json.Unmarshal(stored, &before); err != nil {
		return "", err
	}
	if err := json.Unmarshal(read, &after); err != nil {
		return "", err
	}
	return firstDifference("", before, after), nil
}

// firstDifference compares two decoded JSON values. It skips explanations, which another release may word differently.
func firstDifference(path string, stored, read any) string {
	switch a := stored.(type) {
	case map[string]any:
		b, _ := read.(map[string]any)
		for _, key := range text.Keys(a, b) {
			if key == "why" || key == "unread" {
				continue
			}
			if at := firstDifference(path+"."+key, a[key], b[key]); at != "" {
				return at
			}
		}
	case []any:
		b, _ := read.([]any)
		if len(a) != len(b) {
			return path
		}
		for i := range a {
			if at := firstDifference(fmt.Sprintf("%s[%d]", path, i), a[i], b[i]); at != "" {
				return at
			}
		}
	default:
		if stored != read {
			return path
		}
	}
	return ""
}
