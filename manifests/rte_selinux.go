package manifests

import (
	"cmp"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	requiredSCC = "openshift.io/required-scc"
	customSCC   = "resource-topology-exporter"
	stockSCC    = "resource-topology-exporter-v2"

	// wideType is the only stock type that can read the kubelet's files, or reach the socket of RKE2's kubelet.
	wideType = "spc_t"
	// socketType reaches the socket of a kubelet that runs as kubelet_t. Bottlerocket lacks it.
	socketType = "container_device_plugin_t"
	customType = "rte.process"
	// sharedLevel lets containers of different types share the pod's volumes.
	sharedLevel = "s0"
)

// UsesCustomPolicy reports whether a DaemonSet's pods need the SELinux policy of MachineConfig.
func UsesCustomPolicy(ds *appsv1.DaemonSet) bool {
	return ds.Spec.Template.Annotations[requiredSCC] == customSCC
}

// confine sets each container's SELinux type. A runtime without SELinux ignores it.
func confine(template *corev1.PodTemplateSpec, on platform.Platform, access v1.KubeletAccess, customPolicy bool) {
	podType, exporterType, readerType := "", cmp.Or(access.SELinuxType, wideType), wideType
	switch {
	case on.IsOpenShiftFamily() && customPolicy:
		template.Annotations[requiredSCC] = customSCC
		podType, exporterType, readerType = customType, customType, customType
	case on.IsOpenShiftFamily():
		template.Annotations[requiredSCC] = stockSCC
		podType, exporterType = socketType, socketType
	}
	pod := &template.Spec
	pod.SecurityContext.SELinuxOptions = &corev1.SELinuxOptions{Type: podType, Level: sharedLevel}
	for c := range podinfo.Containers(pod) {
		c.SecurityContext.SELinuxOptions = &corev1.SELinuxOptions{Type: readerType, Level: sharedLevel}
	}
	podinfo.Container(pod, ExporterContainer).SecurityContext.SELinuxOptions.Type = exporterType
}

// guardSELinux renders the admission policy that allows wideType only where confine can set it.
func (m RTE) guardSELinux(o RTEOptions) []client.Object {
	wide := []string{PrepareContainer, MirrorContainer}
	if !o.Cluster.Platform.IsOpenShiftFamily() {
		wide = append(wide, ExporterContainer)
	}
	objects := instantiate(m.seLinuxGuard, o.Namespace, nil)
	for _, obj := range objects {
		if policy, ok := obj.(*admissionv1.ValidatingAdmissionPolicy); ok {
			policy.Spec.MatchConstraints.NamespaceSelector.MatchLabels = map[string]string{corev1.LabelMetadataName: o.Namespace}
			policy.Spec.Variables = append(policy.Spec.Variables, admissionv1.Variable{Name: "wide", Expression: "['" + strings.Join(wide, "', '") + "']"})
		}
	}
	return objects
}
