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

	"github.com/google/go-tpm/tpm2"

	"github.com/gpu-acceptance/appliance/internal/collect"
)

// patience is many times what a slow TPM takes to make a P-256 key.
const patience = 30 * time.Second

var errPassword = errors.New("the endorsement hierarchy has a password")

// device sends only commands that leave nothing behind in the TPM.
type device struct {
	ctx  context.Context //nolint:containedctx // the library's Send takes none
	line io.ReadWriter
}

// use opens the TPM for one piece of work. Nothing interrupts a command, so one that hangs is left behind.
func use[T any](ctx context.Context, m *collect.Machine, work func(device) (T, error)) (result T, err error) {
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
			a.result, a.err = work(device{ctx, line})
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

// Send implements the library's transport. It sends a command again for as long as the TPM is busy.
func (d device) Send(command []byte) ([]byte, error) {
	const headerBytes, longest = 10, 4096
	busy := []tpm2.TPMRC{
		tpm2.TPMRCRetry, tpm2.TPMRCYielded, tpm2.TPMRCTesting, tpm2.TPMRCCanceled, tpm2.TPMRCObjectMemory,
		tpm2.TPMRCMemory, tpm2.TPMRCNVRate, tpm2.TPMRCNVUnavailable,
	}
	for response := make([]byte, longest); ; {
		if _, err := d.line.Write(command); err != nil {
			return nil, err
		}
		n, err := io.ReadAtLeast(d.line, response, headerBytes)
		if err != nil || !slices.Contains(busy, tpm2.TPMRC(binary.BigEndian.Uint32(response[6:]))) {
			return response[:n], err
		}
		select {
		case <-d.ctx.Done():
			return nil, context.Cause(d.ctx)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// keyTemplate gives one TPM the same key for life. Any change to it would give every TPM another ID.
func keyTemplate() tpm2.TPMTPublic {
	return tpm2.TPMTPublic{
		Type: tpm2.TPMAlgECC, NameAlg: tpm2.TPMAlgSHA256,
		// A restricted key signs only what the TPM itself has put together. NoDA keeps it off the lockout counter.
		ObjectAttributes: tpm2.TPMAObject{
			FixedTPM: true, FixedParent: true, SensitiveDataOrigin: true, UserWithAuth: true, NoDA: true,
			Restricted: true, SignEncrypt: true,
		},
		Parameters: tpm2.NewTPMUPublicParms(tpm2.TPMAlgECC, &tpm2.TPMSECCParms{
			CurveID: tpm2.TPMECCNistP256,
			Scheme: tpm2.TPMTECCScheme{
				Scheme:  tpm2.TPMAlgECDSA,
				Details: tpm2.NewTPMUAsymScheme(tpm2.TPMAlgECDSA, &tpm2.TPMSSigSchemeECDSA{HashAlg: tpm2.TPMAlgSHA256}),
			},
		}),
		Unique: tpm2.NewTPMUPublicID(tpm2.TPMAlgECC, &tpm2.TPMSECCPoint{}),
	}
}

// The bits of TPMA_PERMANENT that say which hierarchies have a password.
const (
	ownerPassword       = 1 << 0
	endorsementPassword = 1 << 1
)

func (d device) passwords() (uint32, error) {
	answer, err := tpm2.GetCapability{
		Capability: tpm2.TPMCapTPMProperties, Property: uint32(tpm2.TPMPTPermanent), PropertyCount: 1,
	}.Execute(d)
	if err != nil {
		return 0, err
	}
	list, err := answer.CapabilityData.Data.TPMProperties()
	if err != nil || len(list.TPMProperty) == 0 || list.TPMProperty[0].Property != tpm2.TPMPTPermanent {
		return 0, errors.New("it does not say whether it has a password")
	}
	return list.TPMProperty[0].Value, nil
}

// withKey makes the key from the endorsement seed, which clearing the TPM does not change, and unloads it afterwards.
func (d device) withKey(work func(*tpm2.CreatePrimaryResponse) error) error {
	if set, err := d.passwords(); err != nil {
		return err
	} else if set&endorsementPassword != 0 {
		return errPassword
	}
	key, err := tpm2.CreatePrimary{
		PrimaryHandle: tpm2.TPMRHEndorsement, InPublic: tpm2.New2B(keyTemplate()),
	}.Execute(d)
	if err != nil {
		return err
	}
	defer tpm2.FlushContext{FlushHandle: key.ObjectHandle}.Execute(d) //nolint:errcheck // closing unloads it too
	return work(key)
}

func (d device) publicKey() (public []byte, err error) {
	err = d.withKey(func(key *tpm2.CreatePrimaryResponse) error {
		public = tpm2.Marshal(key.OutPublic)
		_, err := parseKey(public)
		return err
	})
	return public, err
}

func (d device) quote(public, digest []byte) (q Quote, err error) {
	err = d.withKey(func(key *tpm2.CreatePrimaryResponse) error {
		if !bytes.Equal(tpm2.Marshal(key.OutPublic), public) {
			return errors.New("its key is not the one that it gave a moment ago")
		}
		firmwarePCRs := tpm2.TPMSPCRSelection{Hash: tpm2.TPMAlgSHA256, PCRSelect: []byte{0xff, 0, 0}}
		answer, err := tpm2.Quote{
			SignHandle:     tpm2.NamedHandle{Handle: key.ObjectHandle, Name: key.Name},
			QualifyingData: tpm2.TPM2BData{Buffer: digest},
			InScheme:       tpm2.TPMTSigScheme{Scheme: tpm2.TPMAlgNull},
			PCRSelect:      tpm2.TPMLPCRSelection{PCRSelections: []tpm2.TPMSPCRSelection{firmwarePCRs}},
		}.Execute(d)
		if err == nil {
			q = Quote{Attest: answer.Quoted.Bytes(), Signature: tpm2.Marshal(answer.Signature)}
		}
		return err
	})
	return q, err
}

// certificate gives the first EK certificate that can be read with no password, or nil.
func (d device) certificate() []byte {
	// TCG's indices for RSA 2048, P-256, the same two in the high range, and P-384.
	for _, index := range []tpm2.TPMHandle{0x01c00002, 0x01c0000a, 0x01c00012, 0x01c00014, 0x01c00016} {
		if data, err := d.readIndex(index); err == nil {
			return data
		}
	}
	return nil
}

func (d device) readIndex(index tpm2.TPMHandle) (data []byte, err error) {
	answer, err := tpm2.NVReadPublic{NVIndex: index}.Execute(d)
	if err != nil {
		return nil, err
	}
	public, err := answer.NVPublic.Contents()
	if err != nil {
		return nil, err
	}
	named := tpm2.NamedHandle{Handle: index, Name: answer.NVName}
	read := tpm2.NVRead{AuthHandle: named, NVIndex: named}
	switch set, err := d.passwords(); {
	case err != nil:
		return nil, err
	case public.Attributes.OwnerRead && set&ownerPassword == 0:
		read.AuthHandle = tpm2.TPMRHOwner
	// TCG gives the maker's index an empty password, and no part in the lockout.
	case !public.Attributes.AuthRead || !public.Attributes.NoDA || !public.Attributes.PlatformCreate:
		return nil, errors.New("it may have a password")
	}
	const piece = 512 // no TPM's buffer is smaller
	for ; read.Offset < public.DataSize; read.Offset += read.Size {
		read.Size = min(piece, public.DataSize-read.Offset)
		answer, err := read.Execute(d)
		if err != nil {
			return nil, err
		}
		data = append(data, answer.Data.Buffer...)
	}
	return data, nil
}
