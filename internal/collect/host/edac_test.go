package host

import "testing"

func TestALabelNamesASlotOnlyBeyondDoubt(t *testing.T) {
	fitted := func(texts string) string { return module(1, "\x00\x40", "\x00\x00\x00\x00", texts) }
	table := []byte(fitted("P1-DIMMA1\x00P0_Node0_Channel0_Dimm0") +
		fitted("B1\x00A bank with a name of 31 letters") + fitted("B2\x00A bank with a name of 31 letters") +
		fitted("PROC 1 DIMM 3\x00Not Specified") + fitted("TWIN\x00X") + fitted("TWIN\x00X") + smbiosSample())
	dimms, err := parseDIMMs(table)
	if err != nil {
		t.Fatal(err)
	}
	slots := slotsByLabel(table, dimms)
	for label, want := range map[string]string{
		"P0 CHANNEL A DIMM 0":             "P0 CHANNEL A DIMM 0",
		"P0 CHANNEL A DIMM 1":             "DIMM 1",
		"DIMM 1":                          "DIMM 1",
		"Not Specified PROC 1 DIMM 3":     "PROC 1 DIMM 3",
		"P0_Node0_Channel0_Dimm0 P1-DIMM": "P1-DIMMA1",
		"A bank with a name of 31 letter": "", // two slots, once it is cut
		"DIMM 0":                          "", // in two banks
		"P0 CHANNEL B DIMM 0":             "", // empty
		"X TWIN":                          "",
		"CPU_SrcID#0_MC#0_Chan#0_DIMM#0":  "",
		"":                                "",
	} {
		if slots[label] != want {
			t.Errorf("%q names %q, want %q", label, slots[label], want)
		}
	}
}
