package api

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/internal/atomicfile"
	"github.com/gpu-acceptance/appliance/internal/text"
)

// Role is what a token may do, or what a route needs.
type Role string

// The roles of tokens. RoleRun is root on the host, so it includes the other two.
const (
	RoleRead   Role = "read"
	RoleSubmit Role = "submit"
	RoleRun    Role = "run"
	// RoleReadSubmit is for a customer who uploads and browses. No route needs it.
	RoleReadSubmit Role = "read,submit"
)

// What a route can need in place of one role: no token, or any token.
const (
	Public   Role = "public"
	SignedIn Role = "signed-in"
)

// Tokens is a folder with a file NAME.token for each token. It is read for
// every request, so a token works, or stops working, without a restart.
type Tokens struct{ Dir string }

// Token is one file of Tokens, without its secret.
type Token struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	File string `json:"file"`

	digest digest
}

type digest [sha256.Size]byte

func digestOf(secret string) digest { return sha256.Sum256([]byte(strings.TrimSpace(secret))) }

// A token reads apl<format>_<role>_<130 random bits>. The role that counts is the one in the file.
// Two roles are joined by an underscore there, so that a double click selects the whole token.
const tokenFormat = "1"

var (
	tokenShape = regexp.MustCompile(`^apl` + tokenFormat + `_(read|submit|read_submit|run)_[A-Z2-7]{26,}$`)
	tokenStart = regexp.MustCompile(`^apl(\d+)_`)
	tokenName  = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,62}$`)
)

func newSecret(kind string) string { return "apl" + tokenFormat + "_" + kind + "_" + rand.Text() }

func parseToken(data []byte) (Role, digest, error) {
	secret := strings.TrimSpace(text.Decode(data))
	if match := tokenShape.FindStringSubmatch(secret); match != nil {
		return Role(strings.ReplaceAll(match[1], "_", ",")), digestOf(secret), nil
	}
	if match := tokenStart.FindStringSubmatch(secret); match != nil && match[1] != tokenFormat {
		return "", digest{}, fmt.Errorf("it has token format %s, and this release reads format %s; "+
			"use a newer appliance", match[1], tokenFormat)
	}
	return "", digest{}, errors.New("it holds no token; revoke it and add a new one")
}

// parseRole reads one role, or read and submit in either order.
func parseRole(given string) (Role, error) {
	words := strings.Fields(strings.NewReplacer(",", " ", "，", " ", "+", " ").Replace(strings.ToLower(given)))
	slices.Sort(words)
	role := Role(strings.Join(slices.Compact(words), ","))
	if !slices.Contains([]Role{RoleRead, RoleSubmit, RoleReadSubmit, RoleRun}, role) {
		return "", fmt.Errorf(`%q is no role; give read, submit, "read,submit", or run alone`, redact(given))
	}
	return role, nil
}

// Init makes a token for each role, named after it. It does so only once, so a revoked token is not made again.
func (t Tokens) Init() (made []Token, err error) {
	marker := filepath.Join(t.Dir, ".started")
	if _, err := os.Stat(marker); err == nil {
		return nil, nil
	}
	for _, role := range []Role{RoleRead, RoleSubmit, RoleRun} {
		token, _, err := t.Add(string(role), role)
		if err == nil {
			made = append(made, token)
		} else if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return made, atomicfile.Write(marker, nil, 0o600)
}

func (t Tokens) named(name string) (Token, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	if !tokenName.MatchString(name) || secretShape.MatchString(name) {
		return Token{}, fmt.Errorf("%q cannot name a token; "+
			"use up to 63 letters, digits, dots, dashes and underscores, such as acme", redact(name))
	}
	return Token{Name: name, File: filepath.Join(t.Dir, name+".token")}, nil
}

// Add makes a token, and gives its secret. If the name is taken, the error wraps fs.ErrExist.
func (t Tokens) Add(name string, role Role) (token Token, secret string, err error) {
	if token, err = t.named(name); err != nil {
		return Token{}, "", err
	}
	if token.Role, err = parseRole(string(role)); err != nil {
		return Token{}, "", err
	}
	secret = newSecret(strings.ReplaceAll(string(token.Role), ",", "_"))
	if err := os.MkdirAll(t.Dir, 0o700); err != nil {
		return Token{}, "", fmt.Errorf("cannot make the folder for tokens: %w; name another with --tokens", err)
	}
	if err = atomicfile.WriteNew(token.File, []byte(secret+"\n"), 0o600); errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("the token %s: %w; revoke it first, or choose another name", token.Name, fs.ErrExist)
	}
	if err != nil {
		return Token{}, "", err
	}
	return token, secret, nil
}

// Revoke ends a token and its sessions.
func (t Tokens) Revoke(name string) error {
	token, err := t.named(name)
	if err != nil {
		return err
	}
	if err = os.Remove(token.File); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s has no token named %s; `appliance serve tokens list` shows the names", t.Dir, token.Name)
	}
	return err
}

// List gives the tokens that work. If some files are unusable, it also gives an error that names them.
func (t Tokens) List() ([]Token, error) {
	entries, err := os.ReadDir(t.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	tokens := []Token{}
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), ".token")
		if !ok || !tokenName.MatchString(name) {
			continue
		}
		token := Token{Name: name, File: filepath.Join(t.Dir, entry.Name())}
		if bad := token.load(); bad == nil {
			tokens = append(tokens, token)
		} else if !errors.Is(bad, fs.ErrNotExist) {
			err = errors.Join(err, fmt.Errorf("%s: %w", token.File, bad))
		}
	}
	return tokens, err
}

func (t *Token) load() error {
	info, err := os.Stat(t.File)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular() || info.Size() > 1024:
		return errors.New("it is not a token's file; move it away")
	case runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0:
		return fmt.Errorf("its mode %04o lets others at it; revoke it, or run chmod 600 on it", info.Mode().Perm())
	}
	data, err := os.ReadFile(t.File)
	if err == nil {
		t.Role, t.digest, err = parseToken(data)
	}
	return err
}

// find compares with every token, each in constant time. The error is List's.
func (t Tokens) find(want digest) (caller Caller, err error) {
	tokens, err := t.List()
	for _, token := range tokens {
		if subtle.ConstantTimeCompare(token.digest[:], want[:]) == 1 {
			caller = Caller{Name: token.Name, Role: token.Role}
		}
	}
	return caller, err
}
