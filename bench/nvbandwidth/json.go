package nvbandwidth

import (
	"encoding/json"
	"slices"
	"strings"
)

// document is what --json prints.
type document struct {
	Root *struct {
		Version   string   `json:"version"`
		Driver    string   `json:"Driver Version"`
		Devices   []string `json:"GPU Device list"`
		Error     string   `json:"error"`
		Testcases []struct {
			Name        string     `json:"name"`
			Status      string     `json:"status"`
			Error       string     `json:"error"`
			Reason      string     `json:"waiver_reason"`
			Description string     `json:"bandwidth_description"`
			Matrix      [][]string `json:"bandwidth_matrix"`
			Sum         number     `json:"sum"`
		} `json:"testcases"`
	} `json:"nvbandwidth"`
}

// number is a json.Number that the faster decoder can read too.
type number json.Number

func (n *number) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, (*json.Number)(n)) }

func (d document) run() *run {
	r := &run{version: d.Root.Version, driver: d.Root.Driver, ended: true}
	for _, device := range d.Root.Devices {
		r.device(device)
	}
	for _, c := range d.Root.Testcases {
		t := &test{name: c.Name, waived: c.Status == "Waived", reason: c.Reason}
		r.mpi = r.mpi || strings.HasPrefix(c.Name, "multinode_")
		switch c.Status {
		case "Passed":
			t.matrices = split(c.Description, c.Matrix, string(c.Sum))
		case "Waived", "Running":
		case "ERROR", "Not Found":
			r.errors = append(r.errors, toolError{c.Name, "ERROR: Testcase " + c.Name + " not found!"})
			continue
		default:
			r.errors = append(r.errors, toolError{
				c.Name, strings.TrimSpace("the test ended with status " + c.Status + " " + c.Error),
			})
			continue
		}
		r.tests = append(r.tests, t)
	}
	if d.Root.Error != "" {
		r.errors = append(r.errors, toolError{r.running(), strings.TrimSpace(d.Root.Error)})
	}
	return r
}

// split separates the three matrices of a two-way test of pairs, which JSON stacks into one.
func split(description string, rows [][]string, sum string) []*matrix {
	if len(rows) == 0 {
		return nil
	}
	height, columns := len(rows), len(rows[0])
	if strings.Contains(description, "Total") && height == 3*columns {
		height = columns
	}
	var matrices []*matrix
	for cells := range slices.Chunk(rows, height) {
		matrices = append(matrices, &matrix{description: description, columns: columns, cells: cells, closed: true})
	}
	last := matrices[len(matrices)-1]
	last.sum, last.garbled = sum, sum == ""
	return matrices
}
