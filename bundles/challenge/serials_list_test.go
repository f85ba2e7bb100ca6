package challenge_test

import (
	"os"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/challenge"
)

func TestSerialsInTables(t *testing.T) {
	const gpus = "1650000000101 1650000000102"
	saved := func(name string) string { return string(must(os.ReadFile("testdata/lists/serials-" + name + ".csv"))) }
	for _, c := range []struct{ file, column, want string }{
		{saved("hash-cell"), "", "S900001X " + gpus},
		{saved("chinese-two"), "", "S900001X " + gpus},
		{saved("hash-column"), "", gpus},
		{saved("service-tag"), "", "7XK2M34"},
		{saved("wide"), "", "S900001X " + gpus},
		{saved("chinese"), "", gpus},
		{saved("hash-cell"), "gpu sn", gpus},
		{saved("chinese"), "3", gpus},
		{"Rack 7, as delivered\n2027-01-15\n\nNote,Serial #\n\"two\nlines\",S1\nGPU #2,S2 # left, top\n", "", "S1 S2"},
		{"Part\tSlot\tSN\nGPU\t\tS1\n\nSN\tPart\nS2\tdisk\n", "", "S1 S2"},
		{"# ,Part ,Serial number \n1,GPU 0,S1\n# spare, S3\n", "", "S1"},
		{"Serial Number: S1\n    Serial Number      : S2\n", "", "S1 S2"},
		{"gpu001,S900001X\ngpu002,S900002X\n", "2", "S900001X S900002X"},
		{"VMware-56 4d 1a 2b\n", "", "VMware-56 4d 1a 2b"},
		{"S1,S2\nS3,S4\n", "", "S1 S2 S3 S4"},
		{"No.,SN\n#DIV/0!,S1\n#2,S2\n3,S3\n", "", "S1 S3"},
		{"Teil;Seriennummer\nGPU;=\"0042\"\n", "Seriennummer", "0042"},
		{"\xb2\xbf\xbc\xfe,\xd0\xf2\xc1\xd0\xba\xc5\nGPU,S1\n", "2", "S1"},
		{"\"S1\" # 19\" rack\nS2;S3,S4\nSN-01\n", "", "S1 S2 S3 S4 SN-01"},
	} {
		var columns []string
		if c.column != "" {
			columns = []string{c.column}
		}
		got, err := challenge.ParseSerials([]byte(c.file), columns...)
		if err != nil || strings.Join(got.List, " ") != c.want {
			t.Errorf("%q gave %q, %v", c.file, got, err)
		}
	}
	if got := must(challenge.ParseSerials([]byte(saved("chinese")))).Columns; got !=
		` from column "产品序列号"; not read: "序号", "部件"` {
		t.Errorf("it says%s", got)
	}
}

func TestSerialsInDoubtAreRefused(t *testing.T) {
	for file, want := range map[string]string{
		"部件,编号\nGPU,S1\n":                    `1 "部件", 2 "编号". Choose with --serials-column`,
		"SN,GPU SN\nS1,0042\nTotal,0042\n":   "line 3: this row is a total",
		"gpu001,S900001X\ngpu002,S900002X\n": `1 "gpu001", 2 "S900001X"`,
		"gpu0001,7XK2M34\ngpu0002,7XK2M35\n": `1 "gpu0001"`,
		"# Host,Serial\ngpu001,S900001X\n":   `1 "gpu001", 2 "S900001X"`,
		"gpu001 S900001X\n":                  "may be several values",
		"S900001X S900002X\n":                "may be several values",
		"Seriennummer\nS1\n":                 `1 "Seriennummer"`,
		"S1,#1,1650000000101\n":              `2 "#1"`,
		"GPU 0,1650000000101\n":              `1 "GPU 0"`,
		"SN,SN of the GPU\nS1,S2\n":          `2 "SN of the GPU"`,
		"Serial No.,Part\n1,GPU\n":           `line 2: "1" is no serial`,
		"Part,SN\nGPU, left,S1\n":            "more cells",
		"SN,Note\nS1,\"open\nS2,x\n":         "line 2: a quote is never closed",
		"SN\n\"1,650,000,000,101\"\n":        "as a number",
		"\xb2\xbf,\xd0\xf2\xc1\nGPU,S1\n":    "CSV UTF-8",
	} {
		_, err := challenge.ParseSerials([]byte(file))
		says(t, err, want)
	}
	_, err := challenge.ParseSerials([]byte("Part,SN\nGPU,S1\n"), "3")
	says(t, err, `there is no column "3"`)
}
