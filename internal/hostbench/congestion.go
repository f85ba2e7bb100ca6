package hostbench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"time"
)

// congestion is one port's part in the congestion test. It sends to one other port: as a probe, which measures,
// or as part of the flood. All ports pass the same barriers, which order the phases with no common clock:
//
//	start | quiet latency | quiet bandwidth | flood begins | loaded latency | loaded bandwidth | flood's last sample | end
type congestion struct {
	// listen is where it takes connections, and lead is where the barriers are kept.
	listen, lead netip.AddrPort
	// members is set on the lead, and counts the lead too.
	members int
	floods  bool
	// Its traffic is perftest's, or else TCP to this address.
	to   netip.AddrPort
	rdma perftest
}

// traffic is what goes over the network under test.
type traffic interface {
	// probe runs the test "latency" or "bandwidth", and gives the fields of its result.
	probe(ctx context.Context, test string) (event, error)
	// flood sends until it fails or ctx ends, and reports the rate that arrived about once a second.
	flood(ctx context.Context, sample func(gbps float64)) error
}

func (g *congestion) flags(flags *flag.FlagSet) {
	flags.TextVar(&g.listen, "listen", netip.AddrPort{}, "address and port to listen on")
	flags.TextVar(&g.lead, "lead", netip.AddrPort{}, "address and port of the lead")
	flags.IntVar(&g.members, "members", 0, "on the lead, the number of processes")
	flags.BoolVar(&g.floods, "flood", false, "flood, and measure nothing")
	flags.TextVar(&g.to, "to", netip.AddrPort{}, "address and port to send to over TCP")
	flags.Func("server", "a perftest server to start", g.rdma.servers.add)
	flags.Func("client", "a perftest client, in the order of the phases", g.rdma.clients.add)
}

func (g *congestion) run(c common, emit func(event)) error {
	if !g.lead.IsValid() || g.to.IsValid() == (len(g.rdma.clients) > 0) {
		return errors.New("give --lead, and either --to or --client")
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	if g.listen.IsValid() {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(g.listen))
		if err != nil {
			return err
		}
		// The lead stays until it has let the others through the last barrier.
		done := serve(ctx, listener, g.members)
		defer func() { stop(); <-done }()
	}
	var t traffic = tcpFlow{g.to, c.duration()}
	if !g.to.IsValid() {
		t = &g.rdma
		if err := g.rdma.serve(ctx); err != nil {
			return err
		}
	}
	conn, err := call(ctx, g.lead, callBarrier)
	if err != nil {
		return err
	}
	defer conn.Close()
	b, part := barrier{conn}, probe
	if g.floods {
		part = flood
	}
	if err = part(ctx, t, b, emit); err == nil {
		err = b.pass(1)
	}
	if errors.Is(err, errAbandoned) {
		emit(event{"event": "abandoned"})
	}
	return err
}

func probe(ctx context.Context, t traffic, b barrier, emit func(event)) error {
	for _, load := range []string{"quiet", "loaded"} {
		if err := b.pass(1); err != nil {
			return err
		}
		began := time.Now()
		for _, test := range []string{"latency", "bandwidth"} {
			result, err := t.probe(ctx, test)
			if err != nil {
				return fmt.Errorf("%s %s: %w", load, test, err)
			}
			result["event"], result["load"], result["test"] = "probe", load, test
			result["at"] = time.Since(began).Seconds()
			emit(result)
			if err := b.pass(1); err != nil {
				return err
			}
		}
	}
	return nil
}

// flood prints its samples, and then the span that holds the loaded phase of every probe.
func flood(ctx context.Context, t traffic, b barrier, emit func(event)) error {
	// perftest prints a sample some tenths of a second after it took it.
	const barriersOfAPhase, sampleLag = 3, 0.5
	if err := b.pass(barriersOfAPhase); err != nil {
		return err
	}
	began := time.Now()
	samples, stopped, passed := make(chan float64), make(chan error, 1), make(chan error, 1)
	go func() {
		stopped <- t.flood(ctx, func(gbps float64) {
			select {
			case samples <- gbps:
			case <-ctx.Done():
			}
		})
	}()
	var from, to float64
	for {
		select {
		case err := <-stopped:
			return fmt.Errorf("the flood stopped: %w", err)
		case err := <-passed:
			if err != nil {
				return err
			}
			to = time.Since(began).Seconds()
		case gbps := <-samples:
			at := time.Since(began).Seconds()
			emit(event{"event": "flood", "at": at, "gbps": gbps})
			switch {
			case to > 0 && at > to+sampleLag:
				emit(event{"event": "loaded", "from": from, "to": to})
				return nil
			case from == 0 && gbps > 0:
				from = at
				go func() { passed <- b.pass(barriersOfAPhase) }()
			case from == 0 && at > patience.Seconds():
				return errors.New("nothing of the flood arrived")
			}
		}
	}
}
