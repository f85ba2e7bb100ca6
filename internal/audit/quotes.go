package audit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect/tpm"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// quotes is the check of one server's TPM quotes.
type quotes struct {
	*evidence.Node
	x     *examination
	check *Check
	// sums has the SHA-256 of each member, and listed the members that a good quote vouches for.
	sums   map[string]string
	listed map[string]bool
	// challenge and nonce are those of the challenge inside, or empty.
	challenge, nonce string
	// good has the quotes that are sound, and lacks says why one was not taken. Both are by fingerprint.
	good  map[int]quoted
	lacks map[int]*record.Phrase
	// breached is true once a quote was found wrong.
	breached bool
}

type quoted struct {
	tpm.Facts
	tpm.Clock
	run record.Run
}

// checkQuotes holds the evidence to its TPM quotes, and sets x.TPM.
func (x *examination) checkQuotes(bundle *bundles.Bundle, own *evidence.Node) error {
	q := &quotes{
		Node: own, x: x, check: x.Check(Plausibility), sums: make(map[string]string, len(bundle.Members)),
		listed: map[string]bool{}, good: map[int]quoted{}, lacks: map[int]*record.Phrase{},
	}
	quoted := false
	for _, m := range bundle.Members {
		q.sums[m.Name], quoted = m.SHA256, quoted || strings.HasSuffix(m.Name, "/quote.json")
	}
	// The check of the order has held the challenge inside to the reader's.
	if quoted && q.sums[bundles.ChallengeMember] != "" {
		data, err := bundle.Read(bundles.ChallengeMember)
		if err != nil {
			return err
		}
		inside, err := x.shared.openChallenge(data)
		if err != nil {
			return err
		}
		q.challenge, q.nonce = inside.ID, inside.Nonce
	}
	for n := 1; n <= len(own.Hosts); n++ {
		if err := q.read(n); err != nil {
			return err
		}
	}
	for i, session := range own.Run.Sessions {
		q.checkSession(i, session)
	}
	q.checkLast()
	q.conclude()
	x.TPM.summarize()
	return nil
}

func (q *quotes) breach(code, format string, args ...any) {
	q.breached = true
	q.check.breach(code, format, args...)
}

// read checks the quote that follows the nth fingerprint, and the members that it lists.
func (q *quotes) read(n int) error {
	facts := tpm.Of(q.Hosts[n-1])
	data, err := q.Members.Read(tpm.QuoteMember(n))
	if errors.Is(err, fs.ErrNotExist) {
		q.lacks[n] = facts.Lack()
		return nil
	}
	var quote tpm.Quote
	if err == nil {
		err = record.Unmarshal(data, &quote)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", tpm.QuoteMember(n), err)
	}
	if quote.Why != "" && q.sums[tpm.StatementMember(n)] == "" {
		q.lacks[n] = tpm.Facts{Why: quote.Why}.Lack()
		return nil
	}
	if data, err = q.Members.Read(tpm.StatementMember(n)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var said tpm.Statement
	clock, err := quote.Verify(facts.Key, data)
	if err == nil {
		err = record.Unmarshal(data, &said)
	}
	switch {
	case err != nil:
		q.breach("quote-invalid", "TPM quote %d does not hold: %v", n, err)
	case said.Challenge != q.challenge || said.Nonce != q.nonce:
		q.breach("quote-foreign", "TPM quote %d was taken under another challenge", n)
	case said.Run.ID != q.Run.ID || said.Run.Seed != q.Run.Seed || said.Fingerprint != n:
		q.breach("quote-foreign", "TPM quote %d was taken in another run, or at another point of this one", n)
	default:
		q.good[n] = quoted{facts, clock, said.Run}
		var changed []string
		for name, sum := range said.Members {
			if q.listed[name] = true; q.sums[name] != sum {
				changed = append(changed, name)
			}
		}
		slices.Sort(changed)
		for _, name := range changed[:min(len(changed), mostRemarks)] {
			q.changed(name, n)
		}
	}
	return nil
}

func (q *quotes) changed(member string, n int) {
	q.breach("quote-differs", "%s was changed, added or removed after TPM quote %d", text.Clip(member, bundles.MaxName), n)
}

func sameJSON(a, b any) bool {
	first, _ := json.Marshal(a) // they were decoded from JSON
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

// checkSession holds the session at an index to its two quotes.
func (q *quotes) checkSession(i int, session record.Session) {
	for _, n := range []int{session.Before, session.After} {
		got, good := q.good[n]
		if lack, untaken := q.lacks[n]; untaken && lack == nil {
			q.breach("quote-missing", "fingerprint %d has a TPM, and its quote is gone", n)
		} else if good && !q.extends(got.run, i, n == session.After) {
			q.changed(record.RunMember, n)
		}
	}
	opening, opened := q.good[session.Before]
	closing, closed := q.good[session.After]
	if !opened || !closed {
		return
	}
	// The TPM's clock may be 15% off, and the session also holds a fingerprint and the TPM's own delays.
	const drift, slackSeconds = 0.15, 180
	counted := closing.Seconds - opening.Seconds
	switch length := session.Seconds; {
	case opening.ID() != closing.ID():
		q.breach("tpm-differs", "session %d began with TPM %s, and ended with TPM %s", i+1, opening.ID(), closing.ID())
	// Clearing a TPM sets its clock and both counts to zero.
	case closing.Resets == 0 && (opening.Resets > 0 || counted < 0):
		q.doubt("tpm-cleared", "the TPM was cleared during session %d, so it cannot show that there was no reboot", i+1)
	// To its TPM, a host that wakes from hibernation has booted.
	case closing.Resets != opening.Resets && slept(q.Node, session) <= uptimeSlack:
		q.breach("tpm-reboot", "the TPM counted a reboot between the two quotes of session %d", i+1)
	case closing.Resets != opening.Resets, closing.Restarts != opening.Restarts:
		q.doubt("tpm-restart", "the TPM was suspended or restarted during session %d", i+1)
	case length != nil && (counted < max(*length*(1-drift)-slackSeconds, 0) || counted > *length*(1+drift)+slackSeconds):
		q.warn("tpm-drift", "session %d took %.0f s by the host's clock, and %.0f s by the TPM's", i+1, *length, counted)
	}
}

// extends reports whether run.json has all that a quote in the session at an index saw of it, and that no later session
// rewrites. A resumed run may choose other steps, and a session fills in its own record until it ends.
func (q *quotes) extends(then record.Run, i int, ended bool) bool {
	if len(then.Sessions) != i+1 || !then.Sessions[i].Started.Equal(q.Run.Sessions[i].Started) {
		return false
	}
	if ended {
		i++
	}
	return sameJSON(then.Sessions[:i], q.Run.Sessions[:i]) && sameJSON(then.Replays, q.Run.Replays) &&
		then.Options.Retries == q.Run.Options.Retries
}

// checkLast holds the whole bundle to the quote that closed it.
func (q *quotes) checkLast() {
	n := len(q.Hosts)
	last, good := q.good[n]
	// What a wrong quote lists would all seem to have been added.
	if !good || q.breached {
		return
	}
	if !sameJSON(last.run, q.Run) {
		q.changed(record.RunMember, n)
	}
	q.listed[tpm.QuoteMember(n)], q.listed[tpm.StatementMember(n)] = true, true
	for _, name := range q.Members.Names() {
		if tpm.Lists(name) && !q.listed[name] {
			q.changed(name, n)
		}
	}
}

func (q *quotes) required() bool { return q.x.answered != nil && q.x.answered.RequireTPM }

func (q *quotes) warn(code, format string, args ...any) {
	q.check.remark(OK, code, format, args...)
	q.x.added = append(q.x.added, record.NewFinding(record.Warn, code, format, args...))
}

// doubt is for what has an innocent explanation, and leaves less shown than a challenge may require.
func (q *quotes) doubt(code, format string, args ...any) {
	if q.required() {
		q.x.shortfall(Plausibility, code, format, args...)
	} else {
		q.warn(code, format, args...)
	}
}

// conclude says how far the quotes tie the bundle to one TPM.
func (q *quotes) conclude() {
	x := q.x
	x.TPM = &TPM{Servers: 1, Required: q.required()}
	if q.breached {
		return
	}
	for _, n := range slices.Sorted(maps.Keys(q.good)) {
		id := q.good[n].ID()
		if x.TPM.ID != "" && x.TPM.ID != id {
			x.shortfall(Plausibility, "tpm-changed", "the TPM changed from %s to %s during the run", x.TPM.ID, id)
		}
		x.TPM.ID, x.TPM.Certificate = id, q.good[n].Certificate
	}
	x.TPM.Quotes = len(q.good)
	for _, session := range q.Run.Sessions {
		lack := cmp.Or(q.lacks[session.Before], q.lacks[session.After])
		if lack != nil && session.Appliance.Revisions.Rules < tpm.Source().Since {
			lack = record.Say("the release that made it took none")
			if x.answered == nil {
				x.lacks(false, notRecorded, "TPM quotes were not recorded")
			}
		}
		x.TPM.Lack = cmp.Or(x.TPM.Lack, lack)
	}
	if x.TPM.Lack == nil && len(q.good) > 0 {
		x.TPM.Tied = 1
	}
	if x.TPM.Lack != nil && q.required() {
		x.shortfall(Plausibility, "tpm-required",
			"the challenge requires a TPM quote at the start and the end of each session, and %s", x.TPM.Lack)
	}
}

// accountQuotes lets a fingerprint have a quote.
func (l *ledger) accountQuotes() {
	for n := 1; n <= len(l.Hosts); n++ {
		l.account(tpm.QuoteMember(n), tpm.StatementMember(n))
	}
}
