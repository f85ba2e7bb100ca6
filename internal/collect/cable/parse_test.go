package cable

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
	"github.com/gpu-acceptance/appliance/test/tier"
)

// edrCopper is in the layout of an older card, whose lanes are one string.
const edrCopper = `{"result": {"output": {
 "Operational Info": {"State": "Active", "Speed": "IB-EDR", "Width": "4x"},
 "Module Info": {"Cable Type": "Passive copper cable", "Vendor Name": "EXAMPLE", "Vendor Part Number": "DAC-1M",
  "Vendor Serial Number": "EX01", "Temperature [C]": "N/A", "Rx Power Current [dBm]": "N/A"},
 "Physical Counters and BER Info": {"Time Since Last Clear [Min]": "12.5", "Effective Physical Errors": "3",
  "Raw Physical Errors Per Lane": "0,7,0,1"}}}, "status": {"code": 0, "message": "success"}}
`

// qsfp uses two of its four lanes, and the second receives too little.
const qsfp = `	Identifier                                : 0x11 (QSFP28)
	Transmitter technology                    : 0x00 (850 nm VCSEL)
	Vendor name                               : EXAMPLE
	Vendor PN                                 : Q28-SR4
	Vendor SN                                 : EX02
	Module temperature                        : 41.50 degrees C / 106.70 degrees F
	Module voltage                            : 3.2900 V
	Transmit avg optical power (Channel 1)    : 1.0000 mW / 0.00 dBm
	Transmit avg optical power (Channel 2)    : 1.0000 mW / 0.00 dBm
	Transmit avg optical power (Channel 3)    : 0.0000 mW / -inf dBm
	Transmit avg optical power (Channel 4)    : 0.0000 mW / -inf dBm
	Rcvr signal avg optical power(Channel 1)  : 0.7943 mW / -1.00 dBm
	Rcvr signal avg optical power(Channel 2)  : 0.0631 mW / -12.00 dBm
	Rcvr signal avg optical power(Channel 3)  : 0.0000 mW / -inf dBm
	Rcvr signal avg optical power(Channel 4)  : 0.0001 mW / -40.00 dBm
	Laser rx power high alarm threshold       : 3.1623 mW / 5.00 dBm
	Laser rx power low alarm threshold        : 0.0398 mW / -14.00 dBm
	Laser rx power high warning threshold     : 2.5119 mW / 4.00 dBm
	Laser rx power low warning threshold      : 0.0794 mW / -11.00 dBm
`

func told(m *Module) (all string) {
	for _, s := range m.Symptoms() {
		all += string(s.Status) + " " + s.Phrase.String() + "\n"
	}
	return strings.ToLower(all)
}

func TestPublicSamples(t *testing.T) {
	parsed := func(name string, parse func(string, *Link) error) (link Link) {
		data, err := os.ReadFile(filepath.Join(tier.PublicOutputs(t), "link", name))
		if err == nil {
			err = parse(string(data), &link)
		}
		if err != nil {
			t.Fatal(name, err)
		}
		return link
	}
	first := parsed("mlxlink-400g-ethernet.json", parseMlxlink)
	rx := &Sensor{Lanes: []float64{3.583, 3.253, 3.233, 2.658}, Alarm: &Range{-9.914, 6.999}}
	if m := first.Module; m.Serial != "S00XXX000000" || m.Kind != Optical || *m.Celsius.highest() != 61 ||
		!reflect.DeepEqual(m.RxDBm, rx) || told(m) != "" || !m.Judged() || first.Errors.Symbol != nil ||
		first.Errors.Downs == nil || first.Errors.Recoveries == nil {
		t.Errorf("got %+v: %s", m, told(m))
	}
	// The tool's own figure for both readings is 5E-10.
	w, cleared := parsed("mlxlink-400g-fec-histogram.json", parseMlxlink).Errors.since(first.Errors, 0)
	if got := w.of[rawRate].rate(); cleared || got < 5e-10 || got > 6.5e-10 || w.of[effectiveRate].errors != 0 {
		t.Errorf("between the two readings: %+v", w)
	}
	dark := parsed("ethtool-m-sfp-no-light.txt", parseEthtool).Module
	if want := "fail its module's received power is -40 dbm, outside its alarm limits of -16.31 to 5\n"; told(dark) != want ||
		dark.Serial != "EO11111111111" || dark.TxDBm.Lanes[0] != -0.87 {
		t.Errorf("got %+v: %s", dark, told(dark))
	}
}

func TestOlderCardWithCopper(t *testing.T) {
	var link Link
	if err := parseMlxlink("Warning: limited functionality\n"+edrCopper, &link); err != nil {
		t.Fatal(err)
	}
	want := &Errors{Speed: "IB-EDR", Gbps: 100, Minutes: 12.5, Raw: []uint64{0, 7, 0, 1}, Effective: 3}
	if !reflect.DeepEqual(link.Errors, want) || link.Module.Kind != Copper || !link.Module.Judged() || told(link.Module) != "" {
		t.Errorf("got %+v and %+v", link.Errors, link.Module)
	}
}

func TestEthtoolLanes(t *testing.T) {
	for name, c := range map[string]struct{ from, to, want string }{
		"weak":         {"", "", "warn its module's received power on lane 2 is -12 dbm, close to"},
		"too weak":     {"-12.00", "-15.00", "fail its module's received power on lane 2 is -15 dbm, outside"},
		"CMIS":         {"power(", "power (", "warn its module's received power on lane 2"},
		"may be spare": {"-12.00", "-inf", "warn its module's received power on lane 2 is -40"},
		"sound":        {"-12.00", "-2.00", ""},
		"copper":       {"850 nm VCSEL", "Copper cable unequalized", ""},
	} {
		var link Link
		if err := parseEthtool(strings.ReplaceAll(qsfp, c.from, c.to), &link); err != nil {
			t.Fatal(name, err)
		}
		if got := told(link.Module); !strings.HasPrefix(got, c.want) || strings.Count(got, "\n") != min(len(c.want), 1) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestCutOffOutputIsNeverTakenForASoundLink(t *testing.T) {
	for n := range len(edrCopper) - 1 {
		if link := (Link{}); parseMlxlink(edrCopper[:n], &link) == nil || link.Listed {
			t.Fatalf("mlxlink cut at %d gives %+v", n, link)
		}
	}
	for n := range len(qsfp) {
		var link Link
		if parseEthtool(qsfp[:n], &link) == nil && link.Module.Judged() && told(link.Module) == "" {
			t.Fatalf("ethtool cut at %d passes", n)
		}
	}
	refused := `{"result": {"output": "N/A"}, "status": {"code": 1, "message": "Device is not supported"}}`
	if err := parseMlxlink(refused, &Link{}); err == nil || !strings.Contains(err.Error(), "not supported") {
		t.Errorf("got %v", err)
	}
}

func TestShortWindowsAreJudgedFairly(t *testing.T) {
	ndr := limitsOf("IB-NDR", true, nil)[symbolRate]
	for _, c := range []struct {
		errors, minutes float64
		want            record.Status
	}{
		{0, 1, ""}, {1, 1, record.Warn}, {1, 20, ""}, {16, 4, record.Warn}, {100, 4, record.Fail}, {100, 20, record.Fail},
		{100, 1440, ""}, {330, 1440, ""}, {500, 1440, record.Warn}, {700, 1440, record.Fail},
	} {
		w := window{minutes: c.minutes}
		w.of[symbolRate] = tally{c.errors, c.minutes * 60 * 400e9}
		if got := w.symptom(symbolRate, ndr, false); got.Status != c.want {
			t.Errorf("%g errors in %g minutes: got %q, want %q", c.errors, c.minutes, got.Status, c.want)
		}
	}
}

// A link that is exactly at its limit fails once in a thousand runs at most, however long they are.
func TestFalseFailuresAreRare(t *testing.T) {
	for expected := 0.001; expected < 300; expected *= 1.3 {
		chance, failing := math.Exp(-expected), 0.0
		for events := 1.0; events < 1000; events++ {
			if chance *= expected / events; (tally{16 * events, 1}).atLeast() > 16*expected {
				failing += chance
			}
		}
		if failing > 0.001 {
			t.Errorf("with %g bursts expected, it fails with a chance of %g", expected, failing)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(edrCopper, qsfp, "Guid:....0x01\nLocalPort:....17\n")
	f.Add("", qsfp, "")
	f.Fuzz(func(t *testing.T, mlxlink, ethtool, peer string) {
		const address = "0000:1b:00.0"
		link := readLink(collect.Raw{
			outputName(outputLink, address): {Text: mlxlink}, outputName(outputModule, address): {Text: ethtool},
			outputName(outputPeer, address): {Text: peer},
		}, address)
		if _, err := json.Marshal(link); err != nil {
			t.Fatal(err)
		}
		if link.Module != nil {
			told(link.Module)
		}
	})
}
