package e2e_test

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/operator-framework/api/pkg/manifests"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/release"
)

const (
	defaultNamespace = "nearside"
	// chosenNamespace is the one that the releases' manifests were made for: that of the operator that Nearside replaces.
	chosenNamespace = "openshift-numaresources"
)

var (
	exporterLabels  = client.MatchingLabels{"name": "resource-topology"}
	schedulerLabels = client.MatchingLabels{"app": "secondary-scheduler"}
	managerLabels   = client.MatchingLabels{"control-plane": "controller-manager"}
)

// published is one of the two releases that make has built.
type published string

const (
	oldRelease published = "old"
	newRelease published = "new"
)

func (p published) file(name string) string { return filepath.Join(artifacts, string(p), name) }

func (p published) image(layout string) *release.Image {
	GinkgoHelper()
	return Must(release.Load(p.file("oci/" + layout)))
}

func (p published) pinned() string { return Must(p.image("nearside").Pinned()) }

func (p published) csv() string { return release.Package + "." + p.image("nearside").Tag.TagStr() }

func runBundle(ctx context.Context, namespace, image string) {
	GinkgoHelper()
	run(ctx, "operator-sdk", "run", "bundle", image, "--namespace", namespace, "--install-mode", "OwnNamespace",
		"--security-context-config", "restricted", "--timeout", patience.String(),
		"--index-image", helperImage("opm"), "--decompression-image", helperImage("busybox"))
}

func expectSucceeded(ctx context.Context, namespace, name string) *olm.ClusterServiceVersion {
	GinkgoHelper()
	csv := current(ctx, &olm.ClusterServiceVersion{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
	Eventually(ctx, csv).Should(HaveField("Status.Phase", olm.CSVPhaseSucceeded))
	return Must(csv())
}

func operatorResource() *v1.NUMAResourcesOperator {
	return &v1.NUMAResourcesOperator{ObjectMeta: metav1.ObjectMeta{Name: v1.OperatorObjectName}}
}

func schedulerResource() *v1.NUMAResourcesScheduler {
	return &v1.NUMAResourcesScheduler{
		ObjectMeta: metav1.ObjectMeta{Name: v1.SchedulerObjectName}, Spec: v1.NUMAResourcesSchedulerSpec{Replicas: new(int32(1))},
	}
}

func nodeGroups(ctx context.Context) []v1.NodeGroup {
	hostname := Must(current(ctx, testNode())()).Labels[corev1.LabelHostname]
	return []v1.NodeGroup{{Name: "e2e", NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelHostname: hostname}}}}
}

func createResources(ctx context.Context) {
	GinkgoHelper()
	operator := operatorResource()
	operator.Spec.NodeGroups = nodeGroups(ctx)
	Expect(cluster.Create(ctx, operator)).To(Succeed())
	Expect(cluster.Create(ctx, schedulerResource())).To(Succeed())
}

func deleteResources(ctx context.Context) {
	GinkgoHelper()
	run(ctx, "kubectl", "delete", "--cascade=foreground", "--all", schedulerCRD+","+operatorCRD)
	Eventually(ctx, func() (string, error) { return try(ctx, "kubectl", "get", nrtCRD, "-o", "name") }).Should(BeEmpty())
}

// expectServing waits until all three programs run from the image, and both resources say that all is well.
func expectServing(ctx context.Context, namespace, image string) {
	GinkgoHelper()
	holds := func(condition string) OmegaMatcher {
		return ContainElement(And(HaveField("Type", condition), HaveField("Status", metav1.ConditionTrue)))
	}
	for _, labels := range []client.MatchingLabels{managerLabels, exporterLabels, schedulerLabels} {
		Eventually(ctx, func(g Gomega) {
			pods := Must(podsIn(ctx, namespace, labels))
			g.Expect(pods).NotTo(BeEmpty())
			for _, pod := range pods {
				g.Expect(pod.Spec.Containers).To(HaveEach(HaveField("Image", image)))
				g.Expect(pod.Status.Conditions).To(ContainElement(And(HaveField("Type", corev1.PodReady), HaveField("Status", corev1.ConditionTrue))))
			}
		}).Should(Succeed(), "pods labelled %v", labels)
	}
	wellAndExact := HaveField("Status.Conditions", And(holds(v1.ConditionAvailable), holds(v1.ConditionPredictionExact)))
	Eventually(ctx, current(ctx, operatorResource())).Should(wellAndExact)
	Eventually(ctx, current(ctx, schedulerResource())).Should(wellAndExact)
}

// clusterObjects names everything outside namespaces, as kubectl would.
func clusterObjects(ctx context.Context) (sets.Set[string], error) {
	kinds, err := try(ctx, "kubectl", "api-resources", "--namespaced=false", "--verbs=list,delete", "-o", "name")
	if err != nil {
		return nil, err
	}
	objects, err := try(ctx, "kubectl", "get", strings.Join(strings.Fields(kinds), ","), "-o", "name")
	return sets.New(strings.Fields(objects)...), err
}

// expectLeftovers waits until only the named objects have been added to those from before.
func expectLeftovers(ctx context.Context, before sets.Set[string], named ...string) {
	GinkgoHelper()
	Eventually(ctx, func() ([]string, error) {
		now, err := clusterObjects(ctx)
		return slices.DeleteFunc(sets.List(now.Difference(before)), isBookkeeping), err
	}).WithTimeout(patience / 4).Should(ConsistOf(named))
}

// isBookkeeping tells what OLM and the API server make for themselves and may keep: a record of a CRD each,
// and an OperatorGroup's roles, which OLM tries to delete only once.
func isBookkeeping(name string) bool {
	return strings.HasPrefix(name, "operator.operators.coreos.com/") || strings.HasPrefix(name, "apiservice.") ||
		strings.HasPrefix(name, "clusterrole.rbac.authorization.k8s.io/olm.og.")
}

func crdName(name string) string { return "customresourcedefinition.apiextensions.k8s.io/" + name }

// bundled names the bundle's objects of some kinds, such as ClusterRole, as kubectl would.
func bundled(kinds ...string) (names []string) {
	for _, object := range Must(manifests.GetBundleFromDir(newRelease.file("bundle"))).Objects {
		if slices.Contains(kinds, object.GetKind()) {
			names = append(names, strings.ToLower(object.GroupVersionKind().GroupKind().String())+"/"+object.GetName())
		}
	}
	return names
}

// keptByOLM is what outlasts the deletion of the CSV.
func keptByOLM() []string {
	return slices.Concat(bundled("CustomResourceDefinition"), bundled("ClusterRole", "PriorityClass"), []string{crdName(nrtCRD)})
}

// rolesOfCRDs are the ClusterRoles that OLM makes for each version of a CRD. They go when the CRD does.
func rolesOfCRDs() (names []string) {
	for _, crd := range Must(manifests.GetBundleFromDir(newRelease.file("bundle"))).CSV.Spec.CustomResourceDefinitions.Owned {
		for _, role := range []string{"admin", "edit", "view", "crdview"} {
			names = append(names, "clusterrole.rbac.authorization.k8s.io/"+crd.Name+"-"+crd.Version+"-"+role)
		}
	}
	return names
}

// restore returns the cluster to how it was, however far an installation got.
func restore(ctx context.Context, namespace string, before sets.Set[string]) {
	GinkgoHelper()
	removeWorkloads(ctx)
	deleteNamespace(ctx, namespace)
	run(ctx, "kubectl", append([]string{"delete", "--ignore-not-found"}, keptByOLM()...)...)
	for _, pkg := range []string{release.Package, standInPackage} {
		run(ctx, "kubectl", "delete", "--ignore-not-found", "operator.operators.coreos.com/"+pkg+"."+namespace)
	}
	expectLeftovers(ctx, before)
}

func examples(csv *olm.ClusterServiceVersion) (all []json.RawMessage) {
	GinkgoHelper()
	Expect(json.Unmarshal([]byte(csv.Annotations["alm-examples"]), &all)).To(Succeed())
	Expect(all).NotTo(BeEmpty())
	return all
}
