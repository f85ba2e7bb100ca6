//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
	"github.com/gpu-acceptance/appliance/test/swtpm"
	"github.com/gpu-acceptance/appliance/test/tier"
)

const tiedByQuotes = "at the start and the end of each session"

func TestTPMTiesAChallengedRunToItsMachine(t *testing.T) {
	l := lab.New(t).PlugInTPM("/absent")
	chip := swtpm.Start(t)
	packShell(l.StartDocker())
	l.Appliance("images", "lock", "--stored", "shell", "--lock", "order.lock").Exits(0)
	orderRun(l, suite(script("a", "sleep 0.3; echo score 7", "")), "--lock", "order.lock", "--require-tpm").
		Exits(0).Says("TPM", "required")
	answer(l).Exits(2).Says("the challenge requires TPM quotes, and the host has no TPM 2.0")
	l.Appliance("doctor", "--offline", "--challenge", "challenge.json").Exits(2).Says("requires TPM quotes")

	// The appliance dies as it is about to take the closing quote. The host then reboots, and the window is extended.
	l.PlugInTPM(chip.Node)
	const quoteCommand = 0x158
	quotes, closing := 0, make(chan struct{})
	chip.Plant(func(command []byte, ask func([]byte) []byte) []byte {
		if swtpm.Code(command) == quoteCommand {
			if quotes++; quotes == 2 {
				close(closing)
				return nil
			}
		}
		return ask(command)
	})
	running := l.Start("run", "--challenge", "challenge.json", "--offline", "--bundle", "out.tgz")
	l.Until("the closing quote", func() bool {
		select {
		case <-closing:
			return true
		default:
			return false
		}
	})
	running.Kill()
	chip.Reboot()
	before := chip.State()
	l.Appliance("challenge", "amend", "challenge.json", "--valid-for", "100d").Exits(0)
	l.Appliance("keys", "new", "vendor").Exits(0)
	answer(l, "--resume", "--key", "vendor").Exits(0).Says(tiedByQuotes, "software TPM")
	if after := chip.State(); after != before {
		t.Errorf("the TPM went from\n%s\nto\n%s", before, after)
	}
	l.Appliance("audit", "out.tgz", "--challenge", "challenge.json", "--json").Exits(0).
		Says(`"quotes": 3`, `"required": true`, "software TPM")
	l.Appliance("report", "out.tgz", "--lang", "zh").Exits(0).Says("无法排除软件 TPM")
	l.Shell("grep -q 'could come from a software TPM' out.html")

	page, _ := os.ReadFile(filepath.Join(tier.Repository(t), "docs", "reference", "tpm.md"))
	recipe := regexp.MustCompile("(?s)```sh\n(mkdir .*?)```").FindSubmatch(page)[1]
	l.Shell(strings.ReplaceAll(string(recipe), "server.tgz", "out.tgz"))
	l.Shell("cd evidence; echo >>host/1/quoted.json; " +
		"if tpm2_checkquote -u host/1/tpm/key.out -m attest -s signature -q $(sha256sum <host/1/quoted.json | cut -c-64); " +
		"then exit 1; fi")

	replay := func() lab.Result {
		return l.Appliance("replay", "out.tgz", "--challenge", "challenge.json", "--offline", "--lock", "order.lock",
			"--bundle", "ours.tgz", "--force")
	}
	chip.Tools("tpm2_clear -c p; tpm2_changeauth -c o customer")
	replay().Exits(0).Says("has signed the replay's too", "\nREPRODUCED\n")
	l.Shell("grep -q 'has signed the replay' ours.html")
	chip.Tools("tpm2_changeauth -c e customer")
	replay().Exits(3).Says("INCOMPLETE: the bundle's TPM was not shown to be here", "endorsement password")
	l.PlugInTPM(swtpm.Start(t).Node)
	replay().Exits(3).Says("ANOTHER TPM signed")
	l.Appliance("diff", "out.tgz", "ours.tgz").Exits(0).Says("another signed B's quotes", "TPM tpm0", "swapped")
}

func TestAnotherTPMBetweenSessionsIsAChangedPart(t *testing.T) {
	l := localNodes(lab.New(t), "n1")
	l.PlugInTPM(swtpm.Start(t).Node)
	l.Write("n1.shut", "")
	args := l.RunArgs(suite(script("gate", l.Path("n1/gate")+"; echo score 2", "")), "--engine", "process")
	running := l.Start(args...)
	awaitFile(l, "n1.ran")
	_ = running.Cmd.Process.Signal(os.Interrupt)
	running.Wait().Exits(3).Says(tiedByQuotes)
	l.PlugInTPM(swtpm.Start(t).Node)
	l.Appliance(append(args, "--resume")...).Exits(2).Says("not the hardware that the run began on", "TPM 0")
	l.Appliance(append(args, "--resume", "--force")...).Exits(1)
	l.Appliance("audit", "out.tgz").Exits(1).Says("the TPM changed")
}

func TestNamesForOneMachineShareItsTPM(t *testing.T) {
	l := localNodes(lab.New(t), "n1", "n2")
	l.PlugInTPM(swtpm.Start(t).Node)
	l.Appliance(onNodes(l, gatedSuite())...).Exits(0)
	l.Appliance("audit", "out.tgz").Exits(0).Says("count as one")
}
