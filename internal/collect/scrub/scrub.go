// Package scrub replaces what identifies a machine or a site in a tool's output.
package scrub

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gpu-acceptance/appliance/internal/collect"
)

// These forms identify something wherever they stand.
const (
	uuidForm = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`
	// hexForm is a GUID, a chip's ID or a UUID with no separators.
	hexForm = `0x[0-9a-f]{16,}|\b[0-9a-f]{16,}\b`
	// groupedForm is a MAC address or a GUID, in the spellings of Linux, Windows, and switches.
	groupedForm = `[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5,}|[0-9a-f]{4}(?:[-.][0-9a-f]{4}){2}\b|[0-9a-f]{4}(?::[0-9a-f]{4}){3,}`
	// dottedForm and colonForm match more than addresses, so each match is parsed.
	dottedForm = `\d+(?:\.\d+){3,}`
	colonForm  = `[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,8}`
)

var (
	identifierForm = regexp.MustCompile(`(?i)` + uuidForm + `|` + hexForm + `|` + groupedForm)
	addressForm    = regexp.MustCompile(`(?i)` + colonForm)
	dotted         = regexp.MustCompile(dottedForm)
	// labelledForm finds a value by its key, in lines of "key : value" and in JSON.
	labelledForm = regexp.MustCompile(`(?i)(serial|uuid|guid|pdi\b|die id|\bsn\b|asset tag|host[ _]?name)[\w ]*"?[ \t]*[:=][ \t]*"?([^"\r\n,|]+)`)
	// prefixedForm parts an identifier from a prefix that a parser needs.
	prefixedForm = regexp.MustCompile(`^(?:GPU-|MIG-|0x)(.+)`)
	homeForm     = regexp.MustCompile(`/home/([\w.-]+)`)
	// versionLabel stands before four numbers that are no address, such as npu-smi 23.0.2.1.
	versionLabel = regexp.MustCompile(`(?i)(version|firmware|npu-smi|mask)\W*$`)
	notAlnum     = regexp.MustCompile(`[^0-9a-z]`)
)

// Text replaces serials, UUIDs, GUIDs, host and user names, and network addresses. It also replaces those that
// only known names, such as a fingerprint in JSON. Each stand-in is as long as its original and has its punctuation,
// and one identifier always gets the same. Stand-ins are counted from 1, so they tell nothing of the originals.
func Text(text, known string) string {
	s := scrubber{numbers: map[string]int{}, octets: map[string]string{}, used: map[string]int{}}
	// Every search is of the original text, so that no stand-in is replaced again. An empty one changes nothing.
	out := []byte(text)
	each := func(form *regexp.Regexp, replace func(found, before string) string) {
		for _, at := range form.FindAllStringIndex(text, -1) {
			copy(out[at[0]:], replace(text[at[0]:at[1]], text[max(at[0]-24, 0):at[0]]))
		}
	}
	each(identifierForm, func(found, _ string) string {
		digits, hex := strings.CutPrefix(strings.ToLower(found), "0x")
		switch {
		case strings.HasPrefix(digits, "00000000") && len(digits) == 16: // a mask of bits
			return ""
		case !hex && len(found) < 32 && collect.Scaled(found, 1) != nil: // a large count
			return ""
		case hex:
			return found[:2] + s.standIn(found[2:])
		}
		return s.standIn(found)
	})
	for _, at := range addressForm.FindAllStringIndex(text, -1) {
		if from, to := ipv6In(text, at[0], at[1]); from < to {
			copy(out[from:], s.standIn(text[from:to]))
		}
	}
	each(dotted, func(found, before string) string {
		if _, err := netip.ParseAddr(found); err != nil || versionLabel.MatchString(before) {
			return ""
		}
		return s.ipv4(found)
	})
	if names := labelled(known + "\n" + text); names != nil {
		each(names, func(found, _ string) string { return s.standIn(found) })
	}
	return string(out)
}

// ipv6In finds the address in a match of colonForm, which may begin with the end of a key, as in "ipaddr:fe80::1".
func ipv6In(text string, from, to int) (start, end int) {
	starts := []int{from, from + 1 + strings.IndexByte(text[from:to], ':')}
	if from > 0 && unicode.IsLetter(rune(text[from-1])) {
		slices.Reverse(starts)
	}
	for _, start := range starts {
		for _, end := range []int{to, to - 1} {
			if start >= end {
				continue
			}
			// The IPv4 address in "::ffff:192.0.2.1" is replaced by itself.
			_, err := netip.ParseAddr(text[start:end])
			if err == nil && !strings.HasPrefix(strings.ToLower(text[start:end]), "::ffff:") {
				return start, end
			}
		}
	}
	return 0, 0
}

// labelled gives a form that matches each value that text calls an identifier, or nil if it has none.
func labelled(text string) *regexp.Regexp {
	forms := map[string]bool{}
	add := func(value, tail string) {
		form := regexp.QuoteMeta(strings.ToValidUTF8(value, "")) + tail
		if len(value) < 6 {
			form = `\b` + form + `\b` // or it would be found inside other words
		}
		forms[form] = true
	}
	for _, match := range labelledForm.FindAllStringSubmatch(text, -1) {
		value := strings.Trim(match[2], " \t[]()")
		word, _, _ := strings.Cut(value, " ")
		if strings.HasPrefix(strings.ToLower(match[1]), "host") && word != "" {
			short, _, _ := strings.Cut(word, ".")
			add(cmp.Or(short, word), `(?:\.[a-z][\w-]*)*`)
			continue
		}
		if word != value && !strings.ContainsAny(value, "0123456789") {
			continue // a sentence, such as "Not Supported"
		}
		for _, v := range []string{value, word} {
			if prefixed := prefixedForm.FindStringSubmatch(v); prefixed != nil {
				v = prefixed[1]
			}
			if len(collect.Stated(v)) >= 4 {
				add(v, "")
			}
		}
	}
	for _, match := range homeForm.FindAllStringSubmatch(text, -1) {
		add(match[1], "")
	}
	if len(forms) == 0 {
		return nil
	}
	all := regexp.MustCompile(`(?i)` + strings.Join(slices.Sorted(maps.Keys(forms)), "|"))
	all.Longest()
	return all
}

type scrubber struct {
	// numbers has the number of each identifier, whatever its case and punctuation.
	numbers map[string]int
	// octets has the stand-in for the last octet of each prefix of an IPv4 address, and used counts those given out.
	octets map[string]string
	used   map[string]int
}

// standIn writes an identifier's number over its letters and digits.
func (s scrubber) standIn(found string) string {
	key := notAlnum.ReplaceAllString(strings.ToLower(found), "")
	if s.numbers[key] == 0 {
		s.numbers[key] = len(s.numbers) + 1
	}
	out, n := []byte(found), s.numbers[key]
	for i := len(out) - 1; i >= 0; i-- {
		if !strings.ContainsRune(" .:-_/", rune(out[i])) {
			out[i], n = byte('0'+n%10), n/10
		}
	}
	return string(out)
}

// ipv4 keeps each octet's width, and keeps the addresses of one subnet together.
func (s scrubber) ipv4(address string) string {
	octets, prefix := strings.Split(address, "."), ""
	for i, octet := range octets {
		if s.octets[prefix+octet] == "" {
			width := prefix + "/" + strconv.Itoa(len(octet))
			least, count := []int{0, 10, 100}[len(octet)-1], []int{10, 90, 156}[len(octet)-1]
			s.used[width]++
			s.octets[prefix+octet] = strconv.Itoa(least + s.used[width]%count)
		}
		octets[i], prefix = s.octets[prefix+octet], prefix+octet+"."
	}
	return strings.Join(octets, ".")
}
