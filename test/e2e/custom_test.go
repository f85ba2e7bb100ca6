//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
)

func TestChallengeMountsAFolderRunsBetweenNodesAndIsReplayed(t *testing.T) {
	l := packShell(lab.New(t)).StartDocker()
	data := l.Path("data")
	l.Write("data/score", "score 100\n")
	l.Shell("chmod -R a+rwX data")
	mounts := "mounts: [" + data + "]"
	read := "if (echo >" + data + "/written); then exit 1; fi; cat " + data + "/score"
	l.Write("order.yaml", suite(script("read", read, mounts))+"cluster:"+
		script("meet", "echo score $NNODES$NODE_RANK; test -e "+data+"/score", mounts))
	l.Appliance("keys", "new", "ours", "--role", "customer").Exits(0)
	l.Appliance("images", "lock", "--suite", "order.yaml", "--lock", "own.lock").Exits(0)
	l.Appliance("challenge", "--suite", "order.yaml", "--lock", "own.lock", "--key", "ours", "--out", "c.json").
		Exits(0)
	run := []string{"run", "--offline", "--challenge", "c.json", "--bundle", "rack.tgz"}
	l.Appliance(append(run, "--dry-run")...).Says("BLOCKED", "this host does not offer it", "appliance/mounts.txt")
	l.Appliance("doctor", "--offline", "--challenge", "c.json").Says("this host does not offer it")

	l.Write("shared/.config/appliance/mounts.txt", data+"\n")
	localNodes(l, "v1", "v2").Appliance(append(run, "--hosts", "hosts")...).Exits(0)
	l.Appliance("audit", "rack.tgz", "--challenge", "c.json").Exits(0)
	l.Appliance("report", "rack.tgz", "--format", "json").Says(`"value": 20`, `"value": 21`)

	// The challenge inside the bundle allows nothing, though a trusted customer signed it.
	localNodes(l, "n1", "n2").Appliance(replayArgs()...).Exits(2).Says("nothing was run", "your own --challenge")
	// Nor does a named one, on a host that does not know its signer as the customer.
	l.Write("ours.pub", l.Appliance("keys", "export", "ours").Exits(0).Stdout)
	l.Shell("find .config -name 'ours.*' -delete")
	l.Appliance(replayArgs("--challenge", "c.json", "--lock", "own.lock")...).Exits(2).
		Says("is not trusted as a customer", "a custom step is never taken from a bundle")
	l.Appliance("keys", "trust", "ours.pub", "--name", "ours", "--role", "customer").Exits(0)
	l.Appliance(replayArgs("--challenge", "c.json")...).Exits(0).Says("\nREPRODUCED")
	l.Shell("test ! -e data/written; test ! -e .config/appliance/images.lock")
}

func TestSuggestionsUseTheBinarysRealName(t *testing.T) {
	l := lab.New(t)
	l.Shell("cp " + lab.Binary() + " kit-appliance")
	run := func(args ...string) lab.Result { return l.Begin(l.Command("./kit-appliance", args...)).Wait() }
	run("run", "--help").Exits(0).Says("\n  ./kit-appliance run --bundle out.tgz\n")
	run("verify").Exits(2).Says("usage: ./kit-appliance verify")
	l.Write("suite.yaml", "name: a\nbenchmarks: [{use: gemm}]")
	run("run", "--offline", "--engine", "process", "--suite", "suite.yaml", "--bundle", "out.tgz").Exits(3).
		Says("`./kit-appliance fingerprint`")
	run("report", "out.tgz").Says("`./kit-appliance fingerprint`")
	run("report", "out.tgz", "--lang", "zh").Says("`./kit-appliance fingerprint`")
	run("report", "out.tgz", "--json").Says("`appliance fingerprint`")
	l.Write("words.yaml", "name: a\ndescription: For `appliance run`\nbenchmarks: [{use: gemm}]")
	run("suites", "show", "words.yaml").Exits(0).Says("For `appliance run`")
	if sealed := l.Member("results.json"); !strings.Contains(sealed, "`appliance fingerprint`") {
		t.Errorf("the sealed results are %s", sealed)
	}
	l.Shell("rm -r .config")
	run("audit", "out.tgz").Exits(4).Says("run: ./kit-appliance keys trust")
}
