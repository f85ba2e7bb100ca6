package keys

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/gpu-acceptance/appliance/test/tier"
)

const frozen = "../testdata/v1/config"

// ok unwraps a step of a test's set-up.
func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func armour(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func TestSignAndVerify(t *testing.T) {
	message := []byte("message")
	for _, algorithm := range []string{Ed25519, P256} {
		key, other := ok(Generate(algorithm)), ok(Generate(algorithm))
		public := ok(ParsePublic(key.Public().PEM()))
		for range 20 { // half of all raw ECDSA signatures have the high s
			signature := ok(ok(ParsePrivate(ok(key.pem()))).Sign(message))
			if !public.Verify(message, signature) || public.Algorithm() != algorithm {
				t.Fatalf("%s: a good signature was refused", algorithm)
			}
			if public.Verify([]byte("massage"), signature) || public.Verify(message, append(signature, 0)) ||
				other.Public().Verify(message, signature) || (Public{}).Verify(message, signature) {
				t.Fatalf("%s: a bad signature was accepted", algorithm)
			}
		}
		if got := fmt.Sprintf("%+v", key); got != "private key "+public.Fingerprint() {
			t.Errorf("a private key prints as %s", got)
		}
	}
	_, err := Generate("rsa")
	wantError(t, err, "use ed25519 or p256")
	_, err = Private{}.Sign(message)
	wantError(t, err, "no key")
	if (Public{}).Equal(Public{}) {
		t.Error("the zero key equals itself")
	}
}

func TestECDSATwinIsRefused(t *testing.T) {
	key := ok(Generate(P256))
	var pair struct{ R, S *big.Int }
	ok(asn1.Unmarshal(ok(key.Sign(nil)), &pair))
	pair.S.Sub(elliptic.P256().Params().N, pair.S)
	if key.Public().Verify(nil, ok(asn1.Marshal(pair))) {
		t.Error("the signature with n-s was accepted")
	}
}

func TestHasFingerprint(t *testing.T) {
	key := ok(LoadPublic(frozen + "/trusted/ed25519.pub"))
	whole := key.Fingerprint()
	for told, want := range map[string]bool{
		whole: true, " " + whole + "=\r\n": true, whole[7:]: true, "sha256: " + whole[7:]: true,
		"": false, "SHA256:": false, whole[:len(whole)-1]: false, strings.ToUpper(whole): false,
	} {
		if key.HasFingerprint(told) != want {
			t.Errorf("%q: want %v", told, want)
		}
	}
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	key := ok(Generate(P256))
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, save := range map[string]func(string) string{
		"CRLF":     func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":      func(s string) string { return "\ufeff" + s },
		"UTF-16":   func(s string) string { return ok(utf16.String(s)) },
		"indented": func(s string) string { return "  " + strings.ReplaceAll(s, "\n", " \n\t") },
		"no end":   strings.TrimSpace,
		"mail":     func(s string) string { return "Here is our key:\n\n" + s + "\nRegards" },
	} {
		if public, err := ParsePublic([]byte(save(string(key.Public().PEM())))); !public.Equal(key.Public()) {
			t.Errorf("%s, public: %v", name, err)
		}
		if private, err := ParsePrivate([]byte(save(string(ok(key.pem()))))); !private.Public().Equal(key.Public()) {
			t.Errorf("%s, private: %v", name, err)
		}
	}
}

func TestWrongKeysAreExplained(t *testing.T) {
	good := ok(Generate(Ed25519))
	public := good.Public().PEM()
	rsaKey, p384 := ok(rsa.GenerateKey(rand.Reader, 1024)), ok(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))
	x25519 := ok(ecdh.X25519().GenerateKey(rand.Reader))
	pkix := func(key any) []byte { return armour(publicBlock, ok(x509.MarshalPKIXPublicKey(key))) }
	pkcs8 := func(key any) []byte { return armour(privateBlock, ok(x509.MarshalPKCS8PrivateKey(key))) }
	for want, data := range map[string][]byte{
		"is a private key": ok(good.pem()),
		"RSA keys":         pkix(rsaKey.Public()),
		"curve P-384":      pkix(p384.Public()),
		"kind of key":      pkix(x25519.Public()),
		"more than one":    bytes.Repeat(public, 2),
		"cut short":        public[:60],
		"is damaged":       armour(publicBlock, []byte("junk")),
		`"CERTIFICATE"`:    armour("CERTIFICATE", nil),
		"not a key in PEM": []byte("ssh-ed25519 AAAA"),
		"larger than":      make([]byte, maxKeyFile+1),
	} {
		_, err := ParsePublic(data)
		wantError(t, err, want)
	}
	for want, data := range map[string][]byte{
		"is a public key":       public,
		"RSA keys":              pkcs8(rsaKey),
		"RSA keys are not":      armour("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey)),
		"curve P-384":           pkcs8(p384),
		"cannot sign":           pkcs8(x25519),
		"is encrypted":          armour("ENCRYPTED PRIVATE KEY", nil),
		`"OPENSSH PRIVATE KEY"`: armour("OPENSSH PRIVATE KEY", nil),
		"not a key in PEM":      nil,
	} {
		_, err := ParsePrivate(data)
		wantError(t, err, want)
	}
	_, err := LoadPublic(frozen + "/keys/p256.key")
	wantError(t, err, "p256.key: this is a private key")
	_, err = LoadPrivate(frozen)
	wantError(t, err, "cannot read the key")
}

func TestKeysFromOpenSSL(t *testing.T) {
	tier.Need(t, tier.Recipe)
	for command, refusal := range map[string]string{
		"openssl genpkey -algorithm ed25519":                                               "",
		"openssl ecparam -name prime256v1 -genkey":                                         "",
		"openssl ecparam -name secp256k1 -genkey":                                          "curve is not supported",
		"openssl genpkey -algorithm ed448":                                                 "not supported",
		"openssl genpkey -algorithm ed25519 -aes256 -pass pass:word":                       "is encrypted",
		"openssl ecparam -name prime256v1 -genkey | openssl ec -aes256 -passout pass:word": "is encrypted",
	} {
		path := filepath.Join(t.TempDir(), "key")
		if err := os.WriteFile(path, ok(exec.Command("bash", "-c", command).Output()), 0o600); err != nil {
			t.Fatal(err)
		}
		key, err := LoadPrivate(path)
		if refusal != "" {
			wantError(t, err, refusal)
		} else if want := ok(exec.Command("openssl", "pkey", "-in", path, "-pubout").Output()); !bytes.Equal(key.Public().PEM(), want) {
			t.Errorf("%s: not openssl's public key (%v)", command, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, path := range ok(filepath.Glob(frozen + "/*/*")) {
		f.Add(ok(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if public, err := ParsePublic(data); err == nil && !ok(ParsePublic(public.PEM())).Equal(public) {
			t.Error("a public key does not survive export")
		}
		if key, err := ParsePrivate(data); err == nil && !key.Public().Verify(data, ok(key.Sign(data))) {
			t.Error("a private key does not match its public half")
		}
		if trusted, err := parseTrusted(data); err == nil && ok(ParseRole(string(trusted.Role))) != trusted.Role {
			t.Errorf("role %q", trusted.Role)
		}
	})
}
