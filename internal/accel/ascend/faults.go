package ascend

import (
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
)

// minorFaults are the codes with which Huawei's scheduler, MindCluster, keeps an NPU at work: those that it does not
// handle, and those that it calls sub-health. For the others it restarts the job, or resets or isolates the NPU.
const minorFaults = `
4C1F8608 80818200 80818201 80818202 80818203 80818204 80818205 80818C06 80A18005 80A18006 80A38003 80A38006
80A58003 80A58006 80B18009 80B78005 80B78006 80B78009 80B98006 80BD8006 80C98006 80C98010 80CB8006 80CB8010
80CD8003 80CD8006 80D38009 80DD8007 80DD8008 80DE0200 80DE0207 80DE1803 80DE1805 80DF8006 80DF8400 80DF8401
80E00209 80E01805 80E01809 80E18006 80E1800F 80E18400 80E18401 80E18405 80E20207 80E21007 80E38003 80E38009
80F18003 80F18006 80F38003 80F38006 80F38009 80F78006 80F7860C 80FB8000 81078008 81078603 81078605 81078607
81318006 81338004 81338006 81358005 81358009 813B8004 813B8006 813D8005 813D8009 81478004 81478006 81498005
81498009 814D8006 814F8004 814F8006 81578004 81578006 815F8004 815F8006 81618009 816F8004 816F8006 81718009
817F8004 817F8006 81938004 81938006 81958004 81958006 81978004 81978006 81998006 819B8003 819B8006 819B800D
819B8605 819D8000 81A3880C 81A44E00 81AD8605 81AF8009 81AFAA00 81AFAA01 81AFAA02 81AFAA03 81AFAA04 81AFAA05
81AFAA06 81B18603 81B18605 81B38010 81B58004 81B78009 8C1F8608 8C1F8609 8C1F860A 8C1F860B 8C2FA001 8C2FA009
A2140007 A2140008 A2140009 A214000A A214000B A214000D A4025021 A4025041 A4025061 A4025081 A40250E1 A4025101
A4028801 A4140007 A4140008 A4140009 A414000A A414000B A414000C A414000D A4303002 A60250C1`

// faultSymptom grades one fault code.
func faultSymptom(code string) rule.Symptom {
	s := rule.Symptom{
		Status: rule.FailIf(!slices.Contains(strings.Fields(minorFaults), code)), Code: "npu-fault", Fix: fixNPU,
		Phrase: record.Say("fault code %s", code),
	}
	var meaning *record.Phrase
	switch code {
	case "80E01801":
		meaning, s.Reason = record.Say("an uncorrectable HBM error"), record.ReasonUncorrectable
	case "80E18401":
		meaning = record.Say("16 rows of memory are isolated")
	case "80E18402":
		meaning, s.Reason = record.Say("64 rows of memory are isolated"), record.ReasonUncorrectable
	case "81078603":
		meaning, s.Fix = record.Say("its network port has no link"), rule.FixCable
	default:
		return s
	}
	if s.Reason != "" {
		s.Fix = fixReplace
	}
	s.Phrase = record.Say("%s (%s)", s.Phrase, meaning)
	return s
}
