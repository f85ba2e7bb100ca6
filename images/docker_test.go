//go:build linux

package images

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/test/tier"
)

// inDocker loads images into an engine of its own and runs a script, in which
// `run IMAGE COMMAND...` starts a bare container that sees dir as /w.
func inDocker(t *testing.T, dir, script string, images ...*Image) string {
	t.Helper()
	tier.Need(t, tier.Docker)
	setup := `run() { docker run --rm --pull never --network none --cap-drop ALL -v "$PWD:/w" -w /w "appliance/$1:test" "${@:2}"; }` + "\n"
	for _, image := range images {
		file := must(os.Create(filepath.Join(dir, image.Name+".tar")))(t)
		must(0, image.Archive(file, "appliance/"+image.Name+":test"))(t)
		must(0, file.Close())(t)
		setup += "docker load -q -i " + image.Name + ".tar >/dev/null\n"
	}
	return shell(t, dir, setup+script, filepath.Join(tier.Repository(t), "test", "private-dockerd.sh"))
}

func packEntry(t *testing.T, name string) *Image {
	entry, _ := Lookup(name)
	return must(newStore(t).Pack(t.Context(), name, PackSpec{Programs: entry.Programs, With: entry.With}))(t)
}

func TestProgramsPluginsAndScriptsRun(t *testing.T) {
	dir := application(t)
	shell(t, dir, `printf '#!/bin/sh\necho sh >/tmp/x && id -un\n' >plain; printf '#!/usr/bin/env bash\necho ${BASH_VERSION:+bash}\n' >viaenv`)
	image := must(newStore(t).Pack(t.Context(), "app", PackSpec{
		Programs: []string{dir + "/bin/app", dir + "/plain", dir + "/viaenv", "id"}, With: []string{dir + "/plugins"},
	}))(t)
	got := inDocker(t, t.TempDir(), "run app app "+dir+"/plugins/plugin.so; run app plain; run app viaenv\n"+
		`docker inspect -f '{{range .RootFS.Layers}}{{.}} {{end}}{{.Id}}' appliance/app:test`, image)
	want := "hello plugin\nroot\nbash\n" + strings.Join(image.Layers, " ") + " "
	if got != want+image.Config+"\n" && got != want+image.Digest+"\n" {
		t.Errorf("got\n%swant\n%s and one of the image's digests", got, want)
	}
}

func TestHPLRunsOnTwoRanks(t *testing.T) {
	tier.Need(t, tier.Docker, tier.MPI)
	// Without an input file hpcc picks a size that takes minutes.
	input := "\n\nout\n8\n1\n200\n1\n50\n0\n1\n1\n2\n16.0\n1\n2\n1\n4\n1\n2\n1\n1\n1\n1\n1\n1\n2\n64\n0\n0\n1\n8\n\n0\n0\n0\n0\n"
	dir := t.TempDir()
	must(0, os.WriteFile(dir+"/hpccinf.txt", []byte(input), 0o644))(t)
	got := inDocker(t, dir, "run hpl-cpu mpirun --allow-run-as-root --oversubscribe --mca plm isolated "+
		"--mca btl_vader_single_copy_mechanism none -np 2 hpcc; grep -E '^(Success|CommWorldProcs|HPL_N)=' hpccoutf.txt", packEntry(t, "hpl-cpu"))
	if got != "Success=1\nCommWorldProcs=2\nHPL_N=200\n" {
		t.Error(got)
	}
}

func TestPerftestStartsWithItsProviders(t *testing.T) {
	tier.Need(t, tier.Docker, tier.SoftRDMA)
	image := packEntry(t, "perftest")
	if files := members(t, image); !holds(files, "/libibverbs/librxe-") || !holds(files, "/etc/libibverbs.d/mlx5.driver") {
		t.Error(files)
	}
	if got := inDocker(t, t.TempDir(), "run perftest ib_write_bw --version || true", image); !strings.HasPrefix(got, "Version: ") {
		t.Error(got)
	}
}
