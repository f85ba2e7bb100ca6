package report

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/text"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suite junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Timestamp string      `xml:"timestamp,attr,omitempty"`
	Hostname  string      `xml:"hostname,attr"`
	Cases     []junitCase `xml:"testcase"`

	names map[string]int
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Text    string `xml:",chardata"`
}

// plainJUnit also breaks up "[[ATTACHMENT|path]]", which makes Jenkins and GitLab publish that file.
func plainJUnit(s string) string {
	return strings.ReplaceAll(text.Safe(s), "[ATTACHMENT", "[ ATTACHMENT")
}

// add makes what is incomplete an error, since a skipped test looks green.
func (s *junitSuite) add(class, name string, status record.Status, message, fix string) {
	c := junitCase{Class: plainJUnit(s.Hostname + "." + class), Name: plainJUnit(name)}
	// GitLab keeps only one of the cases that share a name.
	key := c.Class + " " + c.Name
	s.names[key]++
	if s.names[key] > 1 {
		c.Name = fmt.Sprintf("%s #%d", c.Name, s.names[key])
	}
	problem := &junitProblem{
		Message: plainJUnit(message), Type: plainJUnit(string(status)),
		Text: text.Join("\n", plainJUnit(message), plainJUnit(fix)),
	}
	s.Tests++
	switch status.Verdict() {
	case record.VerdictPass:
		c.Output = text.Join(": ", problem.Type, problem.Text)
	case record.VerdictFail:
		c.Failure = problem
		s.Failures++
	default:
		c.Error = problem
		s.Errors++
	}
	s.Cases = append(s.Cases, c)
}

func (l locale) junit(r *Report) junitSuite {
	s := junitSuite{junitCounts: junitCounts{Name: plainJUnit(r.Suite)}, Hostname: "cluster", names: map[string]int{}}
	if r.assessment.Kind == "" {
		s.Hostname = plainJUnit(cmp.Or(r.assessment.Host, "host"))
	}
	if sessions := r.sessions(); len(sessions) > 0 {
		s.Timestamp = sessions[0].Started.UTC().Format("2006-01-02T15:04:05")
	}
	b := l.banner(r)
	details := text.Join(" ", b.Covers, text.Join(" ", b.Reasons...), l.say("Bundle ID"), r.Bundle.ID)
	s.add("verdict", "verdict", b.Status, b.Verdict+": "+b.Answer, details)
	for _, replay := range r.Replays {
		s.add("verdict", text.Join(" ", "replay", replay.Node), replay.status(), l.replayResult(replay), "")
	}
	if r.cluster != nil {
		l.addCluster(&s, r.cluster)
		return s
	}
	for _, p := range r.Parts {
		message := l.tell(p.Name, p.NamePhrase) + ": " + l.tell(p.Message, p.Phrase)
		s.add("parts", text.Join(" ", p.Kind, p.ID, string(p.Cause)), p.Status, message, l.tell(p.Fix, p.FixPhrase))
	}
	l.addResults(&s, r.Results)
	return s
}

// addResults adds a case for each order item, step and finding.
func (l locale) addResults(s *junitSuite, r record.Results) {
	for _, line := range r.Order {
		s.add("order", line.Item, line.Status,
			l.say("%s: ordered %s, delivered %s", line.Item, line.Ordered, l.word(orUnknown(line.Delivered))), "")
	}
	for _, step := range r.Steps {
		s.add(step.Benchmark, step.ID, step.Status, step.Title, "")
	}
	for _, f := range r.Findings {
		// A limit keeps its name whether it is met or missed, so that a server can follow it from run to run.
		name := f.Code
		if f.Check != nil {
			name = text.Join(" ", f.Check.Metric, string(f.Check.Basis))
		}
		s.add(cmp.Or(f.Benchmark, "host"), text.Join(" ", name, readable(f.Labels)), f.Status,
			l.tell(f.Message, f.Phrase), l.tell(f.Fix, f.FixPhrase))
	}
}

func writeJUnit(out *bytes.Buffer, s junitSuite) error {
	data, err := xml.MarshalIndent(junitReport{junitCounts: s.junitCounts, Suite: s}, "", "  ")
	fmt.Fprintf(out, "%s%s\n", xml.Header, data)
	return err
}
