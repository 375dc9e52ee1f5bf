package controllers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
)

func create(objects ...client.Object) {
	GinkgoHelper()
	for _, obj := range objects {
		Expect(admin.Create(ctx, obj)).To(Succeed())
	}
}

func remove(objects ...client.Object) {
	GinkgoHelper()
	for _, obj := range objects {
		Expect(admin.Delete(ctx, obj)).To(Succeed())
	}
}

// exists reads obj, if it is there.
func exists(obj client.Object) bool {
	GinkgoHelper()
	key := client.ObjectKeyFromObject(obj)
	if _, untyped := obj.(*unstructured.Unstructured); !untyped {
		reflect.ValueOf(obj).Elem().SetZero() // decoding would keep what the server has dropped
		obj.SetNamespace(key.Namespace)
		obj.SetName(key.Name)
	}
	err := admin.Get(ctx, key, obj)
	Expect(client.IgnoreNotFound(err)).To(Succeed())
	return err == nil
}

func presence(obj client.Object) func() bool { return func() bool { return exists(obj) } }

// fetch waits for an object, and returns it.
func fetch[T client.Object](obj T) T {
	GinkgoHelper()
	Eventually(presence(obj)).Should(BeTrue(), "%T %s should exist", obj, obj.GetName())
	return obj
}

func live[T client.Object](obj T) func() T { return func() T { return fetch(obj) } }

// edit changes an object as a person with kubectl would.
func edit[T client.Object](obj T, change func(T)) {
	GinkgoHelper()
	editAs("kubectl-edit", obj, change)
}

func editAs[T client.Object](fieldManager string, obj T, change func(T)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		change(fetch(obj))
		return admin.Update(ctx, obj, client.FieldOwner(fieldManager))
	})).To(Succeed())
}

func editStatus[T client.Object](obj T, change func(T)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		change(fetch(obj))
		return admin.Status().Update(ctx, obj)
	})).To(Succeed())
}

func setGroups(groups ...v1.NodeGroup) {
	GinkgoHelper()
	edit(operator(), func(nro *v1.NUMAResourcesOperator) { nro.Spec.NodeGroups = groups })
}

func conditionsOf(resource client.Object) []metav1.Condition {
	if nro, ok := resource.(*v1.NUMAResourcesOperator); ok {
		return nro.Status.Conditions
	}
	return resource.(*v1.NUMAResourcesScheduler).Status.Conditions
}

// conditionOf polls one condition. One that is about an older generation counts as absent.
func conditionOf(resource client.Object, conditionType string) func() metav1.Condition {
	return func() metav1.Condition {
		c := meta.FindStatusCondition(conditionsOf(fetch(resource)), conditionType)
		if c == nil || c.ObservedGeneration != resource.GetGeneration() {
			return metav1.Condition{}
		}
		return *c
	}
}

// is matches a condition by status, reason and parts of its message.
func is(status metav1.ConditionStatus, reason string, parts ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HaveField("Status", status), HaveField("Reason", reason)}
	for _, part := range parts {
		matchers = append(matchers, HaveField("Message", ContainSubstring(part)))
	}
	return And(matchers...)
}

func awaitDegraded(resource client.Object, reason string, parts ...string) {
	GinkgoHelper()
	Eventually(conditionOf(resource, "Degraded")).Should(is("True", reason, parts...))
}

func awaitProgressing(resource client.Object, reason string, parts ...string) {
	GinkgoHelper()
	Eventually(conditionOf(resource, "Progressing")).Should(is("True", reason, parts...))
}

// awaitAvailable lets every rollout finish until the resource is Available, and returns it.
func awaitAvailable[T client.Object](resource T) T {
	GinkgoHelper()
	Eventually(func() metav1.Condition {
		finishRollouts()
		return conditionOf(resource, "Available")()
	}).Should(is("True", "Available"), func() string { return fmt.Sprintf("conditions: %+v", conditionsOf(resource)) })
	return resource
}

// eventsOf polls the events of a resource, each as "Type Reason: message".
func eventsOf(resource client.Object) func() []string {
	return func() []string {
		var events corev1.EventList
		Expect(admin.List(ctx, &events, client.MatchingFields{"involvedObject.uid": string(fetch(resource).GetUID())})).To(Succeed())
		var lines []string
		for _, e := range events.Items {
			lines = append(lines, e.Type+" "+e.Reason+": "+e.Message)
		}
		return lines
	}
}

func exporterOf(pool string) func() corev1.Container {
	return func() corev1.Container {
		containers := fetch(daemonSet(pool)).Spec.Template.Spec.Containers
		return containers[slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == "resource-topology-exporter" })]
	}
}

// nodesOf polls the nodes on which Kubernetes would run a pool's exporter, taints aside.
func nodesOf(pool string) func() []string {
	return func() []string {
		required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: fetch(daemonSet(pool)).Spec.Template.Spec})
		var nodes corev1.NodeList
		Expect(admin.List(ctx, &nodes)).To(Succeed())
		var names []string
		for _, n := range nodes.Items {
			if matches, _ := required.Match(&n); matches {
				names = append(names, n.Name)
			}
		}
		return names
	}
}

// managedObjects lists all that the operator has created.
func managedObjects() []unstructured.Unstructured {
	GinkgoHelper()
	var objects []unstructured.Unstructured
	for _, kind := range managedKinds() {
		gvk, err := admin.GroupVersionKindFor(kind)
		Expect(err).NotTo(HaveOccurred())
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(gvk)
		Expect(admin.List(ctx, &list, client.MatchingLabels(deployer.Managed))).To(Succeed())
		objects = append(objects, list.Items...)
	}
	return objects
}

// snapshot is the content of managedObjects, without what differs between two equal installations.
func snapshot() map[string]string {
	GinkgoHelper()
	contents := map[string]string{}
	for _, obj := range managedObjects() {
		for _, field := range []string{
			"status", "spec/clusterIP", "spec/clusterIPs", "metadata/uid", "metadata/resourceVersion", "metadata/generation",
			"metadata/creationTimestamp", "metadata/managedFields",
		} {
			unstructured.RemoveNestedField(obj.Object, strings.Split(field, "/")...)
		}
		annotations, owners := obj.GetAnnotations(), obj.GetOwnerReferences()
		delete(annotations, appsv1.DeprecatedTemplateGeneration)
		obj.SetAnnotations(annotations)
		for i := range owners {
			owners[i].UID = ""
		}
		obj.SetOwnerReferences(owners)
		text, err := yaml.Marshal(obj.Object)
		Expect(err).NotTo(HaveOccurred())
		contents[obj.GetKind()+" "+obj.GetName()] = string(text)
	}
	return contents
}

// conformanceFiles finds the manifests and CRDs of the operator that Nearside replaces.
func conformanceFiles(pattern string) []string {
	GinkgoHelper()
	dir := os.Getenv("NEARSIDE_CONFORMANCE_DIR")
	if dir == "" {
		Skip("NEARSIDE_CONFORMANCE_DIR is not set")
	}
	files, err := filepath.Glob(filepath.Join(dir, "incumbent", pattern))
	Expect(files, err).NotTo(BeEmpty())
	return files
}

func readYAML[T any](path string, into T) T {
	GinkgoHelper()
	data, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	Expect(yaml.Unmarshal(data, into)).To(Succeed())
	return into
}
