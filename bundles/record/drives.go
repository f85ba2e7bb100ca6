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
