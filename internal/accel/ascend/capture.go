package ascend

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/collect"
)

const driverDir = "/usr/local/Ascend/driver"

// The names in the raw output. The outputs about one chip are named by chipOutput.
const (
	rawVersion = "version"
	rawManager = "manager"
	rawInfo    = "info"
	rawMap     = "map"
)

func chipOutput(query string, id int) string { return query + "-" + strconv.Itoa(id) }

// capture runs npu-smi and hccn_tool. It also leaves in f.NPUs what sysfs says of each chip, for read to keep.
func capture(ctx context.Context, m *collect.Machine, f *record.Fingerprint) collect.Raw {
	raw := collect.Raw{}
	if version, err := m.Read(driverDir, "version.info"); err == nil {
		raw[rawVersion] = collect.NewOutput(version, nil)
	}
	smi, hccn := findTool(m, "npu-smi"), findTool(m, "hccn_tool")
	if smi == "" {
		return raw
	}
	raw[rawInfo] = runTool(ctx, m, smi, "info")
	raw[rawManager] = collect.NewOutput("", m.MayUse("dev/davinci_manager"))
	_, f.NPUs, _ = parseNPUTable(raw[rawInfo].Text)
	if len(f.NPUs) > 0 {
		raw[rawMap] = runTool(ctx, m, smi, "info", "-m")
	}

	var mu sync.Mutex
	keep := func(name string, out collect.Output) {
		mu.Lock()
		defer mu.Unlock()
		raw[name] = out
	}
	var chips sync.WaitGroup
	for i := range f.NPUs {
		npu := &f.NPUs[i]
		chips.Go(func() {
			for _, query := range []string{"board", "common"} {
				keep(chipOutput(query, npu.ID), runTool(ctx, m, smi, "info", "-t", query, "-i", strconv.Itoa(npu.Card)))
			}
			npu.PCI = m.PCIDevice(npu.PCI.Address)
		})
		if hccn == "" {
			continue
		}
		chips.Go(func() {
			for _, query := range []string{"link", "speed", "net_health", "ip"} {
				keep(chipOutput(query, npu.ID), runTool(ctx, m, hccn, "-i", strconv.Itoa(npu.ID), "-"+query, "-g"))
			}
		})
	}
	chips.Wait()
	return raw
}

func findTool(m *collect.Machine, name string) string {
	const tools = driverDir + "/tools"
	// If this user may not enter the driver's folder, take the tool to be there. Running it reports the denial.
	_, err := os.Stat(m.Path(tools, name))
	if errors.Is(err, fs.ErrPermission) && !m.Exists("usr/local/bin", name) && !m.Exists("usr/local/sbin", name) {
		return m.Path(tools, name)
	}
	return m.Tool(name, "usr/local/bin", "usr/local/sbin", tools, "usr/bin")
}

// runTool names the driver's libraries, since sudo drops LD_LIBRARY_PATH.
func runTool(ctx context.Context, m *collect.Machine, argv ...string) collect.Output {
	dirs := []string{m.Path(driverDir, "lib64/common"), m.Path(driverDir, "lib64/driver"), m.Path(driverDir, "lib64")}
	if own := os.Getenv("LD_LIBRARY_PATH"); own != "" {
		dirs = append(dirs, own)
	}
	return m.Run(ctx, argv, "LD_LIBRARY_PATH="+strings.Join(dirs, ":"))
}
