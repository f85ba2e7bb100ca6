//go:build linux

package app

import (
	"runtime"
	"testing"
	"time"
)

func TestChallengePinsWhatTheLockOrKitDoes(t *testing.T) {
	u := newUser(t)
	u.kit()
	r := ChallengeRequest{
		Suite: new("suite.yaml"), Serials: []string{"S1"},
		SerialFiles: []string{u.write("serials.txt", "S2\r\nS3\r\n")},
		Out:         "challenge.json",
	}
	_, err := u.Challenge(t.Context(), r)
	u.refused(err, Invalid, "appliance images lock shell")

	image := u.pack(true, "sh")
	fromLock, err := u.Challenge(t.Context(), r)
	u.must(err)
	fromKit, err := u.Challenge(t.Context(), ChallengeRequest{Kit: KitChoice{Path: new("kit.tar")}, Out: "other.json"})
	u.must(err)
	for _, c := range []*ShownChallenge{fromLock, fromKit} {
		if c.Digest("shell", "linux/"+runtime.GOARCH) != image.Digest || !c.Signer.Trusted || c.CheckTime(time.Now()) != nil {
			t.Errorf("got %+v", c)
		}
	}
	if len(fromLock.Serials) != 3 || len(fromKit.Binaries) != 1 || fromLock.Nonce == fromKit.Nonce {
		t.Errorf("got %+v and %+v", fromLock, fromKit)
	}
	_, err = u.Challenge(t.Context(), r)
	u.refused(err, Invalid, "already exists")

	u.stranger()
	_, err = u.DryRun(t.Context(), RunRequest{Challenge: &r.Out, ChallengePubkey: new("stranger.pem")})
	u.refused(err, BadEvidence, "not the key in stranger.pem")
	u.damage(r.Out)
	if _, err := u.ShowChallenge(r.Out); KindOf(err) != BadEvidence {
		t.Errorf("a damaged challenge gave %v", err)
	}
}

func TestASuiteThatCanNeverPassBetweenNodesIsRefused(t *testing.T) {
	u := newUser(t)
	suite := u.write("never.yaml", "{name: never, benchmarks: [{use: host-gemm}], "+
		"cluster: [{use: perftest, with: {ports: [mlx5_0], except: [mlx5_0]}}]}")
	_, err := u.Challenge(t.Context(), ChallengeRequest{Suite: &suite, Out: "challenge.json"})
	u.refused(err, Invalid, "perftest between nodes can never pass")
}
