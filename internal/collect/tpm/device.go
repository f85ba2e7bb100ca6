package tpm

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	// The library's newer API would add three times as much to the auditor.
	"github.com/google/go-tpm/legacy/tpm2"
	"github.com/google/go-tpm/tpmutil"

	"github.com/gpu-acceptance/appliance/internal/collect"
)

// patience is many times what a slow TPM takes to make a P-256 key.
const patience = 30 * time.Second

var errPassword = errors.New("the endorsement hierarchy has a password")

// device sends only commands that leave nothing behind in the TPM.
type device struct {
	ctx  context.Context //nolint:containedctx // the library's calls take none
	line io.ReadWriter
	// response is that of the last command.
	response []byte
}

// use opens the TPM for one piece of work. Nothing interrupts a command, so one that hangs is left behind.
func use[T any](ctx context.Context, m *collect.Machine, work func(*device) (T, error)) (result T, err error) {
	limit := min(patience, m.Deadline)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, collect.Overdue(limit))
	defer cancel()
	type answer struct {
		result T
		err    error
	}
	answered := make(chan answer, 1)
	go func() {
		var a answer
		defer func() { answered <- a }()
		defer recoverAs(&a.err)
		// The kernel's resource manager shares the TPM among programs, and frees what a killed one had loaded.
		line, err := m.OpenTPM(m.Path("dev/tpmrm0"))
		if a.err = err; err == nil {
			defer line.Close()
			a.result, a.err = work(&device{ctx: ctx, line: line})
		}
	}()
	select {
	case a := <-answered:
		return a.result, a.err
	case <-ctx.Done():
		return result, context.Cause(ctx)
	}
}

// recoverAs guards calls of the library, which panics at some malformed structures.
func recoverAs(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("malformed TPM data: %v", cause)
	}
}

// Write sends a command, and again for as long as the TPM is busy.
func (d *device) Write(command []byte) (int, error) {
	const headerBytes, longest, warning = 10, 4096, 0x900
	busy := []tpm2.RCWarn{
		tpm2.RCRetry, tpm2.RCYielded, tpm2.RCTesting, tpm2.RCCanceled, tpm2.RCObjectMemory, tpm2.RCMemory,
		tpm2.RCNVRate, tpm2.RCNVUnavailable,
	}
	for response := make([]byte, longest); d.ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if _, err := d.line.Write(command); err != nil {
			return 0, err
		}
		n, err := io.ReadAtLeast(d.line, response, headerBytes)
		code := binary.BigEndian.Uint32(response[6:])
		if err != nil || !slices.ContainsFunc(busy, func(w tpm2.RCWarn) bool { return code == warning+uint32(w) }) {
			d.response = response[:n]
			return len(command), err
		}
	}
	return 0, context.Cause(d.ctx)
}

func (d *device) Read(p []byte) (int, error) { return copy(p, d.response), nil }

// keyTemplate gives one TPM the same key for life. Any change to it would give every TPM another ID.
func keyTemplate() tpm2.Public {
	return tpm2.Public{
		Type: tpm2.AlgECC, NameAlg: tpm2.AlgSHA256,
		// A restricted key signs only what the TPM itself has put together. NoDA keeps it off the lockout counter.
		Attributes: tpm2.FlagFixedTPM | tpm2.FlagFixedParent | tpm2.FlagSensitiveDataOrigin | tpm2.FlagUserWithAuth |
			tpm2.FlagNoDA | tpm2.FlagRestricted | tpm2.FlagSign,
		ECCParameters: &tpm2.ECCParams{
			Sign: &tpm2.SigScheme{Alg: tpm2.AlgECDSA, Hash: tpm2.AlgSHA256}, CurveID: tpm2.CurveNISTP256,
		},
	}
}

// The bits of TPMA_PERMANENT that say which hierarchies have a password.
const (
	ownerPassword       = 1 << 0
	endorsementPassword = 1 << 1
)

func (d *device) passwords() (uint32, error) {
	list, _, err := tpm2.GetCapability(d, tpm2.CapabilityTPMProperties, 1, uint32(tpm2.TPMAPermanent))
	if err != nil {
		return 0, err
	}
	for _, entry := range list {
		if property, ok := entry.(tpm2.TaggedProperty); ok && property.Tag == tpm2.TPMAPermanent {
			return property.Value, nil
		}
	}
	return 0, errors.New("it does not say whether it has a password")
}

// withKey makes the key from the endorsement seed, which clearing the TPM does not change, and unloads it afterwards.
// work gets its TPM2B_PUBLIC.
func (d *device) withKey(work func(handle tpmutil.Handle, key []byte) error) error {
	if set, err := d.passwords(); err != nil {
		return err
	} else if set&endorsementPassword != 0 {
		return errPassword
	}
	handle, public, _, _, _, _, err := tpm2.CreatePrimaryEx(
		d, tpm2.HandleEndorsement, tpm2.PCRSelection{}, "", "", keyTemplate())
	if err != nil {
		return err
	}
	defer tpm2.FlushContext(d, handle) //nolint:errcheck // closing unloads it too
	key, err := tpmutil.Pack(tpmutil.U16Bytes(public))
	if err != nil {
		return err
	}
	return work(handle, key)
}

func (d *device) publicKey() (public []byte, err error) {
	err = d.withKey(func(_ tpmutil.Handle, key []byte) error {
		public = key
		_, err := parseKey(key)
		return err
	})
	return public, err
}

func (d *device) quote(public, digest []byte) (q Quote, err error) {
	err = d.withKey(func(handle tpmutil.Handle, key []byte) (err error) {
		if !bytes.Equal(key, public) {
			return errors.New("its key is not the one that it gave a moment ago")
		}
		firmware := tpm2.PCRSelection{Hash: tpm2.AlgSHA256, PCRs: []int{0, 1, 2, 3, 4, 5, 6, 7}}
		q.Attest, q.Signature, err = tpm2.QuoteRaw(d, handle, "", "", digest, firmware, tpm2.AlgNull)
		return err
	})
	return q, err
}

// certificate gives the first EK certificate that can be read with no password, or nil.
func (d *device) certificate() []byte {
	const (
		// TCG gives the maker's index an empty password, and no part in the lockout.
		makers = tpm2.AttrPlatformCreate | tpm2.AttrAuthRead | tpm2.AttrNoDA
		piece  = 512 // no TPM's buffer is smaller
	)
	set, err := d.passwords()
	if err != nil {
		return nil
	}
	// TCG's indices for RSA 2048, P-256, the same two in the high range, and P-384.
	for _, index := range []tpmutil.Handle{0x01c00002, 0x01c0000a, 0x01c00012, 0x01c00014, 0x01c00016} {
		reader := index
		switch public, err := tpm2.NVReadPublic(d, index); {
		case err == nil && public.Attributes&tpm2.AttrOwnerRead != 0 && set&ownerPassword == 0:
			reader = tpm2.HandleOwner
		case err != nil || public.Attributes&makers != makers:
			continue
		}
		if data, err := tpm2.NVReadEx(d, index, reader, "", piece); err == nil {
			return data
		}
	}
	return nil
}
