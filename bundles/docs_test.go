package bundles_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles"
	"github.com/gpu-acceptance/appliance/bundles/keys"
	"github.com/gpu-acceptance/appliance/test/tamper"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// documented returns the one shell block of the specification that holds a phrase.
func documented(t *testing.T, phrase string) string {
	t.Helper()
	page := string(ok(os.ReadFile("../docs/reference/bundle-format.md")))
	blocks := regexp.MustCompile("(?s)```(?:ba)?sh\n(.*?)```").FindAllStringSubmatch(page, -1)
	blocks = slices.DeleteFunc(blocks, func(block []string) bool { return !strings.Contains(block[1], phrase) })
	if len(blocks) != 1 {
		t.Fatalf("%d blocks hold %q", len(blocks), phrase)
	}
	return blocks[0][1]
}

func save(t *testing.T, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRecipe(t *testing.T) {
	tier.Need(t, tier.Recipe)
	recipe, tools := documented(t, "sha256sum"), t.TempDir()
	for _, tool := range []string{"tar", "gzip", "zstd", "openssl", "jq", "base64", "sha256sum"} {
		if err := os.Symlink(ok(exec.LookPath(tool)), filepath.Join(tools, tool)); err != nil {
			t.Fatal(err)
		}
	}
	check := func(t *testing.T, bundle []byte, key keys.Private) (string, error) {
		dir := t.TempDir()
		cmd := exec.Command("bash", "-c", recipe, "check.sh", save(t, dir, "a bundle", bundle),
			save(t, dir, "a key", key.Public().PEM()))
		cmd.Dir, cmd.Env = t.TempDir(), []string{"PATH=" + tools}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	for _, algorithm := range algorithms {
		for _, c := range compressions {
			t.Run(algorithm+"/"+string(c), func(t *testing.T) {
				t.Parallel()
				key := sampleKey(algorithm)
				good := seal(sampleFiles(), key, c)
				if out, err := check(t, good, key); err != nil ||
					!strings.HasSuffix(out, "verified: "+ok(verify(good)).ID+"\n") {
					t.Fatalf("a good bundle: %v\n%s", err, out)
				}
				a := tamper.Unpack(t, good)
				bad := map[string][]byte{
					"another key":   a.Resign(t, ok(keys.Generate(algorithm))),
					"edited result": a.With("results.json", []byte("PASS")).Pack(t),
					"edited list":   a.WithStatement(t, a.Statement(t)+" ", nil).Pack(t),
					"later version": a.WithStatement(t,
						strings.Replace(a.Statement(t), "evidence/v2", "evidence/v3", 1), &key).Pack(t),
					"twice": slices.Concat(good, good),
				}
				for _, mutator := range tamper.Mutators() {
					bad[mutator.Name] = mutator.Apply(t, good, 1).Bundle
				}
				for name, bundle := range bad {
					if out, err := check(t, bundle, key); err == nil || !strings.Contains(out, "NOT verified") {
						t.Errorf("%s: %v\n%s", name, err, out)
					}
				}
			})
		}
	}
}

func TestStockCompressorsKeepTheID(t *testing.T) {
	tier.Need(t, tier.Recipe)
	a := sample(t, bundles.Gzip)
	path, id := save(t, t.TempDir(), "bundle.tar", a.Tar(t)), ok(verify(a.Pack(t))).ID
	for _, command := range []string{`gzip -c "$0"`, `zstd -c "$0"`, `zstd -19 --no-check <"$0"`} {
		if info, err := verify(ok(exec.Command("bash", "-c", command, path).Output())); err != nil || info.ID != id {
			t.Errorf("%s: %v", command, err)
		}
	}
}

func TestCosign(t *testing.T) {
	tier.Need(t, tier.Cosign, tier.Recipe)
	t.Run("sigstore bundle", func(t *testing.T) { runCosign(t, documented(t, "--trusted-root")) })
	t.Run("bare envelope", func(t *testing.T) {
		// Some releases try a download in this form, so it runs only where the network can be taken away.
		tier.Need(t, tier.Root)
		runCosign(t, documented(t, "--signature attestation.json"))
	})
}

func runCosign(t *testing.T, script string) {
	t.Helper()
	command := []string{"bash", "-ec", script}
	if os.Geteuid() == 0 {
		tier.Need(t, tier.Root)
		command = append([]string{"unshare", "-n"}, command...)
	}
	for _, algorithm := range algorithms {
		key, dir := sampleKey(algorithm), t.TempDir()
		save(t, dir, "attestation.json", tamper.Unpack(t, seal(sampleFiles(), key, bundles.Gzip)).Members[0].Data)
		results := ok(os.ReadFile(frozen + "members/results.json"))
		for name, try := range map[string]struct {
			results []byte
			key     keys.Private
		}{
			"good": {results, key}, "changed": {bytes.ToUpper(results), key},
			"another key": {results, ok(keys.Generate(algorithm))},
		} {
			save(t, dir, "results.json", try.results)
			cmd := exec.Command(command[0], command[1:]...)
			cmd.Dir = dir
			cmd.Env = []string{
				"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "key=" + save(t, dir, "key.pub", try.key.Public().PEM()),
			}
			if out, err := cmd.CombinedOutput(); (err == nil) != (name == "good") {
				t.Errorf("%s, %s: %v\n%s", algorithm, name, err, out)
			}
		}
	}
}
