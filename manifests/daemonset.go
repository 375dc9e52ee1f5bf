package manifests

import (
	"crypto/sha256"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

const (
	// ExporterContainer is the first container of an exporter pod, and the only one with a token.
	ExporterContainer = "resource-topology-exporter"
	// MirrorContainer copies the kubelet's state files for it.
	MirrorContainer = "kubelet-state"
	// PrepareContainer is the init container, which copies the kubelet's certificate.
	PrepareContainer = "prepare"
)

// ExporterLabels select the exporter pods of every pool.
var ExporterLabels = labels.Set{wellknown.ExporterLabel: wellknown.Exporter}

// Pool is what sets one pool's exporter apart.
type Pool struct {
	Name  string
	Group *v1.NodeGroup
	// NodeSelector and NodeTerms together say where the exporter runs.
	NodeSelector map[string]string
	NodeTerms    []corev1.NodeSelectorTerm
	// CustomPolicy says that the nodes have the SELinux policy of MachineConfig.
	CustomPolicy bool
	// Config is the pool's ConfigMap.
	Config *corev1.ConfigMap
	// Running is the pool's DaemonSet in the cluster, if any. It affects only how the pods are replaced.
	Running *appsv1.DaemonSet
}

// PoolObjectName is the name of a pool's DaemonSet and ConfigMap.
func PoolObjectName(pool string) string { return v1.OperatorObjectName + "-" + pool }

// DaemonSet renders the exporter of one pool.
func (m RTE) DaemonSet(o RTEOptions, pool Pool) *appsv1.DaemonSet {
	ds := m.daemonSet.DeepCopy()
	ds.Namespace, ds.Name = o.Namespace, PoolObjectName(pool.Name)
	ds.Labels = map[string]string{wellknown.PoolLabel: labelValue(pool.Name)}
	template := &ds.Spec.Template
	template.Labels[wellknown.PoolLabel] = labelValue(pool.Name)
	template.Annotations[configHash] = hashOf(pool.Config)

	config, access := pool.Group.EffectiveConfig(), pool.Group.EffectiveKubelet()
	pod := &template.Spec
	pod.NodeSelector, pod.Tolerations = pool.NodeSelector, config.Tolerations
	pod.Affinity.NodeAffinity = onLinux(pool.NodeTerms)
	for c := range podinfo.Containers(pod) {
		c.Image, c.ImagePullPolicy = o.Image.Name, o.Image.PullPolicy
	}
	configureExporter(template, o, config)
	connectToKubelet(pod, o, access)
	confine(template, o.Cluster.Platform, access, pool.CustomPolicy)
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "rte-config-volume", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: ds.Name}},
	}})
	dropUnmountedVolumes(pod)
	surgeOnNewAccess(ds, pool.Running, access)
	return ds
}

// onLinux narrows each term, and leaves the pod's nodeSelector equal to the pool's.
func onLinux(terms []corev1.NodeSelectorTerm) *corev1.NodeAffinity {
	selector := (&corev1.NodeSelector{NodeSelectorTerms: terms}).DeepCopy()
	if len(terms) == 0 {
		selector.NodeSelectorTerms = []corev1.NodeSelectorTerm{{}}
	}
	for i := range selector.NodeSelectorTerms {
		term := &selector.NodeSelectorTerms[i]
		term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{
			Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpIn, Values: []string{string(corev1.Linux)},
		})
	}
	return &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: selector}
}

func configureExporter(template *corev1.PodTemplateSpec, o RTEOptions, config v1.NodeGroupConfig) {
	exporter := podinfo.Container(&template.Spec, ExporterContainer)
	exporter.Args = append(exporter.Args, fmt.Sprintf("-v=%d", o.LogLevel.Verbosity()))
	exporter.Args = append(exporter.Args, o.Cluster.TLS.Flags("--metrics-tls-")...)
	setRefresh(exporter, config)
	setFingerprinting(exporter, config.PodsFingerprinting)
	if config.InfoRefreshPause == v1.Enabled {
		exporter.Args = append(exporter.Args, "--no-publish")
		template.Labels[wellknown.PausedLabel] = "true"
	}
}

func setRefresh(exporter *corev1.Container, config v1.NodeGroupConfig) {
	period := config.InfoRefreshPeriod.Duration
	if config.InfoRefreshMode == v1.InfoRefreshEvents && period > 0 {
		period = max(period, time.Minute) // only a safety net
	}
	exporter.Args = append(exporter.Args, "--sleep-interval="+max(period, 0).String())
}

func setFingerprinting(exporter *corev1.Container, mode v1.PodsFingerprinting) {
	if mode == v1.PodsFingerprintingDisabled {
		exporter.Args = append(exporter.Args, "--pods-fingerprint=false")
		return
	}
	method := "with-exclusive-resources"
	if mode == v1.PodsFingerprintingEnabled {
		method = "all"
	}
	exporter.Args = append(exporter.Args, "--pods-fingerprint=true", "--pods-fingerprint-method="+method)
	dumpFingerprints(exporter, "run-pfpstatus")
}

// labelValue fits an object's name into a label, and keeps long names apart.
func labelValue(name string) string {
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	return fmt.Sprintf("%s-%.4x", name[:validation.LabelValueMaxLength-9], sha256.Sum256([]byte(name)))
}
