package nccl

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// debug is what NCCL itself said, with NCCL_DEBUG set.
type debug struct {
	// using is the last line that listed ports.
	using   string
	version string
	// networks are those that it would use between nodes, and transports those that it did connect by.
	networks, transports []string
	// algorithms are those that it chose for a call.
	algorithms []string
	// ports are the RDMA ports that it found.
	ports         []string
	nvlsChannels  string
	warning       string
	noP2P, noSHM  bool
	socketChannel bool
}

var (
	transportName = regexp.MustCompile(`^(P2P|SHM|direct|NET/[A-Za-z][\w ]*?|COLLNET/\w+)(?:[/ ]|$)`)
	portName      = regexp.MustCompile(`([\w.-]+:\d+)/(?:IB|RoCE)`)
	stampAtEnd    = regexp.MustCompile(`\[[\d: .T-]+\] *$`)
)

// cutDebug splits "host:12:34 [0] NCCL INFO text" into what comes up to the end of the host's name, and "INFO text".
func cutDebug(line string) (before, message string, ok bool) {
	if version, ok := strings.CutPrefix(line, "NCCL version "); ok {
		return "", "INFO NCCL version " + version, true
	}
	head, message, _ := strings.Cut(line, " NCCL ")
	if !strings.HasPrefix(message, "INFO") && !strings.HasPrefix(message, "WARN") &&
		!strings.HasPrefix(message, "TRACE") {
		return "", "", false
	}
	if device := strings.LastIndex(head, " ["); device >= 0 {
		head = head[:device]
	}
	for range 2 {
		head = strings.TrimSuffix(strings.TrimRight(head, "0123456789"), ":")
	}
	return head, message, true
}

// withoutHost gives the part of a row that a debug line was glued to. Only the
// list of ranks tells where a number ends and a host's name begins; failing that,
// the whole word goes, and the row comes out short.
func (r *run) withoutHost(before string) string {
	word := strings.LastIndexByte(before, ' ') + 1
	end := word
	for i := word; i < min(len(before), word+20); i++ {
		if r.hosts[before[i:]] {
			end = i
			break
		}
	}
	before = strings.TrimSpace(before[:end])
	if strings.HasSuffix(before, "]") {
		before = strings.TrimSpace(stampAtEnd.ReplaceAllString(before, ""))
	}
	return before
}

func (d *debug) line(message string) {
	level, message, _ := strings.Cut(message, " ")
	if _, via, ok := strings.Cut(message, " via "); ok && level == "INFO" {
		if m := transportName.FindStringSubmatch(via); m != nil {
			transport := strings.Replace(m[1], "direct", "SHM", 1)
			if strings.Contains(via, "/GDRDMA") {
				transport += "/GDRDMA"
			}
			d.socketChannel = d.socketChannel || strings.HasPrefix(transport, "NET/Socket")
			note(&d.transports, transport)
		}
		return
	}
	if version, ok := strings.CutPrefix(message, "NCCL version "); ok {
		d.version = version
	} else if network, ok := strings.CutPrefix(message, "Using network "); ok {
		note(&d.networks, network)
	} else if _, choice, ok := strings.Cut(message, " Bytes -> Algo "); ok {
		algorithm, _, _ := strings.Cut(choice, " ")
		note(&d.algorithms, algorithmName(algorithm))
	} else if before, _, ok := strings.Cut(message, " nvls channels"); ok {
		d.nvlsChannels = before[strings.LastIndexByte(before, ' ')+1:]
	}
	switch {
	case level == "WARN" && d.warning == "":
		d.warning = message
	case message == d.using: // every rank of a node prints the same
	case strings.HasPrefix(message, "NET/IB : Using"):
		d.using = message
		for _, m := range portName.FindAllStringSubmatch(message, -1) {
			note(&d.ports, m[1])
		}
	case strings.HasPrefix(message, "NCCL_P2P_DISABLE set by environment to 1"),
		strings.HasPrefix(message, "NCCL_P2P_LEVEL set by environment to LOC"):
		d.noP2P = true
	case strings.HasPrefix(message, "NCCL_SHM_DISABLE set by environment to 1"):
		d.noSHM = true
	}
}

// note keeps a sorted set, of a size that no real host reaches.
func note(set *[]string, word string) {
	if i, found := slices.BinarySearch(*set, word); !found && len(*set) < 256 {
		*set = slices.Insert(*set, i, word)
	}
}

// dotted writes a version code such as 22803 as 2.28.3. Codes before 2.9 have four digits.
func dotted(code string) string {
	switch n := whole(code); {
	case n <= 0:
		return ""
	case n < 10000:
		return fmt.Sprintf("%d.%d.%d", n/1000, n/100%10, n%100)
	default:
		return fmt.Sprintf("%d.%d.%d", n/10000, n/100%100, n%100)
	}
}
