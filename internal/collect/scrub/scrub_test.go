package scrub

import (
	"archive/tar"
	"compress/gzip"
	"io"
	"os"
	"strings"
	"testing"
)

func TestIdentifiersAreReplacedInPlace(t *testing.T) {
	for text, want := range map[string]string{
		"\tSerial Number   : 10238A0Z\r\nSN 10238a0z":             "\tSerial Number   : 00000001\r\nSN 00000001",
		"(UUID: GPU-9e3779b9-5d1c-4e7a-b3f0-9a6c2e81d400)":        "(UUID: GPU-00000000-0000-0000-0000-000000000001)",
		"Serial : CN-ab12-cd34-ef56-XZ9":                          "Serial : 00-0000-0000-0000-002",
		"GUID: 0x000000007a3f00c1":                                "GUID: 0x0000000000000001",
		"GPU PDI : 0x7a3f00c15e92b6d4":                            "GPU PDI : 0x0000000000000001",
		"a288:c2ff:fe5b:1a40 0xA288C2FFFE5B1A40":                  "0000:0000:0000:0001 0x0000000000000001",
		"VDie ID : 42C711D4 20B03704":                             "VDie ID : 00000000 00000001",
		"mac addr: 02:1c:9e:aa:bb:07 021c-9eaa-bb07":              "mac addr: 00:00:00:00:00:01 0000-0000-0001",
		"ipaddr:198.51.100.17, 198.51.100.18 and 198.51.100.17":   "ipaddr:101.11.101.11, 101.11.101.12 and 101.11.101.11",
		"ipaddr:2001:db8::7 gid:fe80::a2 ::ffff:192.0.2.9":        "ipaddr:0000:000::1 gid:0000::02 ::ffff:101.1.1.1",
		`{"serial":"EA25C005417","version":"1","ip":"192.0.2.9"}`: `{"serial":"00000000001","version":"1","ip":"101.1.1.1"}`,
		"on atlas-01.dc.example, /home/wei/job":                   "on 00000-00.00.0000001, /home/002/job",
	} {
		if got := Text(text, `"hostname": "atlas-01"`); got != want {
			t.Errorf("%q became\n%q, want\n%q", text, got, want)
		}
	}
}

func TestWhatAParserNeedsIsKept(t *testing.T) {
	const text = "| npu-smi 23.0.2.1   Version: 23.0.2.1 |\nFirmware Version : 7.1.0.7.220\nVBIOS 96.00.99.00.01\n" +
		"Bus Id : 00000000:5A:00.0 0000:19:00.0\nWed Aug  2 03:36:43 2022\nSerial Number : N/A\nGUID : Not Supported\n" +
		"netmask:255.255.255.0\nReasons : 0x0000000000000004\nmac_rx_total_oct_num:48955372900161761\nError Code : 80E01801\n"
	if got := Text(text, ""); got != text {
		t.Errorf("it became\n%s", got)
	}
}

// The run's identifiers were blanked when it was saved, so the test puts some back.
func TestNothingIsLeftInTheOutputOfARealH200(t *testing.T) {
	const uuid, serial, host = "5f0c7e2a-91b4-d3c8-6e57-a0b1c2d3e4f5", "1659999123457", "rack7-gpu12"
	restore := strings.NewReplacer("00000000-0000-0000-0000-000000000000", uuid, `"0000000000000"`, `"`+serial+`"`,
		`"vm"`, `"`+host+`"`, " vm ", " "+host+" ", "vm:", host+":")
	file, err := os.Open("../../../test/e2e/testdata/h200.tgz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	var all strings.Builder
	for members := tar.NewReader(unzipped); ; {
		if _, err := members.Next(); err != nil {
			break
		}
		data, _ := io.ReadAll(members)
		all.WriteString(restore.Replace(string(data)))
	}
	text := all.String()
	got := Text(text, "")
	for _, secret := range []string{uuid[:8], uuid[24:], serial, host, "10485860212955197", "2de0f6b5"} {
		if !strings.Contains(text, secret) || strings.Contains(got, secret) {
			t.Errorf("%s: %d before, %d after", secret, strings.Count(text, secret), strings.Count(got, secret))
		}
	}
	for _, kept := range []string{"NVIDIA H200", "0000:00:06.0", "\n"} {
		if strings.Count(got, kept) != strings.Count(text, kept) {
			t.Errorf("%q was changed", kept)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("Serial Number : AB\xff123\nhostname=.a ::1: 1.2.3.4.5 /home/x")
	f.Fuzz(func(t *testing.T, text string) {
		got := Text(text+"\nSerial Number : QZ81XK420\n", "")
		if strings.Contains(got, "QZ81XK420") || strings.Count(got, "\n") != strings.Count(text, "\n")+2 {
			t.Fatalf("%q became %q", text, got)
		}
	})
}
