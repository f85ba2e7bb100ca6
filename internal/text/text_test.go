package text

import (
	"os/exec"
	"strings"
	"testing"
	"unicode"
)

func TestDecode(t *testing.T) {
	for _, saved := range []string{"µ\nb", "\xef\xbb\xbfµ\r\nb", "µ\rb", "\xff\xfe\xb5\x00\r\x00\n\x00b\x00", "\xfe\xff\x00\xb5\x00\n\x00b"} {
		if got := Decode([]byte(saved)); got != "µ\nb" {
			t.Errorf("%q reads as %q", saved, got)
		}
	}
}

func TestSafe(t *testing.T) {
	if got := Safe("显卡 a\x1b[2J\nb\u202e\u009b"); got != `显卡 a\x1b[2J\nb\u202e\u009b` {
		t.Errorf("got %s", got)
	}
}

func TestMBRoundsUp(t *testing.T) {
	for bytes, want := range map[int64]string{0: "0 MB", 1: "1 MB", 1e6: "1 MB", 5e9 + 1: "5001 MB"} {
		if got := MB(bytes); got != want {
			t.Errorf("%d bytes are %s, want %s", bytes, got, want)
		}
	}
}

func TestClipKeepsWholeCharacters(t *testing.T) {
	if got := Clip("显卡", 4) + Clip("ab", 2); got != "显…ab" {
		t.Errorf("got %s", got)
	}
}

func TestShellLineSurvivesAShell(t *testing.T) {
	words := []string{"", "a b", "it's", "$(exit 1)", "*", "~", "a\nb", "--x=1"}
	got, err := exec.Command("sh", "-c", ShellLine(append([]string{"printf", "%s|"}, words...))).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzSafe(f *testing.F) {
	f.Add([]byte("\xff\xfea\x00\x1b\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got := Safe(Decode(data)) + Safe(string(data)); strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("%q has a control character", got)
		}
	})
}
