package hostbench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// perftest is the traffic of the congestion test over RDMA. The plan gives its commands.
type perftest struct{ servers, clients commands }

type commands [][]string

func (c *commands) add(line string) error {
	words := strings.Fields(line)
	if len(words) == 0 {
		return errors.New("it is empty")
	}
	*c = append(*c, words)
	return nil
}

// serve starts all the servers. Each sleeps until its client comes, and its failure shows as that client's.
func (p *perftest) serve(ctx context.Context) error {
	for _, words := range p.servers {
		server := exec.CommandContext(ctx, words[0], words[1:]...)
		server.Stderr = os.Stderr
		if err := server.Start(); err != nil {
			return err
		}
		go func() { _ = server.Wait() }()
	}
	return nil
}

// next runs the next client, and gives its standard error. It tries again while the server is not yet listening.
func (p *perftest) next(ctx context.Context, stdout io.Writer) (string, error) {
	if len(p.clients) == 0 {
		return "", errors.New("there is no --client for it")
	}
	words := p.clients[0]
	p.clients = p.clients[1:]
	for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		var stderr strings.Builder
		client := exec.CommandContext(ctx, words[0], words[1:]...)
		client.Stdout, client.Stderr = stdout, &stderr
		err := client.Run()
		if err == nil {
			return stderr.String(), nil
		}
		if !strings.Contains(stderr.String(), "Couldn't connect to") || time.Since(began) > patience {
			return "", fmt.Errorf("%s: %w: %s", words[0], err, strings.Join(strings.Fields(stderr.String()), " "))
		}
	}
}

func (p *perftest) probe(ctx context.Context, _ string) (event, error) {
	var stdout strings.Builder
	stderr, err := p.next(ctx, &stdout)
	return event{"stdout": stdout.String(), "stderr": stderr}, err
}

func (p *perftest) flood(ctx context.Context, sample func(gbps float64)) error {
	_, err := p.next(ctx, &floodRows{sample: sample, last: time.Now()})
	return cmp.Or(err, errors.New("perftest ended by itself"))
}

// floodRow has the size, the iterations, two bandwidths, and millions of messages a second.
var floodRow = regexp.MustCompile(`(?m)^ *(\d{1,10}) +(\d{1,19}) +\S+ +\S+[ \t]+(\d{1,9}\.\d{6})`)

// floodRows reads the output of --run_infinitely. A row counts at once, since its newline comes only with the next.
type floodRows struct {
	sample func(gbps float64)
	line   []byte
	last   time.Time
}

func (r *floodRows) Write(data []byte) (int, error) {
	r.line = append(r.line, data...)
	for _, row := range floodRow.FindAllSubmatch(r.line, -1) {
		size, _ := strconv.ParseFloat(string(row[1]), 64)
		messages, _ := strconv.ParseFloat(string(row[2]), 64)
		rate, _ := strconv.ParseFloat(string(row[3]), 64)
		// On a busy CPU perftest may fail to time the row. It then gives a rate of 0, and its count still holds.
		if rate == 0 {
			rate = messages / 1e6 / max(time.Since(r.last).Seconds(), 1)
		}
		r.last = time.Now()
		r.sample(size * rate * 8 / 1e3)
	}
	if r.line = r.line[bytes.LastIndexByte(r.line, '\n')+1:]; floodRow.Match(r.line) {
		r.line = nil
	}
	return len(data), nil
}
