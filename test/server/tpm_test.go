//go:build linux

package server

import (
	"bytes"
	"testing"

	"github.com/google/go-tpm/tpm2"
	"github.com/google/go-tpm/tpm2/transport/linuxtpm"

	"github.com/gpu-acceptance/appliance/test/lab"
)

// tpmState has the handles of each kind, and the lockout counter. It asks past the resource manager, which hides some.
func tpmState(t *testing.T) (state []byte) {
	chip, err := linuxtpm.Open("/dev/tpm0")
	if err != nil {
		t.Fatal(err)
	}
	defer chip.Close()
	asks := []tpm2.GetCapability{{Capability: tpm2.TPMCapTPMProperties, Property: uint32(tpm2.TPMPTPermanent)}}
	for _, kind := range []tpm2.TPMHT{tpm2.TPMHTPersistent, tpm2.TPMHTNVIndex, tpm2.TPMHTTransient} {
		asks = append(asks, tpm2.GetCapability{Capability: tpm2.TPMCapHandles, Property: uint32(kind) << 24})
	}
	for _, ask := range asks {
		ask.PropertyCount = 64
		answer, err := ask.Execute(chip)
		if err != nil {
			t.Fatal(err)
		}
		state = append(state, tpm2.Marshal(answer.CapabilityData)...)
	}
	return state
}

func testTPM(t *testing.T) {
	const suite = "name: tpm\nbenchmarks: [{use: custom, name: echo, with: {image: shell, command: [echo, '7'], " +
		"metrics: [{name: score, pattern: '(7)'}]}}]\n"
	l := lab.Serial(t)
	before := tpmState(t)
	l.Run(suite, "--engine", "process").Exits(0).Says("quoted the evidence at the start and the end of each session")
	if after := tpmState(t); !bytes.Equal(before, after) {
		t.Errorf("the TPM went from %x to %x", before, after)
	}
	l.Begin(l.Command("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", lab.Binary(), "fingerprint")).
		Wait().Exits(0).Says("only root or the group tss may open the TPM")
}
