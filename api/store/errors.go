package store

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"

	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/audit"
	"github.com/gpu-acceptance/appliance/internal/report"
)

// The errors that a caller can act on.
var (
	ErrNotFound = errors.New("not in the store")
	ErrInUse    = errors.New("another server is using this store")
	ErrFull     = errors.New("the server's disk is full")
	ErrQuery    = errors.New("bad query")
	// ErrUpload wraps the error of the reader that was given to Add.
	ErrUpload = errors.New("the upload did not arrive whole")
)

// Why a bundle is refused.
const (
	Damaged   = "damaged"
	Untrusted = "untrusted"
	// Breach is whole and trusted, but its audit found a breach.
	Breach = "breach"
	Newer  = "newer-format"
)

// Refusal is the error for a bundle that gives no verdict.
type Refusal struct {
	Reason string
	Detail string
	// Audit is nil for a newer format.
	Audit *audit.Assessment
}

func (r *Refusal) Error() string { return r.Detail }

func refuse(result *audit.Assessment) *Refusal {
	r := &Refusal{Reason: Breach, Detail: report.AuditHeadline(result), Audit: result}
	switch breach := result.Breach(); {
	case breach == nil:
	case breach.Code == "damaged":
		r.Reason, r.Detail = Damaged, breach.Message
	case result.Stranger != nil:
		r.Reason, r.Detail = Untrusted, "the bundle is intact, but its node "+result.Stranger.Node+
			" has a signer not yet trusted. If the vendor confirms this fingerprint by another route, "+
			"run on the server: "+app.TrustNodeAdvice("BUNDLE", result.Stranger.Signer)
	case breach.Code == "signer-untrusted":
		signer := *result.Signer
		r.Reason, r.Detail = Untrusted, "the bundle is intact, signer not yet trusted. "+
			"If the vendor confirms this fingerprint by another route, run on the server: "+
			"appliance keys trust --from-bundle BUNDLE --fingerprint "+signer.Fingerprint+" --name vendor --role vendor"
	default:
		r.Detail += ": " + breach.Message
	}
	return r
}

// explain marks a lack of room as ErrFull.
func explain(err error) error {
	const handleDiskFull, diskFull = 39, 112 // on Windows
	errno, _ := errors.AsType[syscall.Errno](err)
	onWindows := runtime.GOOS == "windows" && (errno == handleDiskFull || errno == diskFull)
	if errno == syscall.ENOSPC || errno == syscall.EDQUOT || onWindows {
		return fmt.Errorf("%w; free some space there and try again: %w", ErrFull, err)
	}
	return err
}
