package snapshot

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// ResourceBindings is the resource without which the modules' rights are unknown.
const ResourceBindings = "clusterrolebindings"

// Modules is which modules are turned on, and how they are.
type Modules struct {
	// Report is from the manager's pods.
	module.Report `json:",inline"`
	// Listed are the modules of this release that the manager's Deployment names.
	Listed []string `json:"listed,omitempty"`
	// Bound are those whose ClusterRole is bound to the manager.
	Bound []string `json:"bound,omitempty"`
	// NodesAlone is from the pods of module nodes' own DaemonSet, if it has any.
	NodesAlone *module.Report `json:"nodesAlone,omitempty"`
}

// readModules leaves Modules nil if it finds no manager, or may not read its pods.
func (l *loader) readModules(ctx context.Context) error {
	const consequence = "the modules are not checked"
	s := l.snapshot
	var manager *appsv1.Deployment
	err := l.read(ctx, source{
		api: "apps/v1", resource: ResourceDeployments, fields: metav1.ObjectNameField + "=" + wellknown.ManagerName, consequence: consequence,
		keep: each(func(d *appsv1.Deployment) {
			if manager == nil || d.Namespace == s.Namespace {
				manager = d
			}
		}),
	})
	if err != nil || manager == nil {
		return err
	}
	spec, modules, gaps := &manager.Spec.Template.Spec, &Modules{}, len(s.Gaps)
	var pods []corev1.Pod
	err = l.read(ctx, source{
		api: "v1", resource: ResourcePods, namespace: manager.Namespace, fields: "spec.serviceAccountName=" + spec.ServiceAccountName,
		labels: metav1.FormatLabelSelector(manager.Spec.Selector), consequence: consequence,
		keep: each(func(pod *corev1.Pod) { pods = append(pods, *pod) }),
	})
	if err != nil || len(s.Gaps) > gaps {
		return err
	}
	modules.Report, s.Modules = module.ReadReport(pods), modules
	if err := l.readNodesAlone(ctx, manager.Namespace); err != nil {
		return err
	}
	names, _ := module.Listed(spec) // a list that is set in another way is known only from the report
	for _, known := range module.Known {
		if slices.ContainsFunc(names, known.Is) {
			modules.Listed = append(modules.Listed, known.Name)
		}
	}
	return l.read(ctx, source{
		api: rbacv1.SchemeGroupVersion.String(), resource: ResourceBindings, consequence: "the modules' bindings are not checked",
		keep: each(func(binding *rbacv1.ClusterRoleBinding) {
			modules.noteBinding(binding, manager.Namespace, spec.ServiceAccountName)
		}),
	})
}

func (m *Modules) noteBinding(binding *rbacv1.ClusterRoleBinding, namespace, account string) {
	isManager := func(s rbacv1.Subject) bool {
		return s.Kind == rbacv1.ServiceAccountKind && s.Namespace == namespace && s.Name == account ||
			s.Kind == rbacv1.UserKind && s.Name == "system:serviceaccount:"+namespace+":"+account ||
			s.Kind == rbacv1.GroupKind && s.Name == "system:serviceaccounts:"+namespace
	}
	for _, known := range module.Known {
		if binding.RoleRef.Name == known.ClusterRole() && slices.ContainsFunc(binding.Subjects, isManager) {
			m.Bound = append(m.Bound, known.Name)
		}
	}
}
