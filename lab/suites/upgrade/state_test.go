package upgrade_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

// usersPods describes each pod that is neither Nearside's nor the load's, by all that a restart would change.
func usersPods() []string {
	GinkgoHelper()
	var pods corev1.PodList
	Expect(lab.Client.List(ctx, &pods)).To(Succeed())
	var lines []string
	for _, pod := range pods.Items {
		if pod.Namespace == cluster.Namespace || pod.Namespace == loadNamespace {
			continue
		}
		line := fmt.Sprintln(pod.Namespace, pod.Name, pod.UID, pod.Spec.NodeName, pod.Status.Phase, pod.DeletionTimestamp)
		for _, status := range pod.Status.ContainerStatuses {
			line += fmt.Sprintln(status.ContainerID, status.RestartCount)
		}
		lines = append(lines, line)
	}
	return lines
}

// crashes lists the containers of Nearside's pods that have restarted.
func crashes() (containers []string) {
	GinkgoHelper()
	var pods corev1.PodList
	Expect(lab.Client.List(ctx, &pods, client.InNamespace(cluster.Namespace))).To(Succeed())
	for _, pod := range pods.Items {
		for _, status := range pod.Status.ContainerStatuses {
			if status.RestartCount > 0 {
				containers = append(containers, fmt.Sprintln(pod.Name, status.Name, status.LastTerminationState.Terminated))
			}
		}
	}
	return containers
}

// pools describes each MachineConfigPool. Its generation counts the configurations that it was given, even for a moment.
func pools() (lines []string) {
	GinkgoHelper()
	var list mcov1.MachineConfigPoolList
	Expect(lab.Client.List(ctx, &list)).To(Succeed())
	for _, pool := range list.Items {
		lines = append(lines, fmt.Sprintln(pool.Name, pool.Generation, pool.Spec.Configuration.Name, pool.Status.UpdatedMachineCount))
	}
	return lines
}

// storedObjects reads every object of Nearside's own kinds, in every version that is served.
func storedObjects() (objects []unstructured.Unstructured) {
	GinkgoHelper()
	var crds apiextensionsv1.CustomResourceDefinitionList
	Expect(lab.Client.List(ctx, &crds)).To(Succeed())
	for _, crd := range crds.Items {
		if !installedByKubectl(&crd) {
			continue
		}
		for _, version := range crd.Spec.Versions {
			var list unstructured.UnstructuredList
			list.SetGroupVersionKind(schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.ListKind})
			Expect(lab.Client.List(ctx, &list)).To(Succeed())
			objects = append(objects, list.Items...)
		}
	}
	return objects
}

func installedByKubectl(object metav1.Object) bool {
	for _, entry := range object.GetManagedFields() {
		if entry.Manager == "kubectl" {
			return true
		}
	}
	return false
}

// expectToOpen checks that each object is still there with all of its spec, and that the new schemas, policies and webhooks take an edit of it.
func expectToOpen(objects []unstructured.Unstructured) {
	GinkgoHelper()
	for _, before := range objects {
		name := strings.Join([]string{before.GetAPIVersion(), before.GetKind(), before.GetName()}, " ")
		after := &unstructured.Unstructured{}
		after.SetGroupVersionKind(before.GroupVersionKind())
		Expect(lab.Client.Get(ctx, client.ObjectKeyFromObject(&before), after)).To(Succeed(), name)
		Expect(after.GetUID()).To(Equal(before.GetUID()), name)

		// An in-memory cluster is served at the address of the manager's pod.
		unstructured.RemoveNestedField(before.Object, "spec", "controlPlaneEndpoint")
		// A new field may have a default.
		kept := equality.Semantic.DeepDerivative(before.Object["spec"], after.Object["spec"])
		Expect(kept).To(BeTrue(), "%s had %v, and has %v", name, before.Object["spec"], after.Object["spec"])

		label := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"example.com/edited": "yes"}}}`))
		Expect(lab.Client.Patch(ctx, after, label, client.DryRunAll)).To(Succeed(), name)
	}
}
