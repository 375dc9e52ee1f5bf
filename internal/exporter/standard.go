package exporter

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	"k8s.io/apimachinery/pkg/types"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
)

// filter applies the settings that bear on other consumers' view: the fingerprint and the standard zones.
func (r *reading) filter(o *Options, settings *settings, snapshot *kubelet.Snapshot) {
	r.hiddenPods = map[types.UID]bool{}
	visible := map[types.NamespacedName]bool{}
	for _, pod := range snapshot.Pods {
		if settings.excludesPod(pod.NamespacedName) || o.WatchNamespace != "" && pod.Namespace != o.WatchNamespace {
			r.hiddenPods[pod.UID] = true
		} else if !pod.Ended || !o.ExcludeTerminalPods {
			visible[pod.NamespacedName] = true
		}
	}
	r.hiddenResources = slices.Concat(settings.ResourceExclude["*"], settings.ResourceExclude[o.Node])
	if !o.Fingerprint {
		return
	}
	r.fingerprint = podfingerprint.MakeStatus(o.Node)
	sum := podfingerprint.NewTracingFingerprint(len(visible), &r.fingerprint)
	for _, pod := range snapshot.List.GetPodResources() {
		if visible[types.NamespacedName{Namespace: pod.GetNamespace(), Name: pod.GetName()}] && (o.fingerprintsAll() || hasExclusive(pod)) {
			_ = sum.Add(pod.GetNamespace(), pod.GetName()) // it only appends a hash
		}
	}
	r.report.Fingerprint, r.report.FingerprintMethod = sum.Sign(), o.FingerprintMethod
}

// hasExclusive reports whether a pod has its own CPUs, or memory or a device that is tied to a zone.
func hasExclusive(pod *podresourcesv1.PodResources) bool {
	if len(pod.GetCpuIds())+len(pod.GetMemory()) > 0 {
		return true
	}
	return slices.ContainsFunc(pod.GetContainers(), func(c *podresourcesv1.ContainerResources) bool {
		return len(c.GetCpuIds())+len(c.GetMemory()) > 0 || slices.ContainsFunc(c.GetDevices(), func(d *podresourcesv1.ContainerDevices) bool {
			return slices.ContainsFunc(d.GetTopology().GetNodes(), func(n *podresourcesv1.NUMANode) bool { return n.GetID() >= 0 })
		})
	})
}

// encode returns the object for a reading. Hidden pods and resources stay in our own attributes.
func (r *reading) encode(sequence int64) (*topology, error) {
	report := *r.report
	report.Sequence = sequence
	object, err := numa.Encode(&report)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(report.Pods, func(h numa.Holding) bool { return r.hiddenPods[h.UID] }) {
		visible, err := numa.Encode(without(report, r.hiddenPods))
		if err != nil {
			return nil, err
		}
		for i := range object.Zones {
			object.Zones[i].Resources = visible.Zones[i].Resources
		}
	}
	for i := range object.Zones {
		object.Zones[i].Resources = slices.DeleteFunc(object.Zones[i].Resources, func(info v1alpha2.ResourceInfo) bool {
			return slices.Contains(r.hiddenResources, info.Name)
		})
	}
	return &topology{NodeResourceTopology: *object}, nil
}

// without returns the report as it would be had the pods ended.
func without(report numa.Report, pods map[types.UID]bool) *numa.Report {
	report.Pods = slices.Clone(report.Pods)
	for i := range report.Pods {
		report.Pods[i].Ended = report.Pods[i].Ended || pods[report.Pods[i].UID]
	}
	return &report
}

const fingerprintRecords = 10

// fingerprintLog keeps the latest fingerprints, with their pods, in a file.
type fingerprintLog struct {
	path    string
	records []fingerprintRecord
}

type fingerprintRecord struct {
	podfingerprint.Status
	RecordTime time.Time `json:"recordTime"`
}

// record writes the file if the fingerprint is new.
func (l *fingerprintLog) record(status podfingerprint.Status) error {
	if n := len(l.records); l.path == "" || status.FingerprintComputed == "" ||
		n > 0 && l.records[n-1].FingerprintComputed == status.FingerprintComputed {
		return nil
	}
	l.records = append(l.records, fingerprintRecord{status, time.Now()})
	l.records = slices.Delete(l.records, 0, max(len(l.records)-fingerprintRecords, 0))
	content, err := json.Marshal(l.records)
	if err != nil {
		return err
	}
	return writeAtomically(l.path, content)
}
