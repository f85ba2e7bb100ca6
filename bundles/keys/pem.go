package keys

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/text"
)

const (
	publicBlock  = "PUBLIC KEY"
	privateBlock = "PRIVATE KEY"
	maxKeyFile   = 64 << 10
)

// LoadPublic reads a public key from a PEM file.
func LoadPublic(path string) (Public, error) { return load(path, ParsePublic) }

// LoadPrivate reads a private key from a PEM file.
func LoadPrivate(path string) (Private, error) { return load(path, ParsePrivate) }

func load[T any](path string, parse func([]byte) (T, error)) (key T, err error) {
	f, err := os.Open(path)
	if err != nil {
		return key, fmt.Errorf("cannot read the key: %w", err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxKeyFile+1))
	if err != nil {
		return key, fmt.Errorf("cannot read the key: %w", err)
	}
	if key, err = parse(data); err != nil {
		return key, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// ParsePublic reads a PKIX public key in PEM.
func ParsePublic(data []byte) (Public, error) {
	block, err := onlyBlock(data)
	switch {
	case err != nil:
		return Public{}, err
	case strings.HasSuffix(block.Type, privateBlock):
		return Public{}, errors.New("this is a private key, which must stay secret; " +
			"give its public half, from `appliance keys export` or `openssl pkey -pubout`")
	case block.Type != publicBlock:
		return Public{}, wrongBlock(block, publicBlock)
	}
	key, err := x509.ParsePKIXPublicKey(block.Bytes)
	if err != nil {
		return Public{}, unreadable(err)
	}
	return newPublic(key)
}

// ParsePrivate reads a PKCS#8 or SEC 1 private key in PEM.
func ParsePrivate(data []byte) (Private, error) {
	block, err := onlyBlock(data)
	if err != nil {
		return Private{}, err
	}
	var key any
	switch {
	case strings.HasSuffix(block.Type, publicBlock):
		return Private{}, errors.New("this is a public key; signing needs the private one")
	case strings.Contains(block.Type+block.Headers["Proc-Type"], "ENCRYPTED"):
		return Private{}, errors.New("the key is encrypted; decrypt it with `openssl pkey -in FILE`")
	case block.Type == privateBlock:
		key, err = x509.ParsePKCS8PrivateKey(block.Bytes)
	case block.Type == "EC "+privateBlock:
		key, err = x509.ParseECPrivateKey(block.Bytes)
	default:
		return Private{}, wrongBlock(block, privateBlock)
	}
	if err != nil {
		return Private{}, unreadable(err)
	}
	return newPrivate(key)
}

// onlyBlock finds the one key in a file, which may have been indented or sent by mail.
func onlyBlock(data []byte) (*pem.Block, error) {
	if len(data) > maxKeyFile {
		return nil, fmt.Errorf("this is not a key: it is larger than %d KiB", maxKeyFile>>10)
	}
	var rest []byte
	for line := range strings.Lines(text.Decode(data)) {
		rest = append(rest, strings.TrimSpace(line)+"\n"...)
	}
	begun := strings.Count(string(rest), "-----BEGIN ")
	var found *pem.Block
	for range begun {
		var block *pem.Block
		block, rest = pem.Decode(rest)
		switch {
		case block == nil:
			return nil, errors.New("the PEM block is cut short or damaged; copy the key again")
		case block.Type == "EC PARAMETERS": // `openssl ecparam -genkey` writes it before the key
		case found != nil:
			return nil, errors.New("there is more than one PEM block; put each key in a file of its own")
		default:
			found = block
		}
	}
	if found == nil {
		return nil, errors.New(`this is not a key in PEM form, which starts with "-----BEGIN"; ` +
			"`appliance keys new` makes one and `appliance keys export` prints its public half")
	}
	return found, nil
}

func wrongBlock(block *pem.Block, want string) error {
	if strings.HasPrefix(block.Type, "RSA ") {
		return errors.New("RSA keys are not supported; " + supported)
	}
	return fmt.Errorf("this is a PEM %q, not a %q; %s as `appliance keys new` or `openssl genpkey` makes it",
		text.Clip(block.Type, 40), want, supported)
}

// unreadable leaves out the ASN.1 parser's details, which help nobody.
func unreadable(err error) error {
	if strings.Contains(err.Error(), "curve") {
		return errors.New("the key is damaged or its curve is not supported; " + supported)
	}
	return errors.New("the key is damaged or of a kind that is not supported; " + supported)
}

func (k Private) pem() ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(k.signer)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: privateBlock, Bytes: der}), nil
}
