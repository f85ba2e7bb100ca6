package tpm

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"io"
	"testing"
	"time"

	"github.com/google/go-tpm/tpm2"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

const statement = "evidence"

// template is keyTemplate in the library's other API, which encodes it apart from the code under test.
func template() tpm2.TPMTPublic {
	return tpm2.TPMTPublic{
		Type: tpm2.TPMAlgECC, NameAlg: tpm2.TPMAlgSHA256,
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

// softQuote is made with no TPM, as a forger would. change may alter the key's template and what is signed.
func softQuote(t testing.TB, change func(*tpm2.TPMTPublic, *tpm2.TPMSAttest)) (key []byte, q Quote) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	point, _ := private.PublicKey.Bytes()
	public, digest := template(), sha256.Sum256([]byte(statement))
	public.Unique = tpm2.NewTPMUPublicID(tpm2.TPMAlgECC, &tpm2.TPMSECCPoint{
		X: tpm2.TPM2BECCParameter{Buffer: point[1:33]}, Y: tpm2.TPM2BECCParameter{Buffer: point[33:]},
	})
	attest := tpm2.TPMSAttest{
		Magic: tpm2.TPMGeneratedValue, Type: tpm2.TPMSTAttestQuote, ExtraData: tpm2.TPM2BData{Buffer: digest[:]},
		ClockInfo: tpm2.TPMSClockInfo{Clock: 1500, ResetCount: 2, RestartCount: 3},
		Attested:  tpm2.NewTPMUAttest(tpm2.TPMSTAttestQuote, &tpm2.TPMSQuoteInfo{}),
	}
	change(&public, &attest)
	q.Attest = tpm2.Marshal(attest)
	digest = sha256.Sum256(q.Attest)
	r, s, err := ecdsa.Sign(rand.Reader, private, digest[:])
	if err != nil {
		t.Fatal(err)
	}
	q.Signature = tpm2.Marshal(tpm2.TPMTSignature{
		SigAlg: tpm2.TPMAlgECDSA,
		Signature: tpm2.NewTPMUSignature(tpm2.TPMAlgECDSA, &tpm2.TPMSSignatureECC{
			Hash:       tpm2.TPMAlgSHA256,
			SignatureR: tpm2.TPM2BECCParameter{Buffer: r.Bytes()}, SignatureS: tpm2.TPM2BECCParameter{Buffer: s.Bytes()},
		}),
	})
	return tpm2.Marshal(tpm2.New2B(public)), q
}

func unchanged(*tpm2.TPMTPublic, *tpm2.TPMSAttest) {}

func TestOnlyAQuoteByARestrictedKeyHolds(t *testing.T) {
	key, q := softQuote(t, unchanged)
	if clock, err := q.Verify(key, []byte(statement)); err != nil || clock != (Clock{1.5, 2, 3}) {
		t.Errorf("got %+v, %v", clock, err)
	}
	for name, change := range map[string]func(*tpm2.TPMTPublic, *tpm2.TPMSAttest){
		"signs anything":  func(k *tpm2.TPMTPublic, _ *tpm2.TPMSAttest) { k.ObjectAttributes.Restricted = false },
		"can be copied":   func(k *tpm2.TPMTPublic, _ *tpm2.TPMSAttest) { k.ObjectAttributes.FixedTPM = false },
		"was imported":    func(k *tpm2.TPMTPublic, _ *tpm2.TPMSAttest) { k.ObjectAttributes.SensitiveDataOrigin = false },
		"no magic number": func(_ *tpm2.TPMTPublic, a *tpm2.TPMSAttest) { a.Magic = 0 },
		"not a quote": func(_ *tpm2.TPMTPublic, a *tpm2.TPMSAttest) {
			a.Type, a.Attested = tpm2.TPMSTAttestTime, tpm2.NewTPMUAttest(tpm2.TPMSTAttestTime, &tpm2.TPMSTimeAttestInfo{})
		},
	} {
		key, q := softQuote(t, change)
		if _, err := q.Verify(key, []byte(statement)); err == nil {
			t.Errorf("%s: it holds", name)
		}
	}
}

func FuzzVerify(f *testing.F) {
	key, q := softQuote(f, unchanged)
	f.Add(key, q.Attest, q.Signature)
	f.Fuzz(func(t *testing.T, key, attest, signature []byte) {
		_, err := Quote{Attest: attest, Signature: signature}.Verify(key, []byte(statement))
		if digest := sha256.Sum256([]byte(statement)); err == nil && !bytes.Contains(attest, digest[:]) {
			t.Error("a quote holds without the statement's digest")
		}
	})
}

// A forger has a key of their own, so what is signed must be safe to read too.
func FuzzAttest(f *testing.F) {
	_, q := softQuote(f, unchanged)
	f.Add(q.Attest)
	f.Fuzz(func(t *testing.T, attest []byte) {
		if _, err := readAttest(attest, []byte(statement)); err == nil && !bytes.HasPrefix(attest, []byte("\xffTCG\x80\x18")) {
			t.Error("it is taken for a quote")
		}
	})
}

// recorded is a device that gives the next of its responses to any command.
type recorded [][]byte

func (*recorded) Write(p []byte) (int, error) { return len(p), nil }
func (*recorded) Close() error                { return nil }

func (r *recorded) Read(p []byte) (int, error) {
	if len(*r) == 0 {
		return 0, io.EOF
	}
	n := copy(p, (*r)[0])
	*r = (*r)[1:]
	return n, nil
}

func FuzzDevice(f *testing.F) {
	const noPassword = "\x80\x01\x00\x00\x00\x1b\x00\x00\x00\x00\x01\x00\x00\x00\x06\x00\x00\x00\x01\x00\x00\x02\x00\x00\x00\x00\x00"
	f.Add([]byte(noPassword), []byte("\x80\x02\x00\x00\x00\x14\x00\x00\x00\x00\x80\x00\x00\x00\x00\x00\x00\x02\x00\x00"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		m := &collect.Machine{Root: "/absent", Deadline: time.Minute, OpenTPM: func(string) (io.ReadWriteCloser, error) {
			return &recorded{first, second}, nil
		}}
		host := &record.Fingerprint{}
		read(capture(t.Context(), m, host), host)
		if facts := Of(host); facts.Lack() == nil {
			if _, err := parseKey(facts.Key); err != nil {
				t.Errorf("it keeps a key that no audit accepts: %v", err)
			}
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	key, q := softQuote(b, unchanged)
	for b.Loop() {
		if _, err := q.Verify(key, []byte(statement)); err != nil {
			b.Fatal(err)
		}
	}
}
