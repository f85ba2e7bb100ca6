//go:build linux

package images

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/test/tier"
)

const sampleSite = `registry: mirror.test:5000/hpc
ca: ca.pem
images:
  NCCL-Tests: {driver: 590, path: /opt/bin}
  dcgm: {reference: " registry.test/dcgm:5 "}
  hpl-cuda: {references: []}
  mine:
    architectures: [aarch64]
    references:
      - {image: "registry.test/mine:new@sha256:1111111111111111111111111111111111111111111111111111111111111111", driver: 570.124}
      - {image: "registry.test/mine:old", driver: 535}
`

func TestCatalogueIsWellFormedSourcedAndDocumented(t *testing.T) {
	manual := string(must(os.ReadFile(filepath.Join(tier.Repository(t), "docs/reference/pinning.md")))(t))
	for _, entry := range Catalogue() {
		// Nobody publishes hccl_test: the site builds it from its own CANN, and packs it.
		ours := entry.Name == Host || entry.Name == "hccl-tests" || slices.Contains(Buildable(), entry.Name)
		if ours != (len(entry.References) == 0) {
			t.Errorf("%s has %d references", entry.Name, len(entry.References))
		}
		for _, r := range entry.References {
			if checkReference(r.Image) != nil || CheckDriver(r.Driver) != nil || r.Source == "" || r.Digest != "" && checkDigest(r.Digest) != nil {
				t.Errorf("%+v", r)
			}
			if !strings.Contains(manual, r.Image) {
				t.Errorf("the manual lacks %s", r.Image)
			}
		}
	}
	example := regexp.MustCompile("(?s)```yml\n(.*?)```").FindStringSubmatch(manual)
	must(ParseSite([]byte(example[1])))(t)
}

func TestSiteOverridesFieldsAndAddsNames(t *testing.T) {
	for _, saved := range asSaved(t, sampleSite) {
		dir := t.TempDir()
		must(0, os.WriteFile(filepath.Join(dir, SiteFile), []byte(saved), 0o644))(t)
		site := must(OpenSite(filepath.Join(dir, SiteFile)))(t)
		opts := Options{Catalogue: site.Catalogue}
		if site.Registry != "mirror.test:5000/hpc" || site.CA != filepath.Join(dir, "ca.pem") {
			t.Errorf("%+v", site)
		}
		if nccl := opts.Entry("nccl-tests"); must(nccl.Fit(""))(t).Driver != "590" || !slices.Equal(nccl.Path, []string{"/opt/bin"}) || len(nccl.Programs) != 7 {
			t.Errorf("%+v", nccl)
		}
		if got := must(opts.Entry("nvbandwidth").Fit(""))(t); got.Driver != "535" {
			t.Errorf("another name changed too: %+v", got)
		}
		// The built-in digest belongs to the built-in tag.
		if got := opts.Entry("dcgm").References; !slices.Equal(got, []Reference{{Image: "registry.test/dcgm:5"}}) || len(opts.Entry("hpl-cuda").References) > 0 {
			t.Errorf("%+v", got)
		}
		if mine := opts.Entry("mine"); mine.References[0] != (Reference{"registry.test/mine:new", digestOf("1"), "570.124", ""}) || mine.Architectures[0] != "arm64" {
			t.Errorf("%+v", mine)
		}
	}
}

func TestSiteWithOnlyCommentsChangesNothing(t *testing.T) {
	for _, saved := range asSaved(t, "\n  # registry: mirror.test\n") {
		if site := must(ParseSite([]byte(saved)))(t); site.Registry != "" || len(site.Catalogue) != len(Catalogue()) {
			t.Errorf("%+v", site)
		}
	}
}

func TestFitPicksWhatTheDriverRuns(t *testing.T) {
	mine := Options{Catalogue: must(ParseSite([]byte(sampleSite)))(t).Catalogue}.Entry("mine")
	for driver, want := range map[string]string{"": "old", "535": "old", "570.86.15": "old", "570.124.06": "new", "1000": "new"} {
		if got := must(mine.Fit(driver))(t); got.Image != "registry.test/mine:"+want {
			t.Errorf("driver %q gets %s", driver, got.Image)
		}
	}
	_, err := mine.Fit("525.60")
	wantError(t, err, "driver 535 or later, not 525.60")
}

func TestBadSitesAreRefusedWithTheirPlace(t *testing.T) {
	for bad, want := range map[string]string{
		"image: {}":                                           "line 1, column 1: unknown key",
		"registry: a b":                                       "line 1, column 11: \"a b\" is no registry",
		"registry: me:secret@host":                            "docker login",
		"images:\n  dcgm: {location: x}":                      "line 2, column 10: unknown key",
		"images:\n  dcgm: {reference: A B}":                   "line 2, column 21: \"A B\" is no image reference",
		"images:\n  dcgm: {reference: ab@sha256:1}":           "no digest",
		"images:\n  dcgm: {references: [{driver: 580}]}":      "no image reference",
		"images:\n  dcgm: {reference: ab, references: []}":    "not both",
		"images:\n  dcgm: {driver: r580}":                     "line 2, column 18: ",
		"images:\n  dcgm: {architectures: [amd64, ppc]}":      "line 2, column 33: ",
		"images:\n  dcgm: {path: bin}":                        "absolute path",
		"images:\n  host: {reference: ab}":                    "own binary",
		"images:\n  a/b: {reference: ab}":                     "no image name",
		"images:\n  A: {driver: 580}\n  a: {driver: 580}":     "given twice",
		"images: {}\n#" + strings.Repeat("padding ", 1<<20/8): "1 MiB",
	} {
		_, err := ParseSite([]byte(bad))
		wantError(t, err, want)
	}
}

func FuzzParseSite(f *testing.F) {
	f.Add([]byte(sampleSite))
	f.Fuzz(func(t *testing.T, data []byte) {
		site, _ := ParseSite(data)
		for _, entry := range site.Catalogue {
			for _, r := range entry.References {
				if CheckName(entry.Name) != nil || checkReference(r.Image) != nil || CheckDriver(r.Driver) != nil {
					t.Errorf("it let through %+v", entry)
				}
			}
		}
	})
}
