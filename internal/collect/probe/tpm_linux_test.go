package probe_test

import (
	"bytes"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpu-acceptance/appliance/internal/collect/probe"
	"github.com/gpu-acceptance/appliance/internal/collect/tpm"
	"github.com/gpu-acceptance/appliance/test/swtpm"
)

const createPrimary, quoteCommand, nvRead = 0x131, 0x158, 0x14e

func tpmOf(t *testing.T, p probe.Prober) tpm.Facts { return tpm.Of(p.Fingerprint(t.Context())) }

func TestATPMKeepsItsKeyAndIsLeftAsItWas(t *testing.T) {
	chip := swtpm.Start(t)
	p := probe.Prober{Root: chip.Root}
	// An owner's key, and a certificate of more than one piece at TCG's index.
	chip.Tools(`tpm2_createprimary -G ecc -c owner.ctx; tpm2_evictcontrol -c owner.ctx 0x81000001; tpm2_flushcontext -t
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-384 -nodes -keyout key.pem -outform der -out ek.der \
			-subj /CN=maker -addext "nsComment=$(printf %0600d 0)"
		tpm2_nvdefine 0x1c00002 -C p -s $(stat -c %s ek.der) -a 'ppwrite|ppread|ownerread|authread|no_da|platformcreate'
		tpm2_nvwrite 0x1c00002 -C p -i ek.der`)
	before := chip.State()
	host := p.Fingerprint(t.Context())
	first := tpm.Of(host)
	if _, err := x509.ParseCertificate(host.Raw["tpm/ek-certificate.out"]); err != nil || !first.Certificate {
		t.Errorf("the EK certificate was not kept: %v", err)
	}
	quote, err := p.Quote(t.Context(), first.Key, []byte("evidence"))
	if err != nil {
		t.Fatal(err)
	}
	if after := chip.State(); after != before || !strings.Contains(after, "0x81000001") {
		t.Errorf("the TPM went from\n%s\nto\n%s", before, after)
	}
	if _, err := quote.Verify(first.Key, []byte("other evidence")); err == nil {
		t.Error("the quote holds for other evidence")
	}
	other := tpmOf(t, probe.Prober{Root: swtpm.Start(t).Root})
	if _, err := quote.Verify(other.Key, []byte("evidence")); err == nil || other.ID() == first.ID() || other.Certificate {
		t.Errorf("another TPM, %+v, passes for %s", other, first.ID())
	}

	for _, change := range []string{"true", "tpm2_clear -c p", "tpm2_changeauth -c o secret; tpm2_changeauth -c l secret"} {
		chip.Reboot()
		chip.Tools(change)
		before := chip.State()
		if now := tpmOf(t, p); now.ID() != first.ID() || !now.Certificate || chip.State() != before {
			t.Errorf("after a reboot and `%s`, TPM %s is %+v", change, first.ID(), now)
		}
	}
	chip.Tools("tpm2_changeeps")
	if _, err := p.Quote(t.Context(), first.Key, nil); err == nil || tpmOf(t, p).ID() == first.ID() {
		t.Errorf("a new endorsement seed gave the old key (%v)", err)
	}
}

func TestNoPasswordIsTriedOnATPM(t *testing.T) {
	chip := swtpm.Start(t)
	p := probe.Prober{Root: chip.Root}
	chip.Tools(`tpm2_nvdefine 0x1c00002 -s 8 -p secret -a 'authwrite|authread|ownerread'
		echo private | tpm2_nvwrite 0x1c00002 -P secret -i -; tpm2_changeauth -c o secret`)
	forbid := func(code uint32) {
		chip.Plant(func(command []byte, ask func([]byte) []byte) []byte {
			if swtpm.Code(command) == code {
				t.Errorf("command %#x was sent, which needs a password", code)
			}
			return ask(command)
		})
	}
	forbid(nvRead)
	if facts := tpmOf(t, p); facts.ID() == "" || facts.Certificate {
		t.Errorf("with an owner's password: %+v", facts)
	}
	chip.Tools("tpm2_changeauth -c e secret")
	forbid(createPrimary)
	if lack := tpmOf(t, p).Lack(); lack == nil || !strings.Contains(lack.String(), "endorsement password") {
		t.Errorf("with an endorsement password: %v", lack)
	}
}

func TestATPMThatMisbehaves(t *testing.T) {
	const retry, selfTest, failure = 0x922, 0x90a, 0x101
	asked := 0
	for name, c := range map[string]struct {
		fault swtpm.Fault
		want  string
	}{
		"busy for a while": {func(command []byte, ask func([]byte) []byte) []byte {
			if asked++; asked%3 != 0 && swtpm.Code(command) == quoteCommand {
				return swtpm.Refusal(retry)
			}
			return ask(command)
		}, ""},
		"busy for good": {func([]byte, func([]byte) []byte) []byte { return swtpm.Refusal(selfTest) }, "no answer within"},
		"hung":          {func([]byte, func([]byte) []byte) []byte { return nil }, "no answer within"},
		"broken":        {func([]byte, func([]byte) []byte) []byte { return swtpm.Refusal(failure) }, "TPM failure"},
		"talks nonsense": {func(command []byte, ask func([]byte) []byte) []byte {
			return append(ask(command)[:10], bytes.Repeat([]byte{0xff}, 30)...)
		}, " "},
		"signs wrongly": {func(command []byte, ask func([]byte) []byte) []byte {
			response := ask(command)
			if swtpm.Code(command) == quoteCommand {
				response[len(response)-10] ^= 1
			}
			return response
		}, "did not sign"},
	} {
		t.Run(name, func(t *testing.T) {
			chip := swtpm.Start(t)
			p := probe.Prober{Root: chip.Root}
			key := tpmOf(t, p).Key
			chip.Plant(c.fault)
			silent := strings.HasPrefix(c.want, "no answer")
			if silent {
				p.Deadline = 100 * time.Millisecond
			}
			_, err := p.Quote(t.Context(), key, []byte("evidence"))
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if lack := tpmOf(t, p).Lack(); silent && (lack == nil || !strings.Contains(lack.String(), "did not answer")) {
				t.Errorf("the fingerprint says %v", lack)
			}
		})
	}
}

func TestAHostWithNoTPMToUse(t *testing.T) {
	for file, want := range map[string]string{
		"sys/class/other/x":                    "has no TPM 2.0",
		"sys/class/tpm/tpm0/tpm_version_major": "version 1.2",
		"sys/class/tpm/tpm0/device/caps":       "version 1.2",
		"sys/class/tpm/tpm0/dev":               "tpmrm0: no such file",
	} {
		root := t.TempDir()
		path := filepath.Join(root, file)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte("1\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		if lack := tpmOf(t, probe.Prober{Root: root}).Lack(); lack == nil || !strings.Contains(lack.String(), want) {
			t.Errorf("with %s: got %v, want %q", file, lack, want)
		}
	}
}
