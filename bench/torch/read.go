package torch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-acceptance/appliance/bench"
	"github.com/gpu-acceptance/appliance/bundles/record"
)

// head is what all lines of a rank have, with the fields of "device" and "error".
type head struct {
	Event, UUID, Code, Message, Name, Torch, CuDNN string
	SMs                                            int
	CUDARuntime                                    string `json:"cuda_runtime"`
	TorchNPU                                       string `json:"torch_npu"`
}

// Read reads the output of one process into r. It deals with "device", "error" and "end", and hands every other
// line to handle, with the device that printed it. It reports whether the output is whole and free of errors:
// if not, a problem says why, and what is lacking needs no problem of its own.
func Read[T any](
	r *bench.Reading, process record.Process, output bench.Output, handle func(d Device, event string, line T),
) (whole bool) {
	devices := DevicesOf(process)
	var own bench.Reading
	var heads []head
	models := map[string]string{}
	var rest strings.Builder
	for text := range strings.Lines(output.Stdout) {
		var h head
		if record.Unmarshal([]byte(text), &h) == nil && h.Event == "error" {
			own.AddFix(record.Incomplete, deviceOf(devices, h.UUID).Labels, fixOf(h.Code, process), "%s", h.Message)
			text = "\n"
		}
		rest.WriteString(text)
	}
	bench.ReadEvents(&own, rest.String(), func(event string, line headed[T]) {
		d := deviceOf(devices, line.head.UUID)
		switch {
		case d.ID == "":
			own.Add(record.Incomplete, nil, "a line comes from %q, which is no device of the plan", line.head.UUID)
		case event != "device" && models[d.ID] == "":
			own.Add(record.Incomplete, d.Labels, "the output does not say what device it is")
		case event == "device":
			heads = append(heads, line.head)
			models[d.ID] = fmt.Sprint(line.head.Name, " ", line.head.SMs)
		default:
			d.Model = models[d.ID]
			handle(d, event, line.body)
		}
	})
	whole = own.Status() == record.Pass
	for _, h := range heads {
		for key, value := range map[string]string{
			"torch": h.Torch, "cuda_runtime": h.CUDARuntime, "cudnn": h.CuDNN, "torch_npu": h.TorchNPU,
		} {
			if value != "" {
				own.Fact(key, value)
			}
		}
	}
	r.Merge(own, nil)
	return whole
}

// headed reads one line both as a head and as a T.
type headed[T any] struct {
	head head
	body T
}

func (h *headed[T]) UnmarshalJSON(data []byte) error {
	if err := record.Unmarshal(data, &h.head); err != nil {
		return err
	}
	return record.Unmarshal(data, &h.body)
}

// deviceOf gives the zero Device for an ID that is not listed.
func deviceOf(devices []Device, id string) Device {
	if i := slices.IndexFunc(devices, func(d Device) bool { return d.ID == id }); i >= 0 {
		return devices[i]
	}
	return Device{}
}

func fixOf(code string, process record.Process) string {
	if len(process.Devices.NPUs) > 0 && slices.Contains([]string{"no_torch", "old_torch", "no_torch_npu", "failed"}, code) {
		return fixNPUImage
	}
	switch code {
	case "no_torch", "old_torch":
		return "Run `appliance images pull pytorch`, or pack a Python that has PyTorch 2.9 or later: " +
			"`appliance images pack pytorch python3`."
	case "does_not_fit":
		return "Stop whatever else uses the device, or give the entry smaller models or sizes."
	}
	return ""
}
