package bundles

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Verify checks, in one pass, that r holds exactly what the key inside it signed.
// Use Info.SignedBy to see whether that key is trusted. It checks the
// bundles inside a cluster bundle in the same way.
//
// The error wraps ErrDamaged or ErrNewer, or neither if r itself failed.
func Verify(r io.Reader) (*Info, error) { return read(r, nil, nil) }

// read verifies a bundle, and copies its members end to end into the writer that keep returns.
// The copy must not be used until read has succeeded. If keep is nil, nobody can open the
// bundles inside later, so read verifies them too.
func read(r io.Reader, within *Nest, keep func([]Member) (io.Writer, error)) (*Info, error) {
	s, err := newStream(r)
	if err != nil {
		return nil, err
	}
	defer s.close()
	a := archive{stream: s}

	attestation, err := a.leading(AttestationMember, MaxEnvelope)
	if err != nil {
		return nil, err
	}
	signerPEM, err := a.leading(SignerMember, maxSigner)
	if err != nil {
		return nil, err
	}
	payload, signer, err := checkSignature(attestation, signerPEM)
	if err != nil {
		return nil, err
	}
	id := digestOf(payload)
	members, kind, err := parseStatement(payload, signer)
	if err != nil {
		return nil, err
	}
	if members[0] != describe(SignerMember, signerPEM) {
		return nil, changed(SignerMember, "it is not the key that the statement lists")
	}

	if err := within.admit(kind, members); err != nil {
		return nil, err
	}

	out := io.Discard
	if keep != nil {
		if out, err = keep(members); err != nil {
			return nil, err
		}
	}
	if _, err := out.Write(signerPEM); err != nil {
		return nil, err
	}
	a.signed = members
	info := &Info{ID: id, Signer: signer, Members: members, Compression: s.compression, Kind: kind}
	nest := NewNest(members)
	for _, m := range members[1:] {
		if keep == nil && kind == KindCluster && IsNested(m.Name) {
			node, err := a.verifyNested(m, nest)
			if err != nil {
				return nil, err
			}
			info.Nodes = append(info.Nodes, node)
		} else if err := a.member(m, out); err != nil {
			return nil, err
		}
	}
	if err := a.finish(); err != nil {
		return nil, err
	}
	if kind != KindNode && kind != KindCluster {
		return nil, &NewerError{fmt.Sprintf("kind %q", kind), signer}
	}
	return info, nil
}

func describe(name string, data []byte) Member { return Member{name, int64(len(data)), digestOf(data)} }

// archive walks a tar whose entries are known beforehand.
type archive struct {
	*stream
	// signed is nil until the statement has been read.
	signed []Member
	seen   []string
}

// leading reads one of the two members that come before any size is known.
func (a *archive) leading(name string, limit int64) ([]byte, error) {
	h, err := a.expect(name)
	if err != nil {
		return nil, err
	}
	size := h.size()
	if size > limit {
		return nil, damaged("member %q has %d bytes, and the limit is %d", name, size, limit)
	}
	data := bytes.NewBuffer(make([]byte, 0, max(size, 0)))
	err = a.content(h, name, max(size, 0), data)
	return data.Bytes(), err
}

func (a *archive) member(m Member, out io.Writer) error {
	h, err := a.expect(m.Name)
	if err != nil {
		return err
	}
	if size := h.size(); size > m.Size {
		return changed(m.Name, "it has %d bytes, and %d were signed", size, m.Size)
	} else if size >= 0 && size < m.Size {
		return damaged("member %q was changed or truncated: it has %d bytes, and %d were signed", m.Name, size, m.Size)
	}
	hash := sha256.New()
	if err := a.content(h, m.Name, m.Size, io.MultiWriter(hash, out)); err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); sum != m.SHA256 {
		return changed(m.Name, "its SHA-256 is %s, and %s was signed", sum, m.SHA256)
	}
	return nil
}

// expect reads the header of a regular file with the given name.
func (a *archive) expect(name string) (*header, error) {
	h, err := a.block(blockSize)
	if err != nil {
		return nil, cut(err, "before member %q", name)
	}
	if h.name() != name || h.kind() != "" {
		return nil, a.misplaced(h, name)
	}
	a.seen = append(a.seen, name)
	return h, nil
}

func (a *archive) content(h *header, name string, size int64, out io.Writer) error {
	if *h != headerFor(name, size) {
		return changed(name, "its tar header is not the canonical one; was the bundle unpacked and packed again?")
	}
	if err := a.copy(out, size); err != nil {
		return cut(err, "in member %q", name)
	}
	pad, err := a.block(padding(size))
	if err != nil {
		return cut(err, "after member %q", name)
	}
	if !pad.isEnd() {
		return damaged("data was added in the padding after member %q", name)
	}
	return nil
}

// finish wants two zero blocks, and then the end of the compression and of the file.
func (a *archive) finish() error {
	for range 2 {
		h, err := a.block(blockSize)
		if err != nil {
			return cut(err, "before the end marker")
		}
		if !h.isEnd() {
			return a.misplaced(h, "")
		}
	}
	_, err := a.block(1)
	if err == nil {
		return damaged("data was added after the end marker")
	}
	if errors.Is(err, errEnd) {
		return nil
	}
	return cut(err, "after the end marker")
}

// misplaced works out why h stands where the member want, or the end, should.
func (a *archive) misplaced(h *header, want string) error {
	got := h.name()
	switch {
	case h.isEnd():
		return damaged("member %q is missing", want)
	case !h.isTar() && len(a.seen) == 0:
		return damaged("it holds no tar archive, so it may not be a bundle at all")
	case !h.isTar():
		return damaged("data was added or changed after member %q: no tar header follows it", a.seen[len(a.seen)-1])
	case h.kind() != "":
		return damaged("entry %+q is %s, and a bundle holds only regular files; was it unpacked and packed again?",
			got, h.kind())
	case slices.Contains(a.seen, got):
		return damaged("member %q is a duplicate", got)
	case a.signed != nil && !slices.ContainsFunc(a.signed, func(m Member) bool { return m.Name == got }):
		return damaged("member %+q was added: the signed statement does not list it", got)
	}
	switch found, sure := a.search(h, want); {
	case !sure:
		return damaged("member %q is missing or out of order: %+q is in its place", want, got)
	case !found:
		return damaged("member %q is missing", want)
	case a.signed == nil:
		return damaged("member %q is out of order: %+q was added or moved before it", want, got)
	}
	return damaged("member %q is out of order: %q comes before it", want, got)
}

// search looks for a name in the entries from h onwards. It only improves a message, so it gives up early.
func (a *archive) search(h *header, name string) (found, sure bool) {
	for budget := int64(256 << 20); !h.isEnd(); {
		if h.name() == name {
			return true, true
		}
		size := h.size()
		budget -= size + padding(size) + blockSize
		if size < 0 || budget < 0 || a.copy(io.Discard, size+padding(size)) != nil {
			return false, false
		}
		next, err := a.block(blockSize)
		if err != nil {
			return false, false
		}
		h = next
	}
	return false, true
}
