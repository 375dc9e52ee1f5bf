package manifests

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/platform"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

const (
	// PoolLabel names the pool on its DaemonSet and that DaemonSet's pods.
	PoolLabel = wellknown.PoolLabel
	// PausedLabel marks an exporter pod that publishes nothing.
	PausedLabel = wellknown.PausedLabel

	requiredSCC = "openshift.io/required-scc"
	customSCC   = "resource-topology-exporter"
	stockSCC    = "resource-topology-exporter-v2"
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
}

// PoolObjectName is the name of a pool's DaemonSet and ConfigMap.
func PoolObjectName(pool string) string { return v1.OperatorObjectName + "-" + pool }

// UsesCustomPolicy reports whether a DaemonSet's pods need the SELinux policy of MachineConfig.
func UsesCustomPolicy(ds *appsv1.DaemonSet) bool {
	return ds.Spec.Template.Annotations[requiredSCC] == customSCC
}

// DaemonSet renders the exporter of one pool.
func (m RTE) DaemonSet(o RTEOptions, pool Pool) *appsv1.DaemonSet {
	ds := m.daemonSet.DeepCopy()
	ds.Namespace, ds.Name = o.Namespace, PoolObjectName(pool.Name)
	ds.Labels = map[string]string{PoolLabel: labelValue(pool.Name)}
	template := &ds.Spec.Template
	template.Labels[PoolLabel] = labelValue(pool.Name)
	template.Annotations[configHash] = hashOf(pool.Config)

	config := pool.Group.EffectiveConfig()
	pod := &template.Spec
	pod.NodeSelector, pod.Tolerations = pool.NodeSelector, config.Tolerations
	if len(pool.NodeTerms) > 0 {
		pod.Affinity.NodeAffinity = &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: pool.NodeTerms},
		}
	}
	for i := range pod.Containers {
		pod.Containers[i].Image, pod.Containers[i].ImagePullPolicy = o.Image.Name, o.Image.PullPolicy
	}

	exporter := &pod.Containers[1]
	exporter.Args = append(exporter.Args, fmt.Sprintf("-v=%d", o.LogLevel.Verbosity()))
	exporter.Args = append(exporter.Args, o.Cluster.TLS.Flags("--metrics-tls-")...)
	setRefresh(exporter, config)
	setFingerprinting(exporter, config.PodsFingerprinting)
	if config.InfoRefreshPause == v1.Enabled {
		exporter.Args = append(exporter.Args, "--no-publish")
		template.Labels[PausedLabel] = "true"
	}
	connectToKubelet(pod, o, pool.Group.EffectiveKubelet())
	if o.Cluster.Platform.IsOpenShiftFamily() {
		confine(template, pool.CustomPolicy)
	}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "rte-config-volume", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: ds.Name}},
	}})
	dropUnmountedVolumes(pod)
	return ds
}

func setRefresh(exporter *corev1.Container, config v1.NodeGroupConfig) {
	period := config.InfoRefreshPeriod.Duration
	if config.InfoRefreshMode == v1.InfoRefreshEvents && period > 0 {
		period = max(period, time.Minute) // only a safety net
	}
	exporter.Args = append(exporter.Args, "--sleep-interval="+max(period, 0).String())
	if config.InfoRefreshMode != v1.InfoRefreshPeriodic {
		exporter.Args = append(exporter.Args, "--notify-file=/host-run-rte/notify")
		exporter.VolumeMounts = append(exporter.VolumeMounts, corev1.VolumeMount{Name: "host-run-rte", MountPath: "/host-run-rte"})
	}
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

func connectToKubelet(pod *corev1.PodSpec, o RTEOptions, access v1.KubeletAccess) {
	root := path.Clean(access.RootDir)
	pod.Volumes = append(pod.Volumes, hostDirectory("host-kubelet", root), hostDirectory("host-podresources", path.Join(root, "pod-resources")))
	mirror, exporter := &pod.Containers[0], &pod.Containers[1]
	switch {
	case access.InsecureSkipTLSVerify:
		exporter.Args = append(exporter.Args, "--kubelet-insecure-tls")
	case o.KubeletCA != "":
		mountReadOnly(exporter, "kubelet-ca", "/etc/kubelet-ca", "--kubelet-ca-file=/etc/kubelet-ca/"+KubeletCAKey)
	}
	if access.StateFiles == v1.Disabled {
		pod.Containers = slices.Delete(pod.Containers, 0, 1)
		return
	}
	mountReadOnly(exporter, "kubelet-state", "/run/kubelet-state", "--state-dir=/run/kubelet-state")
	if root != v1.DefaultKubeletRootDir { // the kubelet does not move its device checkpoint along
		mountReadOnly(mirror, "host-device-plugins", "/host-device-plugins", "--device-plugins-dir=/host-device-plugins")
	}
	if o.Cluster.Platform != platform.Kubernetes {
		mountReadOnly(mirror, "host-kubelet-config", "/host-kubelet.conf", "--kubelet-config-file=/host-kubelet.conf")
		mountReadOnly(mirror, "host-kubelet-drop-ins", "/host-kubelet.conf.d", "--kubelet-config-dir=/host-kubelet.conf.d")
	}
}

func hostDirectory(name, dir string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		HostPath: &corev1.HostPathVolumeSource{Path: dir, Type: new(corev1.HostPathDirectory)},
	}}
}

func confine(template *corev1.PodTemplateSpec, customPolicy bool) {
	scc, domain := stockSCC, "container_device_plugin_t"
	if customPolicy {
		scc, domain = customSCC, "rte.process"
	}
	template.Annotations[requiredSCC] = scc
	for i := range template.Spec.Containers {
		template.Spec.Containers[i].SecurityContext.SELinuxOptions = &corev1.SELinuxOptions{Type: domain, Level: "s0"}
	}
}

// labelValue fits an object's name into a label, and keeps long names apart.
func labelValue(name string) string {
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	return fmt.Sprintf("%s-%.4x", name[:validation.LabelValueMaxLength-9], sha256.Sum256([]byte(name)))
}
