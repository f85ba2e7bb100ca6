// Package record holds the types that a bundle's members are made of.
//
// A value that could not be read is nil or empty, never zero. Every field is
// part of the stored format: add fields, and never rename or retype one.
package record

import (
	"fmt"
	"path"
	"strings"
)

// Members that every node bundle has.
const (
	SuiteMember   = "suite.yaml"
	RunMember     = "run.json"
	ResultsMember = "results.json"
)

// MaxStream is how many bytes of one process's stdout, or its stderr, are kept.
const MaxStream = 64 << 20

// Members gives read access to the members of a bundle, or of a run that has
// not been sealed yet.
type Members interface {
	// Names lists the members.
	Names() []string
	// Read returns one whole member. The error wraps fs.ErrNotExist if there is none.
	Read(name string) ([]byte, error)
}

// FingerprintMember names the nth fingerprint of a run, counted from 1.
func FingerprintMember(n int) string { return fmt.Sprintf("host/%d/fingerprint.json", n) }

// KernelLogMember names the kernel log lines that go with the nth fingerprint.
func KernelLogMember(n int) string { return fmt.Sprintf("host/%d/kernel.log", n) }

// RawMember names a file of raw output that goes with the nth fingerprint, such as "ascend/info.stdout".
func RawMember(n int, name string) string { return fmt.Sprintf("host/%d/%s", n, name) }

// SensorsMember names the telemetry of a session that Session.Across marks, and that opens with the nth fingerprint.
func SensorsMember(n int) string { return fmt.Sprintf("host/%d/telemetry.csv", n) }

// AttemptDir names the folder of one attempt at a step.
type AttemptDir string

// DirOf names the folder of a step's nth attempt, counted from 1.
func DirOf(step string, n int) AttemptDir { return AttemptDir(fmt.Sprintf("steps/%s/%d", step, n)) }

// Record names the member that holds the Attempt.
func (d AttemptDir) Record() string { return path.Join(string(d), "step.json") }

// IsAttempt reports whether a member holds an Attempt, on one host or between nodes.
func IsAttempt(member string) bool {
	return strings.HasPrefix(member, "steps/") && strings.HasSuffix(member, "/step.json")
}

// CountAttempts counts the members that hold an Attempt.
func CountAttempts(members []string) (count int) {
	for _, member := range members {
		if IsAttempt(member) {
			count++
		}
	}
	return count
}

// Telemetry names the member that holds the sensor samples.
func (d AttemptDir) Telemetry() string { return path.Join(string(d), "telemetry.csv") }

// Stdout names the member that holds a process's standard output.
func (d AttemptDir) Stdout(process string) string { return path.Join(string(d), process+".stdout") }

// Stderr names the member that holds a process's standard error.
func (d AttemptDir) Stderr(process string) string { return path.Join(string(d), process+".stderr") }
