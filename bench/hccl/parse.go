package hccl

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
)

// All ranks print to one stream, so a line of theirs may stand anywhere in another.
var (
	commandForm = regexp.MustCompile(`\s-np?\s+(\d{1,6})\s.*\b([a-z_]+)` + suffix + `\s`)
	openingForm = regexp.MustCompile(`the minbytes is (\d{1,15}), maxbytes is (\d{1,15}), iters is (\d{1,9}),`)
	// The program says aveg_time, and its manual avg_time.
	headingForm = regexp.MustCompile(
		`^data_size\(Bytes\):\s*\|\s*ave?g_time\(us\):\s*\|\s*alg_bandwidth\(GB/s\):\s*\|\s*check_result:$`)
	rowForm   = regexp.MustCompile(`^(\d{1,15})\s*\|\s*(\S+)\s*\|\s*(\S+)\s*\|\s*(success|failed|NULL)$`)
	wrongForm = regexp.MustCompile(`local rank_id (\d{1,9}), check result failed|total err is \d|\|\s*failed$`)
	errorForm = regexp.MustCompile(`(?:acl|hccl) interface return err.*|This is an error in.*|` +
		`hccl_op_base execute failed|Process \d+ \w+ failed.*|^Error: ?.*`)
)

// run is the output from one opening line to the next.
type run struct {
	// collective and ranks are known only from the command: the output names neither.
	collective string
	ranks      int

	opened, headed bool
	first, last    int64
	iterations     int64
	rows           []row
	// wrong is set by any sign of a wrong result, and wrongRanks lists the ranks that owned up.
	wrong      bool
	wrongRanks []int
	// failure is the first error, and unread the first line that looks like a row and is none.
	failure, unread string
}

type row struct {
	size          int64
	micros, algbw string
	check         string
}

func whole(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

// parse gives at least one run.
func parse(lines []string) []*run {
	r := &run{}
	runs := []*run{r}
	for _, line := range lines {
		line = strings.TrimSpace(line)
		command, opening := commandForm.FindStringSubmatch(line+" "), openingForm.FindStringSubmatch(line)
		if r.opened && (command != nil || opening != nil) {
			r = &run{}
			runs = append(runs, r)
		}
		switch {
		case command != nil:
			r.ranks, r.collective = int(whole(command[1])), command[2]
		case opening != nil:
			r.opened, r.first, r.last, r.iterations = true, whole(opening[1]), whole(opening[2]), whole(opening[3])
		default:
			r.read(line)
		}
	}
	return runs
}

func (r *run) read(line string) {
	for _, found := range wrongForm.FindAllStringSubmatch(line, -1) {
		r.wrong = true
		if rank := int(whole(found[1])); found[1] != "" && !slices.Contains(r.wrongRanks, rank) {
			r.wrongRanks = append(r.wrongRanks, rank)
		}
	}
	if r.failure == "" {
		r.failure = errorForm.FindString(line)
	}
	switch cells := rowForm.FindStringSubmatch(line); {
	case headingForm.MatchString(line):
		r.headed = true
	case cells != nil && r.headed:
		r.rows = append(r.rows, row{whole(cells[1]), cells[2], cells[3], cells[4]})
	case r.unread == "" && bench.StartsWithDigit(line) && strings.Contains(line, "|"):
		r.unread = line
	}
}
