package record

// Adapter is one RDMA device. A fingerprint sorts them by PCI address, then name.
type Adapter struct {
	Name string `json:"name"` // "mlx5_0"
	// PCI is nil for a software device such as Soft-RoCE.
	PCI      *PCIDevice `json:"pci,omitempty"`
	GUID     string     `json:"guid,omitempty"`
	Firmware string     `json:"firmware,omitempty"`
	Board    string     `json:"board,omitempty"`
	Type     string     `json:"type,omitempty"`
	// Slot is the firmware's name for its PCIe slot.
	Slot string `json:"slot,omitempty"`
	// Verbs is its node under /dev/infiniband, such as "uverbs3".
	Verbs string `json:"verbs,omitempty"`
	// Management marks an adapter that only manages NVSwitches and carries no data.
	Management bool   `json:"management,omitempty"`
	Ports      []Port `json:"ports"`
}

// Link layers, and the state of a port that can carry traffic.
const (
	InfiniBand = "infiniband"
	Ethernet   = "ethernet"
	PortActive = "active"
)

// Port is one port of an adapter.
type Port struct {
	Number    int    `json:"number"`
	GUID      string `json:"guid,omitempty"`
	LinkLayer string `json:"link_layer,omitempty"`
	// State and PhysicalState are the kernel's words in lower case: "active",
	// "init" or "down"; "linkup", "polling" or "disabled".
	State         string   `json:"state,omitempty"`
	PhysicalState string   `json:"physical_state,omitempty"`
	RateGbps      *float64 `json:"rate_gbps,omitempty"`
	// Lanes is the width and signalling, such as "4X NDR".
	Lanes            string `json:"lanes,omitempty"`
	LID              *int   `json:"lid,omitempty"`
	SubnetManagerLID *int   `json:"sm_lid,omitempty"`
	// UMAD is an InfiniBand port's node for management datagrams under /dev/infiniband, such as "umad3".
	UMAD string `json:"umad,omitempty"`
	// GIDs holds the entries of the GID table that are in use.
	GIDs []GID `json:"gids,omitempty"`
	// Members are the interfaces of a bond, if the port stands for one.
	Members []BondMember `json:"bond_members,omitempty"`
	// Counters holds counters/ and hw_counters/ under their sysfs names, unscaled.
	// An Ethernet port also has carrier_down_count and rx_crc_errors of its network interface.
	Counters map[string]uint64 `json:"counters,omitempty"`
}

// BondMember is one network interface of a bond.
type BondMember struct {
	Interface string   `json:"interface"`
	Up        *bool    `json:"up,omitempty"`
	RateGbps  *float64 `json:"rate_gbps,omitempty"`
}

// GID is one entry of a port's GID table.
type GID struct {
	Index int `json:"index"`
	// Address is written as an IPv6 address: "fe80::1", "::ffff:192.0.2.1".
	Address string `json:"address"`
	// Type is the kernel's "RoCE v2" or "IB/RoCE v1".
	Type      string `json:"type,omitempty"`
	Interface string `json:"interface,omitempty"`
	// Subnet is the network that the address has on its interface: "192.0.2.0/24".
	// A link-local address has none, since it does not tell one network from another.
	Subnet string `json:"subnet,omitempty"`
}
