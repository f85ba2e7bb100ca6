package api_test

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/api"
	"github.com/gpu-acceptance/appliance/api/apitest"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorSays(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the error is %v, want %q", err, want)
	}
}

func TestTokensAreMadeOnceAndKeptPrivate(t *testing.T) {
	tokens := api.Tokens{Dir: filepath.Join(t.TempDir(), "new", "tokens")}
	made, err := tokens.Init()
	if err != nil || len(made) != 3 {
		t.Fatal(made, err)
	}
	for path, want := range map[string]fs.FileMode{tokens.Dir: 0o700, made[0].File: 0o600, made[1].File: 0o600, made[2].File: 0o600} {
		info, err := os.Stat(path)
		if noError(t, err); runtime.GOOS != "windows" && info.Mode().Perm() != want {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	}
	noError(t, tokens.Revoke("run"))
	if made, err := tokens.Init(); err != nil || made != nil {
		t.Errorf("the second start made %v, %v", made, err)
	}
	errorSays(t, tokens.Revoke("run"), "no token named run")
	errorSays(t, tokens.Revoke("../tokens/read"), "cannot name a token")
	for _, c := range [][3]string{{"READ", "run", "revoke it first"}, {"../x", "read", "cannot name"}, {"", "read", "cannot name"}, {"x", "public", "no role"}, {"x", "", "no role"}, {"x", "read,run", "no role"}} {
		_, _, err := tokens.Add(c[0], api.Role(c[1]))
		errorSays(t, err, c[2])
	}
	if all, err := tokens.List(); err != nil || len(all) != 2 || all[0].Role != api.RoleRead || all[1].Role != api.RoleSubmit {
		t.Error(all, err)
	}
}

func TestATokenMayReadAndSubmit(t *testing.T) {
	tokens := api.Tokens{Dir: t.TempDir()}
	for name, role := range map[string]api.Role{"a": "read,submit", "b": " Submit, read", "c": "read+submit,read"} {
		_, _, err := tokens.Add(name, role)
		noError(t, err)
	}
	all, err := tokens.List()
	if err != nil || len(all) != 3 {
		t.Fatal(all, err)
	}
	for _, token := range all {
		if c := (api.Caller{Role: token.Role}); !c.Can(api.RoleRead) || !c.Can(api.RoleSubmit) || c.Can(api.RoleRun) {
			t.Errorf("%s has the role %s", token.Name, token.Role)
		}
	}
}

func TestTokenFilesDecideWithoutARestart(t *testing.T) {
	s := apitest.Start(t, api.Config{Limits: api.Limits{FailedSignIns: 100}})
	try := func(secret string) *apitest.Answer {
		return s.Get(api.Public, "/metrics", "Authorization", "bearer  "+secret)
	}
	token, secret, err := s.Tokens.Add(" Acme", "Read")
	noError(t, err)
	try(secret).Is(http.StatusOK)
	for _, wrong := range []string{"", secret[:len(secret)-1], secret + "A", strings.Replace(s.Token(api.RoleSubmit), "submit", "run", 1)} {
		try(wrong).Is(http.StatusUnauthorized)
	}
	s.Get(api.Public, "/metrics?token="+secret+"&access_token="+secret).Is(http.StatusUnauthorized)
	s.Get(api.Public, "/metrics", "Authorization", "Basic "+secret).Is(http.StatusUnauthorized).Says("Bearer TOKEN")

	noError(t, os.WriteFile(token.File, []byte("\ufeff "+secret+"\r\n"), 0o600))
	try(secret).Is(http.StatusOK)
	if runtime.GOOS != "windows" {
		noError(t, os.Chmod(token.File, 0o640))
		try(secret).Is(http.StatusUnauthorized)
		_, err = s.Tokens.List()
		errorSays(t, err, "chmod 600")
	}
	noError(t, s.Tokens.Revoke("acme"))
	try(secret).Is(http.StatusUnauthorized).Says("revoked")

	for content, want := range map[string]string{"": "holds no token", "apl2" + secret[4:]: "token format 2"} {
		noError(t, os.WriteFile(token.File, []byte(content), 0o600))
		_, err = s.Tokens.List()
		errorSays(t, err, want)
		try(content).Is(http.StatusUnauthorized)
		try(s.Token(api.RoleRead)).Is(http.StatusOK)
	}
}
