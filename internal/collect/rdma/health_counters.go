package rdma

import (
	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/rule"
	"github.com/gpu-acceptance/appliance/manifests"
)

// worstSymbolBER is the bit error rate that NVIDIA's UFM calls an error on an NDR link.
const worstSymbolBER = 1e-14

// portTable gives the levels for a port of this rate. Only the rise is graded: a cable
// that was replaced last week leaves its counts behind.
func portTable(gbps float64) rule.Table {
	graded := func(rise rule.Levels, full uint64, source string, names ...string) rule.Row {
		return rule.Row{Names: names, Code: "port-errors", Fix: rule.FixCable, Rise: rise, Full: full, Source: source}
	}
	one, saturated := rule.From(1), rule.From(65535)
	broken := rule.Levels{Fail: one}
	noisy := rule.Levels{Warn: one, Fail: rule.Level{From: 101, AMinute: gbps * 1e9 * 60 * worstSymbolBER}}
	const noisySource = "Azure looks into over 100. The rate is UFM's one error in 10¹⁴ bits, shown for 400 Gb/s"
	return rule.Table{
		Title: "RDMA ports' `counters`", StuckCode: "port-counter-stuck",
		StuckFix: "Check its cable, clear the counters with `perfquery -R`, and start a new run.",
		Rows: []rule.Row{
			graded(broken, 255, "Azure", "link_downed", "link_error_recovery"),
			graded(broken, 15, "NVSentinel", "local_link_integrity_errors", "excessive_buffer_overrun_errors"),
			graded(broken, 0, "Azure's level for link_downed", "carrier_down_count"),
			graded(noisy, 65535, noisySource, "symbol_error", "port_rcv_errors"),
			graded(noisy, 0, noisySource, "rx_icrc_encapsulated", "rx_crc_errors"),
			// These two may come from a fault or congestion elsewhere in the network.
			graded(rule.Levels{Warn: one, Fail: saturated}, 65535, rule.NotCalibrated,
				"port_rcv_remote_physical_errors"),
			graded(rule.Levels{Warn: rule.From(1001), Fail: saturated}, 65535,
				"Azure looks into over 1,000; the failure is not calibrated", "port_xmit_discards"),
			{Information: "They count traffic", Names: []string{
				"port_xmit_data", "port_rcv_data", "port_xmit_packets", "port_rcv_packets",
				"unicast_xmit_packets", "unicast_rcv_packets", "multicast_xmit_packets", "multicast_rcv_packets",
				"rx_write_requests", "rx_read_requests", "rx_atomic_requests", "rx_dct_connect",
			}},
			{Information: "Flow and congestion control raise them on a healthy network under load", Names: []string{
				"port_xmit_wait", "np_cnp_sent", "np_ecn_marked_roce_packets", "rp_cnp_handled", "rp_cnp_ignored",
				"roce_slow_restart", "roce_slow_restart_cnps", "roce_slow_restart_trans",
			}},
			{Information: "A loss anywhere on the path, or a peer that stops, raises them. " +
				"The bandwidth shows what they cost", Names: []string{
				"out_of_sequence", "packet_seq_err", "implied_nak_seq_err", "duplicate_request",
				"local_ack_timeout_err", "roce_adp_retrans", "roce_adp_retrans_to", "req_transport_retries_exceeded",
			}},
			{Information: "A program that is slow, wrong or killed raises them", Names: []string{
				"out_of_buffer", "rnr_nak_retry_err", "req_rnr_retries_exceeded", "req_cqe_error", "resp_cqe_error",
				"req_cqe_flush_error", "resp_cqe_flush_error", "req_remote_access_errors", "resp_remote_access_errors",
				"req_remote_invalid_request", "resp_local_length_error",
			}},
			{Information: "They tell of partitions, routes and management, not of the link", Names: []string{
				"port_xmit_constraint_errors", "port_rcv_constraint_errors", "port_rcv_switch_relay_errors",
				"VL15_dropped",
			}},
		},
	}
}

func portCounters(c *rule.Check, port manifests.HostPort) {
	find := samePort(port)
	c.Report(rule.OfPort(port), rule.KernelCounters(c, portTable(rule.Value(port.Port.RateGbps)), find,
		func(p *manifests.HostPort) rule.Counts { return p.Port.Counters }))
	lacking := func(p *manifests.HostPort) bool {
		if port.Port.LinkLayer != record.InfiniBand {
			return len(p.Port.Counters) == 0 && port.Adapter.PCI != nil
		}
		_, flaps := p.Port.Counters["link_downed"]
		_, symbols := p.Port.Counters["symbol_error"]
		return !flaps || !symbols
	}
	if rule.Ever(c, find, lacking) != nil {
		c.Unread(record.Say("port error counters"), port.Name)
	}
}
