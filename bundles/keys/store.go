package keys

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/gpu-acceptance/appliance/internal/atomicfile"
)

// DefaultName names the key that signs when no other is asked for.
const DefaultName = "default"

// Store is a user's own keys and the public keys that they trust.
type Store struct{ Dir string }

// Entry describes one key of a Store.
type Entry struct {
	Name string `json:"name"`
	// Role is empty for a private key that is not trusted on this host.
	Role        string `json:"role"`
	Fingerprint string `json:"fingerprint"`
	Algorithm   string `json:"algorithm"`
	// Private is true if this host can sign with it.
	Private bool `json:"private"`
}

// New makes a key and trusts it on this host as a vendor's. An empty name means DefaultName.
func (s Store) New(name, algorithm string) (Private, error) { return s.NewAs(name, algorithm, Vendor) }

// NewAs is New for a holder of any role.
func (s Store) NewAs(name, algorithm string, role Role) (Private, error) {
	role, err := ParseRole(string(role))
	if err != nil {
		return Private{}, err
	}
	name = cmp.Or(name, DefaultName)
	if err := checkName(name); err != nil {
		return Private{}, err
	}
	key, err := Generate(algorithm)
	if err != nil {
		return Private{}, err
	}
	for _, folder := range []keyFolder{s.own(), s.trusted()} {
		path, err := folder.find(name)
		if err != nil {
			return Private{}, err
		}
		if path != "" {
			return Private{}, taken(name, path)
		}
	}
	data, err := key.pem()
	if err != nil {
		return Private{}, err
	}
	if err := s.own().add(name, data, 0o600); err != nil {
		return Private{}, err
	}
	if err := s.Trust(key.Public(), name, role); err != nil {
		return Private{}, fmt.Errorf("the key %q was made, but %w: %w", name, errNotTrusted, err)
	}
	return key, nil
}

var errNotTrusted = errors.New("it is not trusted on this host")

// Signer finds the key with this name, or else in this file. The empty string
// means the default key, which is made on first use.
func (s Store) Signer(nameOrPath string) (key Private, created bool, err error) {
	name := cmp.Or(nameOrPath, DefaultName)
	if checkName(name) != nil {
		key, err = LoadPrivate(name)
		return key, false, err
	}
	path, err := s.own().find(name)
	if path == "" && strings.EqualFold(name, DefaultName) {
		key, err = s.New(DefaultName, Ed25519)
		if err == nil || errors.Is(err, errNotTrusted) {
			return key, err == nil, err
		}
		// Another process may have made the key at the same moment.
		path, _ = s.own().find(name)
		if path == "" {
			return Private{}, false, err
		}
	}
	if path == "" {
		_, missing := os.Stat(name)
		switch {
		case missing == nil:
			path = name
		case err != nil:
			return Private{}, false, err
		default:
			return Private{}, false, fmt.Errorf(
				"there is no private key named %q, and no such file; `appliance keys list` shows the keys", name)
		}
	}
	key, err = LoadPrivate(path)
	return key, false, err
}

// Export returns the public half of an own or trusted key. An empty name means DefaultName.
func (s Store) Export(name string) (Public, error) {
	name = cmp.Or(name, DefaultName)
	path, err := s.own().find(name)
	if err != nil {
		return Public{}, err
	}
	if path != "" {
		key, err := LoadPrivate(path)
		return key.Public(), err
	}
	path, err = s.trusted().find(name)
	if err != nil {
		return Public{}, err
	}
	if path == "" {
		return Public{}, fmt.Errorf(
			"there is no key named %q; `appliance keys list` shows the keys, and `appliance keys new` makes one", name)
	}
	return LoadPublic(path)
}

// List describes all keys, by name.
func (s Store) List() ([]Entry, error) {
	trusted, err := s.Trusted()
	if err != nil {
		return nil, err
	}
	entries := []Entry{}
	for _, t := range trusted {
		entries = append(entries, Entry{t.Name, string(t.Role), t.Key.fingerprint, t.Key.algorithm, false})
	}
	names, err := s.own().names()
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		key, err := LoadPrivate(s.own().path(name))
		if err != nil {
			return nil, err
		}
		own := Entry{Name: name, Fingerprint: key.public.fingerprint, Algorithm: key.public.algorithm, Private: true}
		if i := slices.IndexFunc(trusted, func(t Trusted) bool { return t.Key.Equal(key.public) }); i >= 0 {
			own.Role = entries[i].Role
			if strings.EqualFold(entries[i].Name, name) {
				entries[i] = own
				continue
			}
		}
		entries = append(entries, own)
	}
	slices.SortStableFunc(entries, func(a, b Entry) int {
		return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	return entries, nil
}

var namePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN._@-]*$`)

func checkName(name string) error {
	// IsLocal refuses the device names of Windows.
	if !namePattern.MatchString(name) || utf8.RuneCountInString(name) > 60 || !filepath.IsLocal(name) {
		return fmt.Errorf("%q cannot name a key; use up to 60 letters, digits and . _ - @, "+
			"starting with a letter or digit", name)
	}
	return nil
}

func taken(name, path string) error {
	return fmt.Errorf("the name %q is taken (%s: %w); choose another name, or rename that file",
		name, path, fs.ErrExist)
}

// keyFolder is a folder with one file for each name.
type keyFolder struct{ dir, suffix string }

func (s Store) own() keyFolder     { return keyFolder{filepath.Join(s.Dir, "keys"), ".key"} }
func (s Store) trusted() keyFolder { return keyFolder{filepath.Join(s.Dir, "trusted"), ".pub"} }

func (f keyFolder) path(name string) string { return filepath.Join(f.dir, name+f.suffix) }

func (f keyFolder) names() ([]string, error) {
	files, err := os.ReadDir(f.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot list the keys: %w", err)
	}
	var names []string
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), f.suffix); ok && checkName(name) == nil {
			names = append(names, name)
		}
	}
	return names, nil
}

// find returns the file for a name, or "". It ignores letter case, as some file systems do.
func (f keyFolder) find(name string) (string, error) {
	names, err := f.names()
	for _, have := range names {
		if strings.EqualFold(have, name) {
			return f.path(have), nil
		}
	}
	return "", err
}

func (f keyFolder) add(name string, data []byte, perm fs.FileMode) error {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return fmt.Errorf("cannot make the folder for keys: %w", err)
	}
	err := atomicfile.WriteNew(f.path(name), data, perm)
	if errors.Is(err, fs.ErrExist) {
		return taken(name, f.path(name))
	}
	return err
}
