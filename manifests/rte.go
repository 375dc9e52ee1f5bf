package manifests

import (
	"fmt"

	securityv1 "github.com/openshift/api/security/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// RTE is the resource topology exporter.
type RTE struct {
	shared, guard, seLinuxGuard, constraints []client.Object
	daemonSet                                *appsv1.DaemonSet
}

// LoadRTE reads the embedded templates.
func LoadRTE() RTE {
	return RTE{
		shared:       load[client.Object]("rte.yaml"),
		guard:        load[client.Object]("rte-guard.yaml"),
		seLinuxGuard: load[client.Object]("rte-selinux-guard.yaml"),
		constraints:  load[client.Object]("rte-scc.yaml"),
		daemonSet:    load[*appsv1.DaemonSet]("rte-daemonset.yaml")[0],
	}
}

// RTEOptions are the settings that all exporters share.
type RTEOptions struct {
	Namespace string
	Cluster   platform.Cluster
	Image     Image
	LogLevel  v1.LogLevel
	// EgressPorts are the API server's and the kubelets'. With none, every TCP port is open.
	EgressPorts []int32
	// KubeletCA signs the kubelets' certificates, where the API server's authority does not.
	KubeletCA string
}

// Shared renders what must exist before the first DaemonSet. The guards come before the rights.
func (m RTE) Shared(o RTEOptions) []client.Object {
	var objects []client.Object
	if o.Cluster.ValidatingPolicies {
		objects = instantiate(m.guard, o.Namespace, nil)
	}
	objects = append(objects, instantiate(m.shared, o.Namespace, o.EgressPorts)...)
	if o.Cluster.Platform.IsOpenShiftFamily() {
		objects = append(objects, instantiate(m.constraints, o.Namespace, nil)...)
	}
	user := "system:serviceaccount:" + o.Namespace + ":rte"
	for _, obj := range objects {
		switch obj := obj.(type) {
		case *securityv1.SecurityContextConstraints:
			obj.Users = []string{user}
		case *admissionv1.ValidatingAdmissionPolicy:
			obj.Spec.MatchConditions = []admissionv1.MatchCondition{
				{Name: "is-an-exporter", Expression: fmt.Sprintf("request.userInfo.username == %q", user)},
			}
		}
	}
	if o.Cluster.ValidatingPolicies {
		objects = append(m.guardSELinux(o), objects...)
	}
	if o.KubeletCA != "" {
		objects = append(objects, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: "rte-kubelet-serving-ca"},
			Data:       map[string]string{wellknown.KubeletCAKey: o.KubeletCA},
		})
	}
	return objects
}
