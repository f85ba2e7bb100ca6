package bundles

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/gpu-acceptance/appliance/bundles/keys"
)

// Seal writes every file of members to w as a bundle, and returns its ID. It
// reads each file twice, since the signature comes first. After an error, what
// it wrote does not verify.
func Seal(w io.Writer, members fs.FS, key keys.Private, c Compression) (id string, err error) {
	if id, err = seal(w, members, key, c); err != nil {
		return "", fmt.Errorf("cannot seal the bundle: %w", err)
	}
	return id, nil
}

func seal(w io.Writer, files fs.FS, key keys.Private, c Compression) (string, error) {
	// The compressors write a few hundred bytes at a time.
	buffered := bufio.NewWriterSize(w, chunkSize)
	out, err := c.compress(buffered)
	if err != nil {
		return "", err
	}
	signerPEM := key.Public().PEM()
	members, err := list(files, describe(SignerMember, signerPEM))
	if err != nil {
		return "", err
	}
	scratch := make([]byte, chunkSize)
	for i := 1; i < len(members); i++ {
		if members[i].SHA256, err = copyFile(io.Discard, files, members[i], scratch); err != nil {
			return "", err
		}
	}
	// The limits on members and names keep this under MaxEnvelope.
	attestation, id, err := attest(members, key)
	if err != nil {
		return "", err
	}

	if err := writeBytes(out, AttestationMember, attestation); err != nil {
		return "", err
	}
	if err := writeBytes(out, SignerMember, signerPEM); err != nil {
		return "", err
	}
	for _, m := range members[1:] {
		err := writeEntry(out, m.Name, m.Size, func() error {
			sum, err := copyFile(out, files, m, scratch)
			if err == nil && sum != m.SHA256 {
				return unsteady(m)
			}
			return err
		})
		if err != nil {
			return "", err
		}
	}
	if _, err := out.Write(make([]byte, 2*blockSize)); err != nil {
		return "", err
	}
	if err := out.Close(); err != nil {
		return "", err
	}
	return id, buffered.Flush()
}

// list finds the names and sizes, in archive order. It reads no file, so a refusal is quick.
func list(files fs.FS, signer Member) ([]Member, error) {
	members := []Member{signer}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if !entry.Type().IsRegular() {
			return fmt.Errorf("%+q is not a regular file", name)
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if members = append(members, Member{Name: name, Size: info.Size()}); len(members) > MaxMembers {
			return errTooMany
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(members[1:], func(a, b Member) int { return compareNames(a.Name, b.Name) })
	return members, checkMembers(members)
}

// copyFile copies a file that must still have its listed size, and returns its SHA-256.
func copyFile(out io.Writer, files fs.FS, m Member, scratch []byte) (string, error) {
	f, err := files.Open(m.Name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	n, err := io.CopyBuffer(io.MultiWriter(hash, out), io.LimitReader(f, m.Size+1), scratch)
	if err == nil && n != m.Size {
		err = unsteady(m)
	}
	return hex.EncodeToString(hash.Sum(nil)), err
}

func unsteady(m Member) error {
	return fmt.Errorf("member %q changed while it was being sealed", m.Name)
}

func writeBytes(out io.Writer, name string, data []byte) error {
	return writeEntry(out, name, int64(len(data)), func() error {
		_, err := out.Write(data)
		return err
	})
}

func writeEntry(out io.Writer, name string, size int64, content func() error) error {
	h := headerFor(name, size)
	if _, err := out.Write(h[:]); err != nil {
		return err
	}
	if err := content(); err != nil {
		return err
	}
	_, err := out.Write(make([]byte, padding(size)))
	return err
}
