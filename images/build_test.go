package images

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/native"
)

func forkSpec(t *testing.T) BuildSpec {
	t.Helper()
	spec := BuildSpec{Name: forkImage, Base: "localhost/cann", Source: t.TempDir()}
	if err := os.WriteFile(filepath.Join(spec.Source, "autogen.sh"), nil, 0o700); err != nil {
		t.Fatal(err)
	}
	return spec
}

func contextOf(t *testing.T, spec BuildSpec) map[string]string {
	t.Helper()
	var written bytes.Buffer
	b, err := spec.Check()
	if err == nil {
		err = b.WriteContext(&written)
	}
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	archive := tar.NewReader(&written)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		data, _ := io.ReadAll(archive)
		files[strings.TrimSuffix(header.Name, "/")] = string(data)
	}
	return files
}

func TestEachContextHoldsWhatItsDockerfileCopies(t *testing.T) {
	for _, name := range Buildable() {
		spec := BuildSpec{Name: name}
		if name == forkImage {
			spec = forkSpec(t)
		}
		if name == "ascend-dmi" {
			spec.Base, spec.Source = "localhost/cann", t.TempDir()
			if err := os.WriteFile(filepath.Join(spec.Source, "set_env.sh"), nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		files := contextOf(t, spec)
		dockerfile := files[name+"/Dockerfile"]
		if _, known := Lookup(name); !known || strings.Count(dockerfile, "\nFROM $BASE ") != 1 {
			t.Errorf("%s is not in the catalogue, or does not start from its argument BASE", name)
		}
		// An offline build checks for no other image.
		for _, from := range regexp.MustCompile(`(?m)^FROM (\S+)`).FindAllStringSubmatch(dockerfile, -1) {
			if from[1] != "$BASE" && from[1] != "scratch" && !strings.Contains(dockerfile, " AS "+from[1]+"\n") {
				t.Errorf("%s would pull %s", name, from[1])
			}
		}
		for _, copied := range regexp.MustCompile(`(?m)^COPY (\w\S*?)/? `).FindAllStringSubmatch(dockerfile, -1) {
			if _, ok := files[copied[1]]; !ok {
				t.Errorf("the context of %s lacks %s", name, copied[1])
			}
		}
	}
}

func TestCUDAContextListsEveryProgram(t *testing.T) {
	files := contextOf(t, BuildSpec{Name: CUDA})
	lines := strings.Split(files["native/programs"], "\n")
	for i, program := range native.Programs() {
		source := program.Name + "/main.cu"
		want := strings.Join(append([]string{source}, program.Libraries...), " -l")
		if !strings.HasPrefix(lines[i], program.Name+" ") || !strings.HasSuffix(lines[i], want) || files["native/"+source] == "" {
			t.Errorf("%s has the line %q, or no source", program.Name, lines[i])
		}
	}
}

func TestBuildSpecRefusals(t *testing.T) {
	fork := forkSpec(t)
	for want, spec := range map[string]BuildSpec{
		"only for ascend-dmi, cuda, hpl-cpu, perftest,": {Name: "dcgm"},
		"folder of MindCluster ToolBox":                 {Name: "ascend-dmi", Base: "a", Source: fork.Source},
		`no build argument "ARCH", only ARCHITECTURES,`: {Name: CUDA, Args: map[string]string{"ARCH": "90"}},
		"given as both a and b":                         {Name: CUDA, Base: "a", Args: map[string]string{"base": "b"}},
		"only perftest-ascend takes":                    {Name: "perftest", Source: "."},
		"--base IMAGE --source FOLDER":                  {Name: forkImage},
		"top folder of rdma-perftest":                   {Name: forkImage, Base: "a", Source: t.TempDir()},
		"autogen.sh to its place":                       {Name: forkImage, Base: "a", Source: fork.Source, Vendor: fork.Source},
		"--vendor: open":                                {Name: forkImage, Base: "a", Source: fork.Source, Vendor: "absent"},
	} {
		if _, err := spec.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want %q", spec, err, want)
		}
	}
}
