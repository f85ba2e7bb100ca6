package record

import (
	"regexp"
	"strings"
)

// The kinds of drive. DriveSSD is a solid-state drive on SATA or SAS.
const (
	DriveNVMe = "NVMe"
	DriveSSD  = "SSD"
	DriveHDD  = "HDD"
)

var (
	namespaceForm = regexp.MustCompile(`^(nvme\d+)n\d+$`)
	nodeForm      = regexp.MustCompile(`^(?:nvme\d{1,4}n\d{1,4}|sd[a-z]{1,3})$`)
	// volumeForm finds the volumes of RAID controllers and hypervisors. Many claim to rotate, whatever lies behind.
	volumeForm = regexp.MustCompile(`(?i)raid|logical|virtual|volume|qemu|` +
		`\b(perc|(dell)?boss|avago|lsi|broadcom|adaptec|areca|mr\d{4}|smc\d{4}|vd)\b`)
)

// Kind gives the kind of drive, or "" if the record does not tell.
func (d Disk) Kind() string {
	switch {
	// A tri-mode adapter shows an NVMe drive as a SCSI disk of this vendor.
	case namespaceForm.MatchString(d.Name), strings.EqualFold(d.Vendor, DriveNVMe):
		return DriveNVMe
	case d.Rotational == nil, !strings.HasPrefix(d.Name, "sd"), volumeForm.MatchString(d.Vendor + " " + d.Model):
		return ""
	case *d.Rotational:
		return DriveHDD
	}
	return DriveSSD
}

// Drives lists the disks, with the namespaces of an NVMe drive joined into one.
func (f *Fingerprint) Drives() []Disk {
	var drives []Disk
	at := map[string]int{}
	for _, disk := range f.Disks {
		key := namespaceForm.ReplaceAllString(disk.Name, "$1") + " " + disk.Serial
		i, seen := at[key]
		if !seen || !namespaceForm.MatchString(disk.Name) {
			at[key], drives = len(drives), append(drives, disk)
		} else if drives[i].Bytes != nil && disk.Bytes != nil {
			drives[i].Bytes = new(*drives[i].Bytes + *disk.Bytes)
		}
	}
	return drives
}

// Outside reports whether the disk is known to be no part of the server.
func (d Disk) Outside() bool { return d.External != nil && *d.External }

// Physical reports whether the disk is known to be a drive in the server, as opposed to a volume.
func (d Disk) Physical() bool {
	// Amazon's bare-metal hosts show network volumes as NVMe drives.
	if d.Outside() || !nodeForm.MatchString(d.Name) || d.Model == "Amazon Elastic Block Store" {
		return false
	}
	return d.PCI != nil || d.Kind() != "" && !namespaceForm.MatchString(d.Name)
}

// Disk returns the disk with this name, or nil.
func (f *Fingerprint) Disk(name string) *Disk {
	for i := range f.Disks {
		if f.Disks[i].Name == name {
			return &f.Disks[i]
		}
	}
	return nil
}

// DriveHealth is an NVMe drive's SMART / Health Information log.
type DriveHealth struct {
	// Unread says why the log could not be read. All other fields are then zero.
	Unread DriveFailure `json:"unread,omitempty"`
	// CriticalWarning has a bit for each fault that the drive reports now.
	CriticalWarning uint8 `json:"critical_warning"`
	// Celsius is nil if the drive gives no temperature.
	Celsius *int `json:"temperature,omitempty"`
	// Spare and SpareThreshold are in percent of the spare blocks, and Wear in percent of the rated life.
	Spare          int    `json:"spare"`
	SpareThreshold int    `json:"spare_threshold"`
	Wear           int    `json:"wear"`
	Hours          uint64 `json:"power_on_hours"`
	WrittenBytes   uint64 `json:"written_bytes"`
	MediaErrors    uint64 `json:"media_errors"`
	LogEntries     uint64 `json:"error_log_entries"`
}

// DriveFailure says why a drive's health is unknown.
type DriveFailure string

// The failures. Only DriveSilent tells of a fault in the drive.
const (
	DriveDenied DriveFailure = "denied"
	DriveSilent DriveFailure = "no-answer"
	DriveNoLog  DriveFailure = "no-log"
)

// KnownHealth is Health if the log was read, and otherwise nil.
func (d Disk) KnownHealth() *DriveHealth {
	if d.Health == nil || d.Health.Unread != "" {
		return nil
	}
	return d.Health
}
