package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/exporter/kubelet"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

const reportsPath = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies"

// nodeKind is what the nodes of a group share, as the exporter reads it.
type nodeKind struct {
	group      *fleet.Group
	hardware   managers.Machine
	zones      []numa.Zone
	config     numa.Config
	stateFiles bool
}

func newNodeKind(group *fleet.Group, scratch string, stateFiles bool) (*nodeKind, error) {
	kind := &nodeKind{group: group, hardware: fleet.Hardware(group), stateFiles: stateFiles}
	sysfs := filepath.Join(scratch, "sysfs", group.Name)
	if err := kind.hardware.WriteSysfs(sysfs); err != nil {
		return nil, err
	}
	config, err := json.Marshal(group.Kubelet)
	if err != nil {
		return nil, err
	}
	var errs [3]error
	kind.zones, errs[0] = kubelet.ReadMachine(os.DirFS(sysfs))
	kind.config, errs[1] = kubelet.ParseConfig(config)
	kind.config.Version, errs[2] = assets.KubernetesVersion()
	return kind, errors.Join(errs[:]...)
}

// reporter is a light node's part of the exporter's work.
type reporter struct {
	// exporter is the pod by which the scheduler tells that reports are current. Nothing runs in it.
	exporter *corev1.Pod
	// current is nil after a change, and dirty is set until that change is being published.
	current     *numa.Report
	known       []numa.DevicePool
	dirty, held bool
	// garbled makes the next report unreadable.
	garbled bool

	// These belong to the one worker that publishes the node.
	published []byte
	version   string
	uid       types.UID
}

func (n *lightNode) startExporter(ctx context.Context) error {
	n.exporter = newPod("", container("exporter", "", "")).in(cluster.Namespace).on(n.name).Pod
	n.exporter.Labels = map[string]string{wellknown.ExporterLabel: wellknown.Exporter}
	if err := n.bed.create(ctx, n.exporter); err != nil {
		return err
	}
	n.exporter.ResourceVersion = ""
	return n.setExporterReady(ctx, corev1.ConditionTrue)
}

func (n *lightNode) setExporterReady(ctx context.Context, ready corev1.ConditionStatus) error {
	pod := n.exporter.DeepCopy()
	pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
	return n.bed.writeStatus(ctx, pod)
}

// changed has a new report published. The caller holds the lock.
func (n *lightNode) changed() {
	n.current = nil
	if !n.dirty {
		n.dirty = true
		n.bed.busy.Add(1)
	}
	n.bed.reports.Add(n)
}

// report returns the node's state. The caller holds the lock.
func (n *lightNode) report() (_ *numa.Report, err error) {
	if n.current != nil {
		return n.current, nil
	}
	snapshot := kubelet.Snapshot{
		Node: n.name, Machine: n.zones, Config: n.config, Known: n.known, Pods: slices.Collect(maps.Values(n.pods)),
		NodeCapacity: n.object.Status.Capacity, NodeAllocatable: n.object.Status.Allocatable,
		List: n.kubelet.List(), Allocatable: n.kubelet.Allocatable(),
	}
	if n.stateFiles {
		if snapshot.State, err = n.readState(); err != nil {
			return nil, err
		}
	}
	report, err := snapshot.Report()
	if err != nil {
		return nil, err
	}
	fingerprint := podfingerprint.NewFingerprint(len(report.Pods))
	for i := range report.Pods {
		if pod := n.pods[report.Pods[i].UID]; pod != nil {
			_ = fingerprint.Add(pod.Namespace, pod.Name) // hashing in memory cannot fail
		}
	}
	report.Fingerprint, report.FingerprintMethod = fingerprint.Sign(), podfingerprint.MethodWithExclusiveResources
	n.current, n.known = report, report.Devices
	return report, nil
}

func (n *lightNode) readState() (*kubelet.State, error) {
	var files [3][]byte
	for i, name := range []string{managers.CPUStateFile, managers.MemoryStateFile, managers.DeviceStateFile} {
		var err error
		if files[i], err = os.ReadFile(filepath.Join(n.kubelet.Dir(), name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return kubelet.ParseState(files[0], files[1], files[2])
}

func (n *lightNode) publish(ctx context.Context) (err error) {
	var report *numa.Report
	var due, garbled bool
	n.locked(func() {
		due = n.dirty && !n.held && !n.down && !n.bed.silenced.Load()
		if due {
			n.dirty, garbled = false, n.garbled
			report, err = n.report()
		}
	})
	if !due || err != nil {
		return err
	}
	defer n.bed.busy.Add(-1)
	nrt, err := numa.Encode(report)
	if err != nil {
		return err
	}
	nrt.Labels = map[string]string{wellknown.ManagedByLabel: wellknown.ManagedBy}
	if garbled {
		nrt.Attributes = append(nrt.Attributes, v1alpha2.AttributeInfo{Name: numa.AttributeZones, Value: "{"})
	}
	content, err := json.Marshal(nrt.Attributes)
	if err != nil || bytes.Equal(content, n.published) {
		return err
	}
	n.published = content
	if first := n.bed.firstReport.Load(); first != nil && !n.bed.reportsToAPI.Load() {
		return n.storeReport(ctx, nrt, first)
	}
	return persist(ctx, func() error { return n.write(ctx, nrt) })
}

func (n *lightNode) write(ctx context.Context, nrt *v1alpha2.NodeResourceTopology) error {
	const metadataOnly = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
	api := n.bed.Clientset.CoreV1().RESTClient()
	request := api.Post().AbsPath(reportsPath)
	nrt.ResourceVersion = n.version
	if n.version != "" {
		request = api.Put().AbsPath(reportsPath, n.name)
	}
	body, err := json.Marshal(nrt)
	if err != nil {
		return err
	}
	reply, err := request.SetHeader("Content-Type", "application/json").SetHeader("Accept", metadataOnly).Body(body).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return errors.New("the API server does not serve the report yet")
	}
	// After a conflict, an earlier try was stored though its reply was lost. The next try needs its version.
	conflict := err
	if apierrors.IsConflict(err) {
		reply, err = api.Get().AbsPath(reportsPath, n.name).SetHeader("Accept", metadataOnly).DoRaw(ctx)
	}
	var stored metav1.PartialObjectMetadata
	if err == nil {
		err = json.Unmarshal(reply, &stored)
	}
	if err == nil {
		n.version, n.uid = stored.ResourceVersion, stored.UID
		n.bed.firstReport.CompareAndSwap(nil, &stored.ObjectMeta)
	}
	return errors.Join(err, conflict)
}
