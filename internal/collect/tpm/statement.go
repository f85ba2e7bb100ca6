package tpm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/challenge"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// QuoteMember names the Quote that follows the nth fingerprint.
func QuoteMember(n int) string { return record.RawMember(n, "quote.json") }

// StatementMember names the Statement that it quotes.
func StatementMember(n int) string { return record.RawMember(n, "quoted.json") }

// Statement is what a quote vouches for. The SHA-256 of its member is the quote's qualifying data.
type Statement struct {
	// Challenge is the ID of the challenge, which amendments do not change. It and Nonce are empty without one.
	Challenge string `json:"challenge,omitempty"`
	Nonce     string `json:"nonce,omitempty"`
	// Fingerprint numbers the one that it follows.
	Fingerprint int `json:"fingerprint"`
	// Run is run.json as it was then. Later sessions add to that member, so it has no digest.
	Run record.Run `json:"run"`
	// Members has the SHA-256 of each member that no earlier statement lists. The last statement is one of them.
	Members map[string]string `json:"members"`
}

// Lists reports whether statements list a member. The others are written again later, or only by the signer.
func Lists(member string) bool {
	return member != record.RunMember && member != record.ResultsMember &&
		member != bundles.ChallengeMember && member != bundles.SignerMember
}

// Describe gives the bytes of the statement that follows a run's nth fingerprint. sum gives a member's SHA-256 in hex.
func Describe(members record.Members, run record.Run, n int, sum func(member string) (string, error)) ([]byte, error) {
	s := Statement{Fingerprint: n, Run: run, Members: map[string]string{}}
	if data, err := members.Read(bundles.ChallengeMember); !errors.Is(err, fs.ErrNotExist) {
		order, bad := challenge.Open(data)
		if err != nil || bad != nil {
			return nil, errors.Join(err, bad)
		}
		s.Challenge, s.Nonce = order.ID, order.Nonce
	}
	names, listed := members.Names(), map[string]bool{}
	for earlier := 1; earlier < n; earlier++ {
		// A statement without its quote is of a run that died between the two, and vouches for nothing.
		if !slices.Contains(names, StatementMember(earlier)) || !slices.Contains(names, QuoteMember(earlier)) {
			continue
		}
		var before Statement
		data, err := members.Read(StatementMember(earlier))
		if err == nil {
			err = record.Unmarshal(data, &before)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", StatementMember(earlier), err)
		}
		for member := range before.Members {
			listed[member] = true
		}
	}
	for _, member := range names {
		if Lists(member) && !listed[member] {
			var err error
			if s.Members[member], err = sum(member); err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(s)
}
