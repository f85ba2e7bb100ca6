//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/gpu-acceptance/appliance/test/lab"
)

func TestCountersign(t *testing.T) {
	l := lab.New(t)
	const quick = "name: test\nbenchmarks: [{use: host-tcp, with: {duration: 50ms}}]\n"
	do := func(line string) lab.Result { return l.Appliance(strings.Fields(line)...) }
	l.Run(quick).Exits(0)
	before := l.Shell("sha256sum out.tgz")
	do("keys new lin --role witness").Exits(0)
	do("verify out.tgz --require witness").Exits(4).Says("NOT COUNTERSIGNED", "--countersignature")
	do("verify out.tgz --require vendor").Exits(2).Says("cannot countersign")
	do("countersign out.tgz --key lin").Exits(2).Says("--role")
	do("countersign out.tgz --role witness").Exits(2).Says("this key signed the bundle")
	do("countersign out.tgz --role witness --key lin --out out.tgz --force").Exits(2).Says("the bundle itself")
	l.Shell("head -c 900 out.tgz >cut.tgz")
	do("countersign cut.tgz --role witness --key lin").Exits(4).Says("damaged")

	do("countersign out.tgz --role Witness --key lin --remark 在场\x1b[2J").Exits(0).Says("out.tgz.witness.countersig")
	do("countersign out.tgz --role witness --key lin").Exits(2).Says("already exists")
	if shown := do("verify out.tgz --require witness").Exits(0).
		Says("lin (witness)", "在场"); strings.Contains(shown.Stdout, "\x1b") {
		t.Errorf("the remark steers the terminal: %q", shown.Stdout)
	}
	do("countersign out.tgz --role customer --key lin").Exits(0)
	do("verify out.tgz --require witness,customer --json").Exits(4).Says(`"ok": false`,
		"trusted as witness, not as customer")
	do("keys new wang --role customer").Exits(0)
	do("countersign out.tgz --decision reject --role witness --key lin --force").Exits(2).Says("only the customer")
	do("countersign out.tgz --decision reject --exception fan,noise --key wang --force").Exits(0).Says("fan,noise")
	do("audit out.tgz").Exits(0).Says("the customer has REJECTED", "exception 1: fan,noise")
	do("verify out.tgz").Exits(0).Says("REJECTED by wang")
	do("verify out.tgz --require customer").Exits(4).Says("a rejection never counts")
	if after := l.Shell("sha256sum out.tgz"); after != before {
		t.Error("the bundle changed")
	}

	l.Run(quick, "--force").Exits(0)
	do("verify out.tgz").Exits(0)
	do("verify out.tgz --require witness").Exits(4).Says("another bundle")
	do("verify out.tgz --countersignature out.tgz.witness.countersig").Exits(4).Says("another bundle")
	do("verify out.tgz --countersignature absent").Exits(2)
	l.Shell("rm .config/appliance/trusted/default*")
	do("countersign out.tgz --role witness --key lin --force").Exits(4).Says("not yet trusted")
}
