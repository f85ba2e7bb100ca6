package store

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"

	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/internal/atomicfile"
)

// The index has a line for each audit: a checksum, a space and an item. A later line replaces an earlier one.
// It is never synced, and a line that cannot be read is passed over, since the bundle can say it all again.
const (
	indexName   = "index"
	indexFormat = 1
	longestLine = 64 << 20
)

// item is what an audit found in one file of the folder.
type item struct {
	Format int    `json:"format"`
	Name   string `json:"name"`
	Basis  string `json:"basis"`
	// Refused says why the file is not listed, if it is not. The Entry then has no ID.
	Refused string `json:"refused,omitempty"`
	Entry
	Unpacked int64  `json:"unpacked,omitempty"`
	Parts    string `json:"parts,omitempty"`
	// Hosts has the names of a cluster's nodes, each between newlines.
	Hosts string `json:"hosts,omitempty"`

	// NodeSigners are the keys that signed the nodes of a cluster, as they stood at the audit.
	NodeSigners []keys.Signer `json:"node_signers,omitempty"`

	// serials are the hashes of those in Parts, which are quick to search.
	serials []uint32
}

func (it *item) describes(info fs.FileInfo) bool {
	return it.Size == info.Size() && it.Stored.Equal(info.ModTime())
}

func checksum(data []byte) []byte { return fmt.Appendf(nil, "%08x", crc32.ChecksumIEEE(data)) }

// line starts with the newline, so that it does not run on from one that a crash cut short.
func (it *item) line() []byte {
	it.Format = indexFormat
	data, _ := json.Marshal(it) // at worst the line is empty, and the bundle is audited again
	return fmt.Appendf(nil, "\n%s %s", checksum(data), data)
}

func parseLine(line []byte) *item {
	sum, data, _ := bytes.Cut(line, []byte(" "))
	var it item
	if !bytes.Equal(sum, checksum(data)) || json.Unmarshal(data, &it) != nil || it.Format != indexFormat {
		return nil
	}
	return &it
}

// readIndex fills the catalogue, and counts the lines.
func (s *Store) readIndex() (lines int) {
	s.items, s.byID = map[string]*item{}, map[string]*item{}
	file, err := os.Open(s.path(indexName))
	if err != nil {
		return 0
	}
	defer file.Close()
	scanner := bufio.NewScanner(file)
	scanner.Buffer(make([]byte, 1<<20), longestLine)
	for scanner.Scan() {
		if it := parseLine(scanner.Bytes()); it != nil {
			it.hashSerials()
			s.items[it.Name] = it
		}
		if len(scanner.Bytes()) > 0 {
			lines++
		}
	}
	if scanner.Err() != nil {
		lines++
	}
	s.relist()
	return lines
}

// writeIndex leaves out the lines that no longer count.
func (s *Store) writeIndex() {
	file, err := atomicfile.Create(s.path(indexName), 0o600)
	if err == nil {
		defer file.Discard()
		for _, it := range s.items {
			_, _ = file.Write(it.line()) // Commit reports it
		}
		err = file.Commit(true)
	}
	s.warnIndex(err)
}

// record puts an item in the catalogue and the index.
func (s *Store) record(it *item) {
	line := it.line()
	if !s.put(it) {
		return
	}
	file, err := os.OpenFile(s.path(indexName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err == nil {
		_, err = file.Write(line)
		file.Close()
	}
	s.warnIndex(err)
}

func (s *Store) warnIndex(err error) {
	if err != nil {
		s.options.Log.Warn("cannot write the index; no bundle is lost, but the next start audits some again",
			"error", err)
	}
}
