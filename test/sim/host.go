package sim

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/accel/nvidia/nvmlchild"
	"github.com/gpu-acceptance/appliance/internal/collect/bmc"
	"github.com/gpu-acceptance/appliance/internal/collect/probe"
	"github.com/gpu-acceptance/appliance/test/rig"
)

const helperWord = "sim-nvml"

// Main is the TestMain of a package that sets Config.Probe. It lets the test binary be the prober's child.
func Main(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != helperWord {
		os.Exit(m.Run())
	}
	if err := nvmlchild.Serve(os.Args[2:], os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// observe gives the fingerprints and kernel logs before and after a run.
func observe(
	t testing.TB, healthy *record.Fingerprint, fault Fault, probed bool,
) (hosts [2]*record.Fingerprint, logs [2]*record.KernelLog) {
	t.Helper()
	host := clone(healthy)
	var ring strings.Builder
	log, lines := &record.KernelLog{Numbered: true}, 0
	say := func(from float64, messages []string) {
		for range 3 {
			fmt.Fprintf(&ring, "6,%d,%.0f,-;docker0: port 1(veth0) entered forwarding state\n", log.Records, from*1e6)
			log.LeaveOut(1, 0)
		}
		for _, message := range messages {
			lines++
			seconds := from + 0.013577*float64(lines)
			line := kernelLine(seconds, message)
			fmt.Fprintf(&ring, "%d,%d,%d,-;%s\n", line.Level, log.Records, line.Micros, line.Text)
			log.Keep(line)
		}
	}
	say(9, bootLog(host))
	for i, edit := range []func(*record.Fingerprint){fault.Host, fault.After} {
		if edit != nil {
			edit(host)
		}
		say([]float64{60, 1900}[i], [][]string{fault.Log, fault.LogDuring}[i])
		switch {
		case !probed:
			hosts[i], logs[i] = clone(host), record.ReadKernelLog(string(log.Bytes()))
		case i == 0 || edit != nil || len(fault.LogDuring) > 0:
			hosts[i], logs[i] = probeRig(t, host, ring.String())
		default:
			hosts[i], logs[i] = hosts[0], logs[0]
		}
	}
	return hosts, logs
}

// kernelLine makes a warning, unless the message begins with another level, as in "<3>".
func kernelLine(seconds float64, message string) record.KernelLine {
	line := record.KernelLine{Level: record.LevelWarning, Micros: int64(math.Round(seconds * 1e6)), Text: message}
	if len(message) > 3 && message[0] == '<' && message[2] == '>' {
		line.Level, line.Text = int(message[1]-'0'), message[3:]
	}
	return line
}

func probeRig(t testing.TB, host *record.Fingerprint, ring string) (*record.Fingerprint, *record.KernelLog) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	prober := probe.Prober{Root: t.TempDir(), HealthLog: rig.HealthLogs(host)}
	rig.Write(t, prober.Root, host)
	prober.OpenIPMI = rig.OpenBMC(bmc.Of(host))
	must(t, os.WriteFile(filepath.Join(prober.Root, "dev", "kmsg"), []byte(ring), 0o600))
	if len(host.GPUs) > 0 {
		libraries := t.TempDir()
		rig.NVML(t, libraries, host, rig.Stub{AllGPUs: true})
		prober.Helper = []string{"env", "LD_LIBRARY_PATH=" + libraries, self, helperWord}
	}
	log, err := prober.KernelLog().Read()
	must(t, err)
	found := prober.Fingerprint(t.Context())
	if prober.Helper == nil {
		found.NVIDIA = host.NVIDIA
	}
	if cables := host.Facts[rig.CablesKey]; cables != nil {
		found.Facts[rig.CablesKey] = cables
	}
	found.NVIDIA.LibraryDir = host.NVIDIA.LibraryDir
	return found, record.ReadKernelLog(string(log))
}

// logOf gives a log's member, as read just after a fingerprint.
func logOf(host *record.Fingerprint, log record.KernelLog) []byte {
	if host.UptimeSeconds != nil {
		log.UptimeSeconds = int64(*host.UptimeSeconds)
	}
	return log.Bytes()
}

// bootLog is what a healthy server's drivers say as they load.
func bootLog(host *record.Fingerprint) []string {
	lines := []string{"EDAC MC: Ver: 3.0.0"}
	for _, adapter := range host.RDMA {
		if adapter.PCI != nil {
			lines = append(lines,
				fmt.Sprintf("mlx5_core %s: firmware version: %s", adapter.PCI.Address, adapter.Firmware))
		}
	}
	if len(host.GPUs) > 0 {
		lines = append(lines, "nvidia: loading out-of-tree module taints kernel.",
			"nvidia-nvlink: Nvlink Core is being initialized, major device number 241",
			"NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  "+host.NVIDIA.Version+"  Release Build")
	}
	return lines
}

func clone(host *record.Fingerprint) *record.Fingerprint {
	copied := &record.Fingerprint{}
	data, err := json.Marshal(host)
	if err == nil {
		err = record.Unmarshal(data, copied)
	}
	if err != nil {
		panic(err)
	}
	return copied
}

// asServer copies a fingerprint, as that of the nth server of its build.
func asServer(host *record.Fingerprint, n int) *record.Fingerprint {
	f := clone(host)
	if n == 0 {
		return f
	}
	serials := []*string{&f.System.Serial, &f.System.BoardSerial}
	// Identifiers keep their form: four digits in the middle give way to the server's number.
	stamp := func(id *string, at int) {
		if len(*id) >= at+4 {
			*id = fmt.Sprintf("%s%04x%s", (*id)[:at], n, (*id)[at+4:])
		}
	}
	f.Hostname = fmt.Sprintf("%s-%04d", strings.TrimSuffix(f.Hostname, "-01"), n)
	stamp(&f.System.UUID, 9)
	stamp(&f.BootID, 9)
	for i := range f.Memory.DIMMs {
		stamp(&f.Memory.DIMMs[i].Serial, 0)
	}
	for i := range f.Disks {
		serials = append(serials, &f.Disks[i].Serial)
	}
	for i := range f.GPUs {
		stamp(&f.GPUs[i].UUID, 13)
		serials = append(serials, &f.GPUs[i].Serial)
	}
	for i := range f.NPUs {
		serials = append(serials, &f.NPUs[i].Serial)
	}
	for _, serial := range serials {
		if *serial != "" {
			*serial += fmt.Sprintf("%04d", n)
		}
	}
	if b := bmc.Of(f); b != nil && b.State == bmc.StateOK {
		for i := range b.FRUs {
			b.FRUs[i].ProductSerial += fmt.Sprintf("%04d", n)
		}
		rig.WithBMC(f, b)
	}
	for i := range f.RDMA {
		stamp(&f.RDMA[i].GUID, 10)
		for j := range f.RDMA[i].Ports {
			port := &f.RDMA[i].Ports[j]
			old := port.GUID
			stamp(&port.GUID, 10)
			for k := range port.GIDs {
				port.GIDs[k].Address = strings.Replace(port.GIDs[k].Address, old, port.GUID, 1)
			}
			if port.LID != nil && *port.LID > 0 && port.State == record.PortActive {
				*port.LID += 16 * n
			}
		}
	}
	return f
}
