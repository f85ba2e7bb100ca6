package store

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/manifests"
)

// The size of a page.
const (
	DefaultLimit = 50
	MaxLimit     = 500
)

// Query chooses a page of bundles. An empty field matches all, and letter case never matters.
type Query struct {
	Verdict record.Verdict
	Limits  audit.Limits
	// Host is a whole name, of a server or of any node of a cluster.
	// Serial is a serial, UUID or GUID of any part. Signer is a key's name or fingerprint.
	Host, Serial, Signer string
	// The run started at Since or later, and before Until.
	Since, Until time.Time
	// Cursor is the Next of the page before.
	Cursor string
	Limit  int
}

// Page is part of the list, the latest run first.
type Page struct {
	Bundles []Entry `json:"bundles"`
	Paging
}

// Paging says what lies beyond a page.
type Paging struct {
	// Total counts the matches on all pages.
	Total int    `json:"total"`
	Next  string `json:"next,omitempty"`
	// Pending counts the files in the folder that wait for their audit. Until it is 0, matches may be missing.
	Pending int `json:"pending"`
}

// History is a page of the bundles that one part is in, the latest run first.
type History struct {
	Serial    string     `json:"serial"`
	Sightings []Sighting `json:"sightings"`
	Paging
}

// Sighting is one part in one bundle.
type Sighting struct {
	Kind  string `json:"kind"`
	Place string `json:"place,omitempty"`
	// Node is set in a cluster bundle.
	Node string `json:"node,omitempty"`
	// Status is the worst fault that was found in this part, if any. A server has that of its verdict.
	Status record.Status `json:"status,omitempty"`
	Bundle Entry         `json:"bundle"`
}

// ParseQuery reads the parameters of a list. One that is unknown or repeated is an error, since
// passing over it would list too much. The error wraps ErrQuery.
func ParseQuery(values url.Values) (q Query, err error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if len(values[name]) > 1 {
			return q, fmt.Errorf("%w: give %.40q only once", ErrQuery, name)
		}
		if err := q.set(name, strings.TrimSpace(values.Get(name))); err != nil {
			return q, fmt.Errorf("%w: %w", ErrQuery, err)
		}
	}
	return q, nil
}

func (q *Query) set(name, value string) (err error) {
	err = manifests.Choose("parameter", &name, "verdict", "limits", "host", "serial", "signer", "since", "until",
		"cursor", "limit")
	if err != nil || value == "" {
		return err
	}
	switch name {
	case "verdict":
		err = manifests.Choose(name, &value, string(record.VerdictPass), string(record.VerdictFail),
			string(record.VerdictIncomplete))
		q.Verdict = record.Verdict(value)
	case "limits":
		err = manifests.Choose(name, &value, string(audit.OfChallenge), string(audit.OfSuite), string(audit.OfVendor))
		q.Limits = audit.Limits(value)
	case "host":
		q.Host = value
	case "serial":
		q.Serial = value
	case "signer":
		q.Signer = value
	case "since":
		q.Since, err = parseTime(name, value, 0)
	case "until":
		q.Until, err = parseTime(name, value, 1)
	case "cursor":
		q.Cursor = value
	case "limit":
		if q.Limit, err = strconv.Atoi(value); err != nil || q.Limit < 1 || q.Limit > MaxLimit {
			err = fmt.Errorf("limit is %.40q; give a number from 1 to %d", value, MaxLimit)
		}
	}
	return err
}

// parseTime adds days to a bare date, so that "until" takes in the whole of its day.
func parseTime(name, value string, days int) (time.Time, error) {
	if day, err := time.Parse(time.DateOnly, value); err == nil {
		return day.AddDate(0, 0, days), nil
	}
	// A plus sign that was not escaped arrives as a space.
	t, err := time.Parse(time.RFC3339, strings.ReplaceAll(strings.ToUpper(value), " ", "+"))
	if err != nil {
		return t, fmt.Errorf("%s is %.40q; give a date such as 2026-03-02, or a time such as 2026-03-02T09:30:00Z",
			name, value)
	}
	return t, nil
}

func (q *Query) matches(e *item) bool {
	return (q.Verdict == "" || q.Verdict == e.Verdict) && (q.Limits == "" || q.Limits == e.Limits) &&
		(q.Host == "" || strings.EqualFold(q.Host, e.Host) ||
			e.Hosts != "" && strings.Contains(e.Hosts, "\n"+hostKey(q.Host)+"\n")) &&
		(q.Signer == "" || strings.EqualFold(q.Signer, e.Signer.Name) ||
			strings.EqualFold(q.Signer, e.Signer.Fingerprint)) &&
		(q.Since.IsZero() || !e.Started.Before(q.Since)) && (q.Until.IsZero() || e.Started.Before(q.Until))
}

// A cursor is a place in the order and not a count, so uploads between two pages neither repeat nor hide a bundle.
func (it *item) cursor() string {
	return base64.RawURLEncoding.EncodeToString([]byte(it.Latest().Format(time.RFC3339Nano) + " " + it.ID))
}

func parseCursor(cursor string) (*item, error) {
	data, notBase64 := base64.RawURLEncoding.DecodeString(cursor)
	stamp, id, _ := strings.Cut(string(data), " ")
	started, notTime := time.Parse(time.RFC3339Nano, stamp)
	if notBase64 != nil || notTime != nil {
		return nil, fmt.Errorf(`%w: the cursor is not the "next" of a page; start again without it`, ErrQuery)
	}
	return &item{Entry: Entry{ID: id, Started: started}}, nil
}

// page calls take for each bundle of a page, with its part if the query names a serial.
func (c *catalogue) page(q Query, take func(it *item, part []string)) (p Paging, err error) {
	var after, last *item
	if q.Cursor != "" {
		if after, err = parseCursor(q.Cursor); err != nil {
			return p, err
		}
	}
	key, room := serialKey(q.Serial), cmp.Or(max(q.Limit, 0), DefaultLimit)
	hash := hashSerial(key)
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, it := range c.order {
		if !q.matches(it) {
			continue
		}
		var part []string
		if q.Serial != "" {
			part = it.part(key, hash)
			if part == nil {
				continue
			}
		}
		p.Total++
		switch {
		case p.Next != "", after != nil && newestFirst(it, after) <= 0:
		case room == 0:
			p.Next = last.cursor()
		default:
			take(it, part)
			last, room = it, room-1
		}
	}
	p.Pending = c.pending
	return p, nil
}

// List returns one page. The error wraps ErrQuery.
func (c *catalogue) List(q Query) (p Page, err error) {
	p.Bundles = []Entry{}
	p.Paging, err = c.page(q, func(it *item, _ []string) { p.Bundles = append(p.Bundles, it.Entry) })
	return p, err
}

// History returns one page of the bundles that hold q.Serial. The error wraps ErrQuery.
func (c *catalogue) History(q Query) (h History, err error) {
	h.Serial, h.Sightings = strings.TrimSpace(q.Serial), []Sighting{}
	if h.Serial == "" {
		return h, fmt.Errorf("%w: name a serial", ErrQuery)
	}
	h.Paging, err = c.page(q, func(it *item, part []string) {
		seen := Sighting{Kind: part[0], Place: part[1], Node: part[3], Bundle: it.Entry}
		if it.Reason == "" {
			seen.Status = record.Status(part[2])
		}
		h.Sightings = append(h.Sightings, seen)
	})
	return h, err
}
