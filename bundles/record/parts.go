package record

// Cause tells what kind of fix a finding needs.
type Cause string

// The causes. A finding about the run itself, such as a missing image, has none.
const (
	// CauseHardware is repaired by reseating or replacing a part.
	CauseHardware Cause = "hardware"
	// CauseConfiguration is repaired by a setting, a driver, firmware or a service.
	CauseConfiguration Cause = "configuration"
	// CauseOrder is a delivery that differs from what was ordered.
	CauseOrder Cause = "order"
)

// OrderLine is one item of a suite's expect block, beside what was delivered.
type OrderLine struct {
	// Item is the item's path in the block, such as "gpu.count".
	Item      string `json:"item"`
	Ordered   string `json:"ordered"`
	Delivered string `json:"delivered"`
	Status    Status `json:"status"`
}

// Kinds of part.
const (
	PartGPU = "gpu"
	PartNPU = "npu"
	// PartAccelerator is one of Fingerprint.Devices, and PartComponent a part that a source of facts lists.
	PartAccelerator = "accelerator"
	PartComponent   = "component"
	PartAdapter     = "adapter"
	PartPort        = "port"
	PartSocket      = "socket"
	PartNUMA        = "numa"
	PartDisk        = "disk"
	// PartHost stands for the machine as a whole.
	PartHost = "host"
)

// Diagnosis joins the symptoms of one part that have one kind of cause.
type Diagnosis struct {
	Status Status `json:"status"`
	Cause  Cause  `json:"cause"`
	Kind   string `json:"kind"`
	// ID is the part as labels name it: a PCI address, "mlx5_0:1", a number. It is empty for the host.
	ID string `json:"id,omitempty"`
	// Name is the part as people name it: "GPU 3 (serial 1652, 0000:5d:00.0)".
	Name    string `json:"name"`
	Serial  string `json:"serial,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"mend,omitempty"`
	// Findings are the symptoms, as indexes into Results.Findings.
	Findings []int `json:"findings"`
	// Quoted are those of Findings whose whole message is a part of Message.
	Quoted []int `json:"-"`

	// These are Name, Message and Fix in a form that can be translated.
	NamePhrase, Phrase, FixPhrase *Phrase `json:"-"`
}
