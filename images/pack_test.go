//go:build linux

package images

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestPackKeepsLibrariesAtTheirPathsWithTheirLinks(t *testing.T) {
	dir := application(t)
	image := must(newStore(t).Pack(t.Context(), "app", PackSpec{Programs: []string{dir + "/bin/app"}, With: []string{dir + "/plugins"}}))(t)
	files := members(t, image)
	for name, link := range map[string]string{
		"/usr/local/bin/app": "", "/etc/passwd": "", "/etc/group": "", "/etc/nsswitch.conf": "",
		dir + "/lib/libgreet.so.1": "libgreet.so.1.2", dir + "/lib/libgreet.so.1.2": "",
		dir + "/plugins/plugin.so": "../private/real.so", dir + "/plugins/dangling": "nowhere",
		dir + "/private/real.so": "", dir + "/private/libword.so": "",
	} {
		if files[name] == nil || files[name].Linkname != link {
			t.Errorf("%s: got %+v, want link %q", name, files[name], link)
		}
	}
	if files["/tmp"].Mode != 0o1777 || files[dir+"/bin"] != nil || !holds(files, "/libpthread.so.0") {
		t.Errorf("want /tmp open to all, no trace of the program's folder, and what the driver needs of glibc: %v", files)
	}
	if !strings.HasPrefix(image.Env[1], "LD_LIBRARY_PATH="+dir+"/lib:"+dir+"/private:") || !slices.Equal(image.Programs, []string{"app"}) {
		t.Errorf("%+v", image)
	}
}

func TestTheDigestDependsOnlyOnContent(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, "mkdir one two data; cp /bin/ls /bin/cat one; echo x >data/file")
	first := must(newStore(t).Pack(t.Context(), "a", PackSpec{Programs: []string{dir + "/one/ls", dir + "/one/cat"}, With: []string{dir + "/data"}}))(t)
	shell(t, dir, "umask 077; cp one/* two; chmod -R go= data; touch -d 2001-01-01 two/* data/* data; [ $UID != 0 ] || chown -R 7:7 two data")
	t.Chdir(dir)
	again := PackSpec{Programs: []string{"two/cat", "./two/ls", "two/ls"}, With: []string{"data/", "data/file"}}
	if second := must(newStore(t).Pack(t.Context(), "b", again))(t); second.Digest != first.Digest {
		t.Errorf("%s, then %s", first.Digest, second.Digest)
	}
	shell(t, dir, "echo >>two/ls")
	if third := must(newStore(t).Pack(t.Context(), "b", again))(t); third.Layers[0] != first.Layers[0] || third.Layers[1] == first.Layers[1] {
		t.Errorf("a changed program should change its own layer alone: %v, then %v", first.Layers, third.Layers)
	}
}

func TestTheDriverIsLeftOutWhetherFoundOrNot(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `mkdir -p lib/stubs Ascend/driver/lib64
		libs='lib/libcuda.so.1 lib/libnvidia-ml.so.1 lib/libcudart.so.13 lib/stubs/libcudart.so.13 Ascend/driver/lib64/libascend_hal.so'
		for lib in $libs; do gcc -x c /dev/null -shared -Wl,-soname,${lib##*/} -o $lib; done
		gcc -o app -Wl,--no-as-needed $libs -x c - <<<'int main(void) {}'`)
	t.Setenv("LD_LIBRARY_PATH", dir+"/lib/stubs:"+dir+"/lib:"+dir+"/Ascend/driver/lib64")
	spec := PackSpec{Programs: []string{dir + "/app"}, With: []string{dir + "/lib"}}
	found := must(newStore(t).Pack(t.Context(), "app", spec))(t)
	files := members(t, found)
	if !holds(files, "/lib/libcudart.so.13") || holds(files, "libcuda.so") || holds(files, "libnvidia") || holds(files, "stubs") || holds(files, "Ascend") {
		t.Error(files)
	}
	shell(t, dir, "rm -r lib/libcuda.so.1 lib/libnvidia-ml.so.1 Ascend")
	if absent := must(newStore(t).Pack(t.Context(), "app", spec))(t); absent.Digest != found.Digest {
		t.Error("the digest depends on whether a driver is installed")
	}
}

func TestBadSpecsAreRefusedAndLeaveNothing(t *testing.T) {
	dir := application(t)
	t.Chdir(dir)
	shell(t, dir, `mkdir -p other/bin other/lib lone/bin stub/lib/stubs fifo whiteout
		cp bin/app other/bin; cp lib/libgreet.so.1 other/lib; cp bin/app other/bin/app2; cp bin/app lone/bin
		cp lib/libgreet.so.1 stub/lib/stubs
		gcc -o stub/app -Wl,--no-as-needed lib/libgreet.so.1 -Wl,-rpath,"$PWD/stub/lib/stubs" -x c - <<<'int main(void) {}'
		cp bin/app mips; printf '\x08\x00' | dd of=mips bs=1 seek=18 conv=notrunc
		head -c 100 bin/app >cut; echo words >text; mkfifo fifo/pipe; touch whiteout/.wh.x
		printf '#!/bin/sh\r\n' >dos; echo '#!/no/shell' >orphan; echo '#!/usr/bin/env no-such-shell' >viaenv`)
	for words, want := range map[string]string{
		"":                            "at least one program",
		"no-such-program":             "not on PATH",
		"./absent":                    "no such file",
		"./bin":                       "not a regular file",
		"./text":                      "neither an ELF program nor a script",
		"./cut":                       "damaged ELF",
		"./mips":                      "built for MIPS",
		"private/real.so":             "a library, not a program",
		"lone/bin/app":                "needs libgreet.so.1",
		"stub/app":                    "the stub",
		"bin/app other/bin/app":       "both be /usr/local/bin/app",
		"bin/app other/bin/app2":      "libgreet.so.1 is both",
		"./dos":                       "carriage return",
		"./orphan":                    "/no/shell",
		"./viaenv":                    "no-such-shell",
		"ls --with absent":            "no such file",
		"ls --with fifo":              "pipe",
		"ls --with /":                 "cannot be packed",
		"ls --with /proc":             "cannot be packed",
		"ls --with whiteout":          "means a deletion",
		"ls --with plugins":           "needs libgreet.so.1",
		"ls --with /lib/libcuda.so.1": "the driver's",
	} {
		programs, with, _ := strings.Cut(words, "--with")
		s := newStore(t)
		_, err := s.Pack(t.Context(), "bad", PackSpec{Programs: strings.Fields(programs), With: strings.Fields(with)})
		wantError(t, err, want)
		if left := storeFiles(t, s); len(left) > 0 {
			t.Errorf("%s left %v", words, left)
		}
	}

	// The fix that the error gives for two copies of a library works.
	t.Setenv("LD_LIBRARY_PATH", "other/lib")
	pack(t, newStore(t), "both", "bin/app", "other/bin/app2")
}

func TestNames(t *testing.T) {
	for _, name := range []string{"", "Big", "../x", "a/b", "a:1", "-a", "a--b", "a\n", strings.Repeat("a", 64)} {
		_, err := newStore(t).Pack(t.Context(), name, PackSpec{Programs: []string{"ls"}})
		wantError(t, err, "no image name")
	}
	for _, entry := range append(Catalogue(), Entry{Name: "site_fio-3.1", Programs: []string{"fio"}}) {
		if err := CheckName(entry.Name); err != nil || len(entry.Programs) == 0 {
			t.Error(entry, err)
		}
	}
}

func TestRuntimeIsEnoughToStartAProgram(t *testing.T) {
	dir := application(t)
	loader, libraries, err := Runtime(dir + "/bin/app")
	if err != nil {
		t.Fatal(err)
	}
	moved := t.TempDir()
	var names []string
	for _, library := range libraries {
		names = append(names, filepath.Base(library))
	}
	shell(t, moved, "cp "+dir+"/bin/app "+strings.Join(libraries, " ")+" .; cp "+loader+" loader")
	if got := shell(t, moved, "./loader --library-path . ./app"); got != "hello alone\n" || !slices.Contains(names, "libc.so.6") || slices.Contains(names, filepath.Base(loader)) {
		t.Error(got, names)
	}

	shell(t, dir, `gcc -static -nostdlib -o static -x c - <<<'void _start(void) {}'`)
	if loader, libraries, err := Runtime(dir + "/static"); loader != "" || libraries != nil || err != nil {
		t.Error(loader, libraries, err)
	}
}

func TestEnvLines(t *testing.T) {
	for line, want := range map[string]string{
		"#!/bin/sh -e": "", "#! /usr/bin/env\tbash": "bash", "#!/usr/bin/env -S -u X A=1 perl -w": "perl", "#!/usr/bin/env -Sbash -e": "bash",
	} {
		if got := envProgram(shebang([]byte(line + "\necho\n"))); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func FuzzParsers(f *testing.F) {
	f.Add("\tlinux-vdso.so.1 (0x1)\n\tlibc.so.6 => /a b/libc.so.6 (0x2)\n\tlibx.so => not found\n\t/lib64/ld.so (0x3)\n")
	f.Add("#!/usr/bin/env -S bash\n")
	f.Add("#$ LIBRARIES= \"-L/usr/lib\" -L/x\nsm_90")
	f.Add(string(must(os.ReadFile("/bin/true"))(f)[:1024]))
	f.Fuzz(func(t *testing.T, input string) {
		libraries, _ := parseTrace(input)
		for _, lib := range libraries {
			if lib.path != "" && !filepath.IsAbs(lib.path) {
				t.Errorf("%q is not absolute", lib.path)
			}
		}
		envProgram(shebang([]byte(input)))
		toolkitLibraries(input)
		_, _ = gencode(input, strings.Fields(input))
		_, _ = inspectELF(strings.NewReader(input))
	})
}
