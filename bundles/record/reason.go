package record

// Reason tells the findings of one Code apart, where some rule depends on the difference.
// It is not stored: every reader works the findings out again.
type Reason string

// The reasons of the findings that come from a benchmark's output.
const (
	// ReasonWrongResult is a computed value that differs from the right one.
	ReasonWrongResult Reason = "wrong-result"
	// ReasonWrongSM is an SM whose results differ from those of the GPU's other SMs.
	ReasonWrongSM Reason = "wrong-sm"
	// ReasonThrottled is a GPU that heat or the power brake slowed under load.
	ReasonThrottled Reason = "throttled"
	// ReasonSockets is traffic that went over TCP where it should have used RDMA.
	ReasonSockets Reason = "sockets"
	// ReasonNoGPUDirect is NCCL traffic that went through an adapter by way of host memory, without GPUDirect RDMA.
	ReasonNoGPUDirect Reason = "no-gpudirect"
	// ReasonFiguresDisagree is a printed figure that does not follow from the others in the log.
	ReasonFiguresDisagree Reason = "figures-disagree"
)

// ReasonUncorrectable is an error of memory or of a processor that the hardware could not correct.
const ReasonUncorrectable Reason = "uncorrectable"

// IsUncorrectable is true of a failure that comes from such an error.
func (f Finding) IsUncorrectable() bool {
	return f.Status == Fail && (f.Reason == ReasonUncorrectable || f.Code == "ecc-uncorrectable")
}

// IsWrongResult is true of a failure that comes from a wrong result.
func (f Finding) IsWrongResult() bool {
	return f.Status == Fail && (f.Reason == ReasonWrongResult || f.Reason == ReasonWrongSM)
}
