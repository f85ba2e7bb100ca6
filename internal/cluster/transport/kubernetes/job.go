package kubernetes

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"time"
)

const (
	// JournalDir is the one folder of a node in which anything outlives the pod.
	JournalDir = "/var/lib/appliance-kubernetes"
	hostRoot   = "/host"
	// scratchDir is an emptyDir that covers the node's own folder, for the pod alone. It holds the binary and the
	// engine, so the kubelet removes them however the pod ends.
	scratchDir    = "/var/tmp"
	containerName = "agent"

	nameLabel      = "app.kubernetes.io/name"
	componentLabel = "app.kubernetes.io/component"
)

const (
	// startDeadline ends a Job whose pod has not started, since even that holds the accelerators.
	startDeadline = 15 * time.Minute
	// runDeadline replaces it once the pod runs. It only has to outlast the longest burn-in: a node that misses
	// the coordinator's heartbeat stops by itself.
	runDeadline = 60 * 24 * time.Hour
	// expiry leaves time to read why a pod has failed.
	expiry = 10 * time.Second
	// stopGrace leaves a node time to remove its containers and save its journal.
	stopGrace = 3 * time.Minute
)

// keeperScript is the pod's first process. It waits two minutes for the agent, and then lives as long as that does.
// Kubernetes signals only this process, so it passes the signal on, and tells the coordinator why.
const keeperScript = `agent=; stop() { [ -n "$agent" ] || exit 1; ` +
	`echo "Kubernetes has deleted or evicted its pod." >"/proc/$agent/fd/2"; kill "$agent"; }; trap stop TERM; ` +
	`n=0; until [ -s "$HOME/agent.pid" ]; do n=$((n + 1)); [ $n -le 120 ] || exit 1; sleep 1; done; ` +
	`read -r agent <"$HOME/agent.pid"; while [ -d "/proc/$agent" ]; do sleep 1; done`

// agentScript makes itself known to the keeper, and becomes the coordinator's script.
const agentScript = `echo $$ >"$HOME/agent.pid" && exec /bin/sh -c "$0"`

// onHost runs a script in the node's own shell. It drops the variables of the image and the device plugins.
func onHost(script ...string) []string {
	return append([]string{
		"chroot", hostRoot, "/usr/bin/env", "-i", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		"HOME=" + scratchDir, "TMPDIR=" + scratchDir, "XDG_STATE_HOME=" + JournalDir,
		"APPLIANCE_ENGINE_DIR=" + scratchDir, "APPLIANCE_ENGINE_CGROUP=appliance",
		"/bin/sh", "-c",
	}, script...)
}

// These are the few fields of Kubernetes' objects that we write. Its own types would double the binary.
type (
	header struct {
		APIVersion string   `json:"apiVersion"`
		Kind       string   `json:"kind"`
		Metadata   metadata `json:"metadata"`
	}
	metadata struct {
		Name      string            `json:"name,omitempty"`
		Namespace string            `json:"namespace,omitempty"`
		Labels    map[string]string `json:"labels,omitempty"`
		UID       string            `json:"uid,omitempty"`
		Deleted   string            `json:"deletionTimestamp,omitempty"`
	}
	job struct {
		header
		Spec jobSpec `json:"spec"`
	}
	jobSpec struct {
		BackoffLimit int         `json:"backoffLimit"`
		Deadline     int         `json:"activeDeadlineSeconds"`
		TTL          int         `json:"ttlSecondsAfterFinished"`
		Template     podTemplate `json:"template"`
	}
	podTemplate struct {
		Metadata metadata `json:"metadata"`
		Spec     podSpec  `json:"spec"`
	}
	podSpec struct {
		RestartPolicy  string       `json:"restartPolicy"`
		Grace          int          `json:"terminationGracePeriodSeconds"`
		HostPID        bool         `json:"hostPID"`
		HostNetwork    bool         `json:"hostNetwork"`
		Token          bool         `json:"automountServiceAccountToken"`
		Scheduler      string       `json:"schedulerName,omitempty"`
		Affinity       fields       `json:"affinity"`
		Tolerations    []toleration `json:"tolerations,omitempty"`
		Volumes        []fields     `json:"volumes"`
		Containers     []container  `json:"containers"`
		InitContainers []container  `json:"initContainers,omitempty"`
		ResourceClaims []fields     `json:"resourceClaims,omitempty"`
	}
	container struct {
		Name       string    `json:"name"`
		Image      string    `json:"image"`
		PullPolicy string    `json:"imagePullPolicy"`
		Command    []string  `json:"command"`
		Resources  resources `json:"resources"`
		Security   fields    `json:"securityContext"`
		Mounts     []fields  `json:"volumeMounts"`
	}
	resources struct {
		Limits quantities `json:"limits,omitempty"`
	}
	// fields is a part that we never read back.
	fields = map[string]any
)

func ownLabels(component string) map[string]string {
	return map[string]string{nameLabel: "appliance", componentLabel: component}
}

// jobName holds a hash, since a node's name may be longer than a Job's.
func (t *Transport) jobName(node string) string {
	return fmt.Sprintf("appliance-%s-%.5x", t.session, sha256.Sum256([]byte(node)))
}

func (t *Transport) job(n node) job {
	labels := ownLabels(containerName)
	maps.Copy(labels, t.labels)
	// With nodeName the pod would skip the scheduler, and with it the site's quotas.
	onNode := fields{"matchFields": []fields{
		{"key": "metadata.name", "operator": "In", "values": []string{n.Metadata.Name}},
	}}
	pod := podSpec{
		RestartPolicy: "Never", Grace: int(stopGrace.Seconds()), HostPID: true, HostNetwork: true,
		Scheduler: t.scheduler, Tolerations: t.tolerationsOn(n),
		Affinity: fields{"nodeAffinity": fields{
			"requiredDuringSchedulingIgnoredDuringExecution": fields{"nodeSelectorTerms": []fields{onNode}},
		}},
		Volumes: []fields{{"name": "host", "hostPath": fields{"path": "/"}}, {"name": "scratch", "emptyDir": fields{}}},
		Containers: []container{{
			Name: containerName, Image: t.image, PullPolicy: "IfNotPresent", Command: onHost(keeperScript),
			Resources: resources{n.Status.Allocatable.accelerators()},
			Security:  fields{"privileged": true, "runAsUser": 0, "runAsGroup": 0},
			Mounts: []fields{
				{"name": "host", "mountPath": hostRoot, "mountPropagation": "HostToContainer"},
				{"name": "scratch", "mountPath": hostRoot + scratchDir},
			},
		}},
	}
	return job{
		header{"batch/v1", "Job", metadata{Name: t.jobName(n.Metadata.Name), Namespace: t.namespace, Labels: labels}},
		jobSpec{
			Deadline: int(startDeadline.Seconds()), TTL: int(expiry.Seconds()),
			Template: podTemplate{metadata{Labels: labels}, pod},
		},
	}
}
