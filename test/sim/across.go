package sim

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/schedule"
	"github.com/gpu-acceptance/appliance/test/sim/bound"
	"github.com/gpu-acceptance/appliance/test/sim/kit"
)

// Fabric simulates the steps between nodes. Each node's fingerprint needs an address, which Connect gives.
type Fabric struct {
	Nodes []schedule.Node
	Seed  uint64
	// SlowPorts multiplies the rates through a port, named as in "gpu0007 mlx5_0:1".
	// SlowSenders does so only where it is the client.
	SlowPorts, SlowSenders map[string]float64
	// SlowNodes multiplies the rate of every collective and HPL that a node is in.
	SlowNodes map[string]float64
	// WrongNodes corrupt the results of those, and Firewalled nodes take no connection for the tcp test.
	WrongNodes, Firewalled map[string]bool
	// Scale, unless nil, plants a fault in a program that each node runs for itself.
	Scale func(node string, w Work) float64
	// Lost, unless nil, says whether a node is gone in a step.
	Lost func(step record.Step, node string) bool

	hosts   map[string]*record.Fingerprint
	elapsed float64
}

// Connect gives the nth server an address.
func Connect(host *record.Fingerprint, n int) {
	host.Interfaces = []record.Interface{{
		Name: "eno1", Addresses: []string{fmt.Sprintf("10.7.%d.%d/16", n/250, n%250+1)}, MTU: 1500, Default: true,
	}}
}

// Nodes gives n connected servers of one build, named by NodeName.
func Nodes(host *record.Fingerprint, n int) []schedule.Node {
	nodes := make([]schedule.Node, n)
	for i := range nodes {
		nodes[i] = schedule.Node{Name: NodeName(i + 1), Host: asServer(host, i+1)}
		Connect(nodes[i].Host, i+1)
	}
	return nodes
}

// Drive runs all that the machine plans. keep, unless nil, is given each attempt.
func (f *Fabric) Drive(m *schedule.Machine, session int, keep func(record.Attempt, map[string]record.Streams)) {
	for step, ok := m.Next(); ok; step, ok = m.Next() {
		attempt, streams := f.Attempt(step)
		attempt.Session = session
		if keep != nil {
			keep(attempt, streams)
		}
		m.Record(attempt, streams)
	}
}

func acrossFrom() time.Time { return time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC) }

// Attempt runs one step, and gives the streams by process.
func (f *Fabric) Attempt(step record.Step) (record.Attempt, map[string]record.Streams) {
	if f.hosts == nil {
		f.hosts = map[string]*record.Fingerprint{}
		for _, node := range f.Nodes {
			f.hosts[node.Name] = node.Host
		}
	}
	now := acrossFrom().Add(kit.Span(f.elapsed))
	random, carried := rand.New(rand.NewPCG(f.Seed,
		uint64(now.UnixNano()))), map[string]float64{} //nolint:gosec // noise, and no secret
	attempt := record.Attempt{
		Step: step, Number: 1, Session: 1, Started: now, Exits: make([]record.Exit, len(step.Processes)),
	}
	var names []string
	places := map[string][]int{}
	for i, process := range step.Processes {
		name := schedule.JobOf(process)
		places[name] = append(places[name], i)
		if len(places[name]) == 1 {
			names = append(names, name)
		}
	}
	streams, length := map[string]record.Streams{}, 0.1
	for _, name := range names {
		jobs := make([]kit.Job, len(places[name]))
		var program kit.Program
		for k, i := range places[name] {
			process := step.Processes[i]
			r := &run{host: f.hosts[process.Node], random: random, noise: 0.015, now: now, carried: carried}
			jobs[k], program = r.job(step, process, 1)
			jobs[k].Firewalled = f.Firewalled[process.Node]
		}
		gone := func(j kit.Job) bool { return f.Lost != nil && f.Lost(step, j.Process.Node) }
		cut := slices.ContainsFunc(jobs, gone)
		for k, out := range f.print(program, jobs) {
			j, exit := jobs[k], &attempt.Exits[places[name][k]]
			*exit = (record.Exit{Process: j.Process.Name, Ending: record.Interrupted, Why: "its partner failed"})
			if gone(j) {
				exit.Ending, exit.Why = record.Lost, "the connection to the node ended"
			}
			if cut {
				continue
			}
			if j.Process.Python != "" {
				out.Stdout = bound.Output(j.Process, now, out.Stdout)
			}
			if len(j.Process.Devices.GPUs) > 0 {
				out.Stderr = record.ProofPrefix + " " + strings.Join(uuids(j.Process), " ") + "\n" + out.Stderr
			}
			exit.Ending, exit.Why, exit.Code, exit.Access = record.Exited, "", &out.Code, access(j.Host, j.Process)
			exit.StartSeconds, exit.Seconds = milliseconds(0.001), milliseconds(out.Seconds+containerSeconds)
			streams[j.Process.Name], length = record.Streams{Stdout: out.Stdout,
				Stderr: out.Stderr}, max(length, out.Seconds+containerSeconds+0.01)
		}
	}
	attempt.Seconds, f.elapsed = milliseconds(length), f.elapsed+length+0.05
	return attempt, streams
}

func factor(of map[string]float64, key string) float64 {
	if value, planted := of[key]; planted {
		return value
	}
	return 1
}

func (f *Fabric) print(program kit.Program, jobs []kit.Job) []Output {
	first, last := jobs[0], jobs[len(jobs)-1]
	switch {
	case program.PrintPair != nil:
		if program.Port != nil {
			near, far := last.Process.Node+" "+program.Port(last), first.Process.Node+" "+program.Port(first)
			last.Scale = func(Work) float64 {
				return min(factor(f.SlowPorts, near), factor(f.SlowPorts, far), factor(f.SlowSenders, near))
			}
		}
		return program.PrintPair(first, last)
	case last.Process.Command[0] == bench.Launcher:
		return f.collective(program, bench.InRankOrder(jobs))
	}
	for i := range jobs {
		if node := jobs[i].Process.Node; jobs[i].Process.Python != "" {
			jobs[i].Group, jobs[i].Scale = jobs, func(Work) float64 { return factor(f.SlowNodes, node) }
			jobs[i].IsWrong = func(Work) bool { return f.WrongNodes[node] }
		}
	}
	var outputs []Output
	for _, j := range jobs {
		if f.Scale != nil {
			j.Scale = func(w Work) float64 { return f.Scale(j.Process.Node, w) }
		}
		outputs = append(outputs, program.Print(j))
	}
	return outputs
}

// collective takes the jobs in the order of their ranks, and gives outputs in the step's order.
func (f *Fabric) collective(program kit.Program, jobs []kit.Job) []Output {
	lead, scale, wrong, ranks := jobs[0], 1.0, false, 0
	for i, j := range jobs {
		scale, wrong = min(scale, factor(f.SlowNodes, j.Process.Node)), wrong || f.WrongNodes[j.Process.Node]
		for _, port := range j.NCCLPorts() {
			scale = min(scale, factor(f.SlowPorts, j.Process.Node+" "+port))
		}
		ranks += ranksOf(lead, i)
	}
	lead.Group, lead.Scale, lead.IsWrong = jobs, func(Work) float64 { return scale }, func(Work) bool { return wrong }
	whole, outputs, rank := program.Print(lead), make([]Output, len(jobs)), 0
	for i, j := range jobs {
		var said strings.Builder
		for range ranksOf(lead, i) {
			fmt.Fprintf(&said, bench.RankLine+"\n", strconv.Itoa(rank), strconv.Itoa(ranks), j.Process.Node)
			rank++
		}
		outputs[i] = Output{Stderr: said.String() + j.NCCLDebug(j.NCCLPorts()), Seconds: whole.Seconds}
	}
	outputs[0].Stdout, outputs[0].Code = whole.Stdout, whole.Code
	return append(outputs[1:], outputs[0])
}

// ranksOf reads the number of ranks of the ith node from the launcher's command: "lead NODE RANKS ADDRESS=RANKS...".
func ranksOf(lead kit.Job, i int) int {
	word := lead.Process.Command[3+i]
	ranks, _ := strconv.Atoi(word[strings.LastIndexByte(word, '=')+1:])
	return ranks
}
