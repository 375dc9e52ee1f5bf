package cloud

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
)

// The control plane upgrades CoreDNS and refuses to downgrade it, so it starts old, with a file that can be migrated.
const (
	coreDNSImage = registry + "coredns/coredns:v1.10.1"
	corefile     = ".:53 {\n    kubernetes cluster.local\n}\n"
)

// install makes the objects of `kubeadm init`. From then on they are the clients' to change or delete.
func (c *Cluster) install(version string) error {
	const getNodes = "kubeadm:get-nodes"
	system := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}
	}
	proxySelector, proxy := podTemplate("kube-proxy", registry+"kube-proxy:"+cmp.Or(version, unknownVersion))
	dnsSelector, dns := podTemplate("coredns", coreDNSImage)
	for _, obj := range []store.Object{
		&rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{Name: getNodes},
			Rules:      []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get"}}},
		},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: getNodes},
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: getNodes},
			Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: "system:bootstrappers:kubeadm:default-node-token"}},
		},
		&corev1.ConfigMap{ObjectMeta: system("kubeadm-config"), Data: map[string]string{"ClusterConfiguration": ""}},
		&corev1.ConfigMap{ObjectMeta: system("coredns"), Data: map[string]string{"Corefile": corefile}},
		&appsv1.DaemonSet{ObjectMeta: system("kube-proxy"), Spec: appsv1.DaemonSetSpec{Selector: proxySelector, Template: proxy}},
		&appsv1.Deployment{ObjectMeta: system("coredns"), Spec: appsv1.DeploymentSpec{Replicas: new(int32(2)), Selector: dnsSelector, Template: dns}},
	} {
		if _, err := c.Store.Create(obj, store.Durable); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	c.facts.Installed = true
	c.facts.changes++
	return nil
}

func podTemplate(name, image string) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
	labels := map[string]string{"k8s-app": name}
	return &metav1.LabelSelector{MatchLabels: labels}, corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: image}}},
	}
}
