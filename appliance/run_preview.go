package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/gpu-acceptance/appliance/bundles/record"
	"github.com/gpu-acceptance/appliance/internal/app"
	"github.com/gpu-acceptance/appliance/internal/cluster"
	"github.com/gpu-acceptance/appliance/internal/progress"
	"github.com/gpu-acceptance/appliance/internal/report"
	"github.com/gpu-acceptance/appliance/internal/run"
	"github.com/gpu-acceptance/appliance/internal/text"
)

func writePreview(w io.Writer, preview app.Preview) {
	switch {
	case preview.Objects != nil:
		writeObjects(w, preview.Objects)
	case preview.Cluster != nil:
		writeClusterPreview(w, preview.Cluster)
	default:
		writeSteps(w, preview.Host)
	}
}

// writeObjects writes YAML documents. The way through JSON gives them the keys that the API server gets.
func writeObjects(w io.Writer, objects []any) {
	for _, object := range objects {
		var plain any
		data, _ := json.Marshal(object)
		_ = yaml.Unmarshal(data, &plain)
		data, _ = yaml.Dump(plain)
		fmt.Fprintf(w, "---\n%s", data)
	}
}

func engineOf(preview *run.Preview) string { return report.Engine(preview.Engine, preview.Passthrough) }

func writeFindings(w io.Writer, findings []record.Finding) {
	if len(findings) > 0 {
		fmt.Fprintln(w)
		report.FindingTable(findings).Write(w)
	}
}

func writeSteps(w io.Writer, preview *run.Preview) {
	total := 0.0
	for _, step := range preview.Steps {
		total += step.ExpectSeconds
	}
	steps := text.Count(len(preview.Steps), "step")
	text.Table{
		{"Suite", fmt.Sprintf("%s: %s, about %s", preview.Suite, steps, progress.Roughly(total))},
		{"Engine", engineOf(preview)},
	}.Write(w)
	if len(preview.Pulls) > 0 {
		fmt.Fprintf(w, "\nThese images would be pulled first: %s\n", strings.Join(preview.Pulls, ", "))
	}
	if len(preview.Builds) > 0 {
		fmt.Fprintf(w, "\nThese images would be built first, with the network: %s\n",
			strings.Join(preview.Builds, ", "))
	}
	for _, step := range preview.Steps {
		fmt.Fprintf(w, "\n%s: %s (about %s, deadline %s)\n",
			step.ID, text.Safe(step.Title), progress.Roughly(step.ExpectSeconds),
			progress.Roughly(step.DeadlineSeconds))
		for i, process := range step.Processes {
			fmt.Fprintf(w, "  %s\n", process.Name)
			processTable(process, step.Launches[i], preview.Engine.InContainers()).Write(w)
		}
	}
	writeFindings(w, preview.Findings)
}

func processTable(process record.Process, launch run.Launch, contained bool) text.Table {
	var table text.Table
	add := func(label string, values ...string) {
		for _, value := range values {
			if value != "" {
				table.Add("    "+label, value)
				label = ""
			}
		}
	}
	access := launch.Access
	add("image", process.Image)
	add("command", text.ShellLine(process.Command))
	env := record.Labels(process.Env).With(access.Env)
	for _, key := range slices.Sorted(maps.Keys(env)) {
		add("env", key+"="+text.ShellWord(env[key]))
	}
	add("files", strings.Join(slices.Sorted(maps.Keys(process.Files)), " "))
	add("python", process.Python)
	add("devices", strings.Join(access.Nodes, " "))
	add("groups", strings.Trim(fmt.Sprint(access.Groups), "[]"))
	if access.Request != nil {
		add("request", access.Request.Driver+" "+strings.Join(access.Request.IDs, " "))
	}
	for _, mount := range access.Mounts {
		add("mount", mount.Source+" → "+mount.Target)
	}
	add("cpus", access.CPUs)
	add("numa", access.MemoryNodes)
	add("caps", strings.Join(access.Capabilities, " "))
	if contained && !process.Network {
		add("network", "none")
	} else {
		add("network", "host")
	}
	add("BLOCKED", launch.Blocked...)
	return table
}

// writeClusterPreview shows the steps of one node of each group.
func writeClusterPreview(w io.Writer, survey *cluster.Survey) {
	if plan := survey.Repair; plan != nil {
		writeRepairPlan(w, plan)
	}
	groups := groupNodes(survey, func(p *run.Preview) string {
		key := fmt.Sprint(p.Engine.Kind, len(p.Findings))
		for _, step := range p.Steps {
			key += fmt.Sprint(" ", step.ID, " ", len(step.Launches))
			for _, launch := range step.Launches {
				key += strings.Join(launch.Blocked, "")
			}
		}
		return key
	})
	for _, group := range groups {
		fmt.Fprintf(w, "On %s (%s), as planned for %s:\n\n",
			text.Count(len(group.names), "node"), text.Some(group.names), group.names[0])
		writeSteps(w, group.first)
		fmt.Fprintln(w)
	}
	takesPart := func(n cluster.NodeSurvey) bool { return n.Preview != nil || n.Verdict == record.VerdictPass }
	switch {
	case !slices.ContainsFunc(survey.Nodes, takesPart):
		fmt.Fprintln(w, "No node can take part, so nothing would run.")
	case len(survey.Across) > 0:
		fmt.Fprintf(w, "Then across nodes, in rounds that depend on the results: %s\n",
			strings.Join(survey.Across, ", "))
		for _, name := range survey.Across {
			if seconds := survey.BurnInSeconds[name]; seconds > 0 {
				fmt.Fprintf(w, "%s is a burn-in, which takes at least %s.\n", name, progress.Roughly(seconds))
			}
		}
	default:
		fmt.Fprintln(w, "Nothing would run across nodes.")
	}
	writeFindings(w, survey.Grouped())
}

func writeRepairPlan(w io.Writer, plan *cluster.RepairPlan) {
	var table text.Table
	for _, node := range slices.Sorted(maps.Keys(plan.Retest)) {
		table.Add("Test again", node+": "+plan.Retest[node])
	}
	if len(plan.Partners) > 0 {
		table.Add("Healthy partners", strings.Join(plan.Partners, ", "))
	}
	table.Write(w)
	fmt.Fprintf(w, "%s.\n\n", plan)
}

// nodeGroup holds nodes whose previews have the same key.
type nodeGroup struct {
	key   string
	names []string
	first *run.Preview
}

func groupNodes(survey *cluster.Survey, keyOf func(*run.Preview) string) (groups []*nodeGroup) {
	byKey := map[string]*nodeGroup{}
	for _, node := range survey.Nodes {
		if node.Preview == nil {
			continue
		}
		key := keyOf(node.Preview)
		if byKey[key] == nil {
			byKey[key] = &nodeGroup{key: key, first: node.Preview}
			groups = append(groups, byKey[key])
		}
		byKey[key].names = append(byKey[key].names, node.Name)
	}
	return groups
}
