package app

import (
	"errors"
	"fmt"

	"github.com/gpu-acceptance/appliance/bundles/keys"
)

// NewKeyRequest describes a signing key. An empty Name is the default key's.
type NewKeyRequest struct{ Name, Algorithm, Role string }

// NewKey makes a signing key, and trusts it on this host.
func (a *App) NewKey(r NewKeyRequest) (keys.Entry, error) {
	store, err := a.KeyStore()
	if err != nil {
		return keys.Entry{}, err
	}
	key, err := store.NewAs(r.Name, r.Algorithm, keys.Role(r.Role))
	if err != nil {
		return keys.Entry{}, err
	}
	return entryOf(store, key.Public())
}

// PublicKey is a key to hand to whoever verifies.
type PublicKey struct {
	Algorithm   string `json:"algorithm"`
	Fingerprint string `json:"fingerprint"`
	PEM         string `json:"pem"`
}

// Exported describes a key.
func Exported(key keys.Public) PublicKey {
	return PublicKey{key.Algorithm(), key.Fingerprint(), string(key.PEM())}
}

// ExportKey gives the public key of that name, or the default one.
func (a *App) ExportKey(name string) (keys.Public, error) {
	store, err := a.KeyStore()
	if err != nil {
		return keys.Public{}, err
	}
	return store.Export(name)
}

// ListKeys lists the user's own and trusted keys. The list is never nil.
func (a *App) ListKeys() ([]keys.Entry, error) {
	store, err := a.KeyStore()
	if err != nil {
		return nil, err
	}
	entries, err := store.List()
	return append([]keys.Entry{}, entries...), err
}

// TrustRequest names somebody's public key, in File or as the signer of Bundle.
type TrustRequest struct {
	File, Bundle string
	Name, Role   string
	// Fingerprint is what the key's holder told the user by another route. A Bundle needs it.
	Fingerprint string
}

// TrustKey adds a public key to those that the user trusts.
func (a *App) TrustKey(r TrustRequest) (keys.Entry, error) {
	store, err := a.KeyStore()
	if err != nil {
		return keys.Entry{}, err
	}
	role, err := keys.ParseRole(r.Role)
	if err != nil {
		return keys.Entry{}, err
	}
	key, err := a.keyToTrust(r)
	if err != nil {
		return keys.Entry{}, err
	}
	if r.Fingerprint != "" && !key.HasFingerprint(r.Fingerprint) {
		return keys.Entry{}, BadEvidence.Errorf("the key's fingerprint is %s, not %s: it was not trusted",
			key.Fingerprint(), r.Fingerprint)
	}
	if err := store.Trust(key, r.Name, role); err != nil {
		return keys.Entry{}, err
	}
	return entryOf(store, key)
}

func (a *App) keyToTrust(r TrustRequest) (keys.Public, error) {
	switch {
	case r.Name == "":
		return keys.Public{}, errors.New("say whose key it is, with --name")
	case (r.File == "") == (r.Bundle == ""):
		return keys.Public{}, errors.New("give either a public key's FILE or --from-bundle")
	case r.File != "":
		return keys.LoadPublic(r.File)
	case r.Fingerprint == "":
		return keys.Public{}, errors.New("a bundle cannot vouch for its own key: " +
			"ask the signer for its fingerprint, and give that as --fingerprint")
	}
	return a.signerIn(r.Bundle, r.Fingerprint)
}

// entryOf finds a key that was just put in the store.
func entryOf(store keys.Store, key keys.Public) (keys.Entry, error) {
	entries, err := store.List()
	for _, entry := range entries {
		if err == nil && entry.Fingerprint == key.Fingerprint() {
			return entry, nil
		}
	}
	return keys.Entry{}, errors.Join(fmt.Errorf("the key was stored in %s, but cannot be listed", store.Dir), err)
}

// signingKey finds a key, and says so if it had to make one.
func (a *App) signingKey(name string) (keys.Private, error) {
	store, err := a.KeyStore()
	if err != nil {
		return keys.Private{}, err
	}
	key, created, err := store.Signer(name)
	if created {
		a.note("Made a signing key in %s. Its fingerprint is %s", store.Dir, key.Public().Fingerprint())
	}
	return key, err
}
