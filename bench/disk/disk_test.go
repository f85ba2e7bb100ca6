package disk

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/manifests"
	"github.com/gpu-acceptance/appliance/test/rig"
)

func defaults() *Params { return Definition().New().(*Params) }

func TestWhichDisksAreRead(t *testing.T) {
	host := rig.WithDrives(rig.Plain())
	second := host.Disks[1]
	second.Name, host.Disks[1].Bytes = "nvme1n2", new(uint64(1<<20))
	host.Disks[2].Model, host.Disks[3].Name, host.Disks[4].Bytes = "Amazon Elastic Block Store", "../mem", new(uint64)
	scsi := func(name, model string, external bool) record.Disk {
		return record.Disk{Name: name, Model: model, Rotational: new(false), External: &external, Bytes: second.Bytes}
	}
	host.Disks = append(host.Disks, second, record.Disk{Name: "vda", Bytes: second.Bytes},
		scsi("sda", "PM893", false), scsi("sdb", "PERC H755", false), scsi("sdc", "Stick", true))
	planned := defaults().Plan(host, 1)
	var got []string
	for _, p := range planned.Steps[0].Processes {
		got = append(got, p.Labels[bench.LabelDisk]+"="+p.Devices.Drives[0].Name)
	}
	if strings.Join(got, " ") != "nvme0n1=nvme0n1 nvme1n1=nvme1n2 sda=sda" || len(planned.Problems) != 1 {
		t.Error(got, planned.Problems)
	}
}

func TestWithoutRootTheDrivesAreNamedAsNotTested(t *testing.T) {
	host := rig.WithDrives(rig.Plain())
	host.Disks = host.Disks[:1]
	host.Disks[0].Unreadable = true
	for want, order := range map[record.Status]*manifests.Expect{
		record.Note: {}, record.Incomplete: {Disks: []manifests.ExpectDisks{{Count: 1}}},
	} {
		p := defaults()
		p.SetOrder(order)
		if planned := p.Plan(host, 1); planned.Steps != nil || planned.Problems[0].Status != want ||
			!strings.Contains(planned.Problems[0].Message, "nvme0n1") {
			t.Errorf("%+v", planned)
		}
	}
}

const (
	first  = `{"event":"result","test":"sequential","block_bytes":1048576,"reads":30000,"blank":30000,"seconds":5}` + "\n"
	second = `{"event":"result","test":"random","block_bytes":4096,"reads":1000000,"blank":750000,"seconds":5}` + "\n"
	end    = `{"event":"end"}` + "\n"
)

func readOne(stdout string) bench.Reading {
	return defaults().Read(record.Step{Processes: make([]record.Process, 1)}, []bench.Output{{Stdout: stdout}})
}

func TestRead(t *testing.T) {
	r := readOne(first + second + end)
	for i, want := range []float64{6.291456, 0, 200000, 25} {
		if r.Measurements[i].Value != want || r.Problems != nil {
			t.Errorf("%+v", r)
		}
	}
	for stdout, want := range map[string]record.Status{
		first + end:                  record.Incomplete,
		first + second:               record.Incomplete,
		first + second[:50]:          record.Incomplete,
		first + first + second + end: record.Incomplete,
		first + strings.Replace(second, ":5}", ":0.1}", 1) + end:          record.Incomplete,
		first + strings.Replace(second, "4096", "512", 1) + end:           record.Incomplete,
		`{"event":"error","message":"operation not permitted"}`:           record.Incomplete,
		first + `{"event":"read-error","message":"no data"}` + "\n" + end: record.Fail,
		`{"event":"refused","message":"no data"}` + "\n" + end:            record.Incomplete,
		`{"event":"hung","message":"45s"}` + "\n":                         record.Fail,
	} {
		if r := readOne(stdout); r.Status() != want {
			t.Errorf("%s gives %+v, want %s", stdout, r.Problems, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(first + second + end)
	f.Fuzz(func(t *testing.T, stdout string) {
		if r := readOne(stdout); r.Status() == record.Pass && len(r.Measurements) != 4 {
			t.Errorf("it passes with %+v", r.Measurements)
		}
	})
}
