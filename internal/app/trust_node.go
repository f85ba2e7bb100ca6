package app

import (
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/evidence"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// TrustNodeAdvice says how to trust the key that signed a node's bundle inside the cluster bundle at path.
func TrustNodeAdvice(path string, signer keys.Signer) string {
	// The name "vendor" is probably taken by the cluster's signer, and each node may have a key of its own.
	return fmt.Sprintf("appliance keys trust --from-bundle %s --fingerprint %s --name node-%08x --role vendor",
		text.ShellWord(path), signer.Fingerprint, crc32.ChecksumIEEE([]byte(signer.Fingerprint)))
}

// signerIn gives the key with this fingerprint that signed a bundle, or a node's bundle inside it.
// If there is none, it gives the bundle's own signer.
func (a *App) signerIn(path, fingerprint string) (keys.Public, error) {
	info, err := ReadBundle(path, nil, bundles.Verify)
	if err != nil {
		return keys.Public{}, err
	}
	if info.Kind != bundles.KindCluster || info.Signer.HasFingerprint(fingerprint) {
		return info.Signer, nil
	}
	trusted, err := a.Trusted(nil)
	// Nothing that a stranger signed is parsed.
	if err != nil || !keys.NewSigner(info.Signer, trusted).Trusted {
		return info.Signer, err
	}
	bundle, err := openTrusted(path, trusted, nil)
	if err != nil {
		return keys.Public{}, err
	}
	defer bundle.Close()
	cluster, err := evidence.ReadCluster(bundle)
	if err != nil {
		return keys.Public{}, nestedError(path, err, trusted)
	}
	signers := make([]keys.Public, len(cluster.Places()))
	err = cluster.Each(func(i int, _ evidence.Place, node *bundles.Bundle) error {
		signers[i] = node.Signer
		return nil
	})
	if err != nil {
		return keys.Public{}, nestedError(path, err, trusted)
	}
	if i := slices.IndexFunc(signers, func(key keys.Public) bool { return key.HasFingerprint(fingerprint) }); i >= 0 {
		return signers[i], nil
	}
	return info.Signer, nil
}
