package collect

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bundles/record"
)

// PCIDevices is the folder of sysfs that lists the PCI bus.
const PCIDevices = "sys/bus/pci/devices"

var (
	addressForm = regexp.MustCompile(`^0{0,4}([0-9a-f]{4,8}:[0-9a-f]{2}:[01][0-9a-f]\.[0-7])$`)
	rootForm    = regexp.MustCompile(`^pci[0-9a-f]{4,8}:[0-9a-f]{2}$`)
)

// PCIAddress gives a bus ID in sysfs's form, or "" if it is none. Vendors'
// tools write upper case, and NVML pads the domain to eight digits.
func PCIAddress(id string) string {
	if match := addressForm.FindStringSubmatch(strings.ToLower(strings.TrimSpace(id))); match != nil {
		return match[1]
	}
	return ""
}

// BusEntry is a device on the PCI bus. Vendor, Device and Class are hex digits, as in record.PCIDevice.
type BusEntry struct{ Address, Vendor, Device, Class string }

// Is reports whether the device's class starts with these digits.
func (e BusEntry) Is(class string) bool { return strings.HasPrefix(e.Class, class) }

// Bus lists every PCI device, whether or not a driver has it.
func (m *Machine) Bus() []BusEntry {
	m.scan.Do(func() {
		for _, address := range m.Devices(record.GapPCI, "sys/bus", "pci/devices") {
			field := func(name string) string {
				return strings.TrimPrefix(m.Need(record.GapPCI, PCIDevices, address, name), "0x")
			}
			m.bus = append(m.bus, BusEntry{address, field("vendor"), field("device"), field("class")})
		}
	})
	return m.bus
}

// PCIDevice describes a device. It gives only the address if sysfs lacks the device.
//
// procfs/sysfs reads only the whole bus, and fails on the first odd file of any device. We must lose only that value.
func (m *Machine) PCIDevice(address string) record.PCIDevice {
	device := record.PCIDevice{Address: address}
	dir, err := filepath.EvalSymlinks(m.Path(PCIDevices, address))
	if address == "" || err != nil {
		return device
	}
	field := func(name string) string { return strings.TrimPrefix(m.Text(PCIDevices, address, name), "0x") }
	device.Vendor, device.Device, device.Class = field("vendor"), field("device"), field("class")
	device.NUMA = Whole(field("numa_node")) // -1 where the firmware does not say
	device.Link = m.pcieLink(address)
	if driver, err := os.Readlink(filepath.Join(dir, "driver")); err == nil {
		device.Driver = filepath.Base(driver)
	}
	for part := range strings.SplitSeq(filepath.Dir(dir), string(filepath.Separator)) {
		bridge := PCIAddress(part) != ""
		if bridge || rootForm.MatchString(part) {
			device.Path = append(device.Path, part)
		}
		if bridge && m.redirects(part) {
			device.ACS = append(device.ACS, part)
		}
	}
	ends := []string{address}
	if bridge := PCIAddress(filepath.Base(filepath.Dir(dir))); bridge != "" {
		ends = append(ends, bridge)
		if slot := m.pcieLink(bridge); slot != (record.PCIeLink{}) {
			device.Slot = &slot
		}
	}
	device.AER = m.aer(ends)
	return device
}

func (m *Machine) pcieLink(address string) record.PCIeLink {
	field := func(name string) string { return m.Text(PCIDevices, address, name) }
	return record.PCIeLink{
		Generation: linkGeneration(field("current_link_speed")), Width: LinkWidth(Whole(field("current_link_width"))),
		MaxGeneration: linkGeneration(field("max_link_speed")), MaxWidth: LinkWidth(Whole(field("max_link_width"))),
	}
}

// aer adds up both ends of a link, since each counts what it received. It is nil if neither counts.
func (m *Machine) aer(ends []string) *record.AER {
	var sum *record.AER
	for _, address := range ends {
		total := func(file, key string) *uint64 {
			return Scaled(Pairs(m.Text(PCIDevices, address, file), " ")[key], 1)
		}
		corrected := total("aer_dev_correctable", "total_err_cor")
		nonFatal := total("aer_dev_nonfatal", "total_err_nonfatal")
		fatal := total("aer_dev_fatal", "total_err_fatal")
		if corrected == nil || nonFatal == nil || fatal == nil {
			continue
		}
		if sum == nil {
			sum = &record.AER{}
		}
		sum.Correctable += *corrected
		sum.NonFatal += *nonFatal
		sum.Fatal += *fatal
	}
	return sum
}

// linkGeneration reads a speed such as "32.0 GT/s PCIe".
func linkGeneration(speed string) *int {
	rate, _, _ := strings.Cut(speed, " GT/s")
	rates := []string{"2.5", "5", "8", "16", "32", "64", "128"}
	return Positive(1 + slices.Index(rates, strings.TrimSuffix(rate, ".0")))
}

// LinkWidth drops 0, 63 and 255, which devices give when they have no link to report.
func LinkWidth(lanes *int) *int {
	if lanes == nil || *lanes > 32 {
		return nil
	}
	return Positive(*lanes)
}

func (m *Machine) redirects(bridge string) bool {
	const what = record.GapACS
	config, err := os.Open(m.Path(PCIDevices, bridge, "config"))
	if err != nil {
		m.Gap(what, err)
		return false
	}
	defer config.Close()
	if info, err := config.Stat(); err == nil && info.Size() <= extendedCapabilities {
		return false
	}
	on, err := acsRedirects(config)
	if errors.Is(err, io.EOF) { // the kernel shows other users the first 64 bytes only
		err = fs.ErrPermission
	}
	m.Gap(what, err)
	return on
}

// extendedCapabilities is where the list of extended capabilities starts in configuration space.
const extendedCapabilities = 0x100

// acsRedirects walks a bridge's extended capabilities to its ACS control word.
// It reads no other register, since reading some registers upsets some devices.
func acsRedirects(config io.ReaderAt) (bool, error) {
	const (
		acsID              = 0x000d
		requestRedirect    = 1 << 2
		completionRedirect = 1 << 3
		mostEntries        = 960 // as many as fit, since a damaged list can loop
	)
	var word [4]byte
	offset := int64(extendedCapabilities)
	for range mostEntries {
		if _, err := config.ReadAt(word[:], offset); err != nil {
			return false, err
		}
		header := binary.LittleEndian.Uint32(word[:])
		if header&0xffff == acsID {
			_, err := config.ReadAt(word[:2], offset+6)
			return err == nil && word[0]&(requestRedirect|completionRedirect) != 0, err
		}
		offset = int64(header >> 20 &^ 3)
		if offset < extendedCapabilities || header == 0xffffffff {
			break
		}
	}
	return false, nil
}

// SlotName gives the firmware's name for the slot of a PCI device, or "".
func (m *Machine) SlotName(address string) string {
	const dir = "sys/bus/pci/slots"
	names, _ := m.List(dir)
	for _, name := range names {
		if m.Text(dir, name, "address") == record.SlotOf(address) {
			return name
		}
	}
	return ""
}
