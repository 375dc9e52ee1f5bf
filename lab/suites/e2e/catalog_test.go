package e2e_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/release"
)

const standInPackage = "numaresources-operator"

var _ = Describe("a Subscription to the catalog", Ordered, func() {
	var (
		before    sets.Set[string]
		operator  *v1.NUMAResourcesOperator
		scheduler *v1.NUMAResourcesScheduler
		workload  *corev1.Pod
	)
	inNamespace := func(ctx context.Context, args ...string) {
		GinkgoHelper()
		run(ctx, "kubectl", append([]string{"--namespace", chosenNamespace}, args...)...)
	}
	expectAllKept := func(ctx context.Context) {
		GinkgoHelper()
		Expect(current(ctx, operatorResource())()).To(And(HaveField("UID", operator.UID), HaveField("Spec", operator.Spec)))
		Expect(current(ctx, schedulerResource())()).To(And(HaveField("UID", scheduler.UID), HaveField("Spec", scheduler.Spec)))
		expectUndisturbed(ctx, workload)
	}

	BeforeAll(func(ctx SpecContext) {
		before = Must(clusterObjects(ctx))
		DeferCleanup(restore, chosenNamespace, before)
		workload = create(ctx, newPod("long-lived", "cpu=1 memory=100Mi"))
		installStandIn(ctx)
		operator, scheduler = operatorResource(), schedulerResource()
		operator.Spec.NodeGroups = []v1.NodeGroup{{PoolName: new("worker")}}
		scheduler.Spec.SchedulerImage = helperImage("busybox")
		Expect(cluster.Create(ctx, operator)).To(Succeed())
		Expect(cluster.Create(ctx, scheduler)).To(Succeed())
		workload = expectToRun(ctx, workload)
	})

	It("takes over from a stand-in that owns the same CRDs", func(ctx SpecContext) {
		inNamespace(ctx, "delete", "subscriptions.operators.coreos.com,clusterserviceversions", "-l", "operators.coreos.com/"+standInPackage+"."+chosenNamespace)
		Eventually(ctx, func() ([]corev1.Pod, error) { return podsIn(ctx, chosenNamespace, managerLabels) }).Should(BeEmpty())
		inNamespace(ctx, "delete", "operatorgroup", "--all")
		inNamespace(ctx, "delete", "catalogsource", standInPackage+"-catalog")
		run(ctx, "kubectl", "apply", "-f", oldRelease.file("subscribe.yaml"))
		expectSucceeded(ctx, chosenNamespace, oldRelease.csv())
		expectAllKept(ctx)

		By("setting fields that only Nearside has")
		oldOperator, oldScheduler := operator.DeepCopy(), scheduler.DeepCopy()
		operator.Spec.NodeGroups, scheduler.Spec.SchedulerImage = nodeGroups(ctx), ""
		Expect(cluster.Patch(ctx, operator, client.MergeFrom(oldOperator))).To(Succeed())
		Expect(cluster.Patch(ctx, scheduler, client.MergeFrom(oldScheduler))).To(Succeed())
		expectServing(ctx, chosenNamespace, oldRelease.pinned())
	})

	It("upgrades to the next release, and keeps the resources and running pods", func(ctx SpecContext) {
		run(ctx, "kubectl", "apply", "-f", newRelease.file("subscribe.yaml"))
		Expect(expectSucceeded(ctx, chosenNamespace, newRelease.csv()).Spec.Replaces).To(Equal(oldRelease.csv()))
		expectServing(ctx, chosenNamespace, newRelease.pinned())
		expectAllKept(ctx)

		start(ctx, byNearside(newPod("after-upgrade", "cpu=2 memory=100Mi")))
		report, truth := expectTrueReport(ctx)
		Expect(truth).To(ContainElements("long-lived/c0", "after-upgrade/c0"))
		Expect(report.Exporter).To(Equal(newRelease.image("nearside").Tag.TagStr()))
	})

	It("leaves only CRDs and unbound ClusterRoles when it is uninstalled", func(ctx SpecContext) {
		deleteResources(ctx)
		inNamespace(ctx, "delete", "subscriptions.operators.coreos.com,clusterserviceversions", "-l", "operators.coreos.com/nearside."+chosenNamespace)
		run(ctx, "kubectl", "delete", "--ignore-not-found", "-f", newRelease.file("subscribe.yaml"))
		expectLeftovers(ctx, before, append(keptByOLM(), rolesOfCRDs()...)...)
		expectUndisturbed(ctx, workload)
	})
})

// installStandIn installs a bundle that has the other operator's names and CRDs, and a manager that sleeps.
func installStandIn(ctx context.Context) {
	GinkgoHelper()
	dir, root := GinkgoT().TempDir(), Must(assets.Checkout())
	Expect(os.CopyFS(dir, os.DirFS(filepath.Join(root, "lab/suites/e2e/testdata/stand-in")))).To(Succeed())
	csv := filepath.Join(dir, "manifests/stand-in.clusterserviceversion.yaml")
	Expect(os.WriteFile(csv, []byte(strings.ReplaceAll(string(Must(os.ReadFile(csv))), "${IMAGE}", helperImage("busybox"))), 0o600)).To(Succeed())
	crds := filepath.Join(root, "config/crd/bases")
	if conformance := os.Getenv("NEARSIDE_CONFORMANCE_DIR"); conformance != "" {
		crds = filepath.Join(conformance, "incumbent/crds")
	}
	By("giving the stand-in the CRDs of " + crds)
	for _, crd := range Must(filepath.Glob(filepath.Join(crds, "nodetopology.openshift.io_*.yaml"))) {
		Expect(os.WriteFile(filepath.Join(dir, "manifests", filepath.Base(crd)), Must(os.ReadFile(crd)), 0o600)).To(Succeed())
	}
	build := release.Build{Dockerfile: filepath.Join(dir, "Dockerfile"), Context: dir, Tag: helperImage("stand-in-bundle"), Platforms: []string{"linux/amd64"}, Time: time.Now()}
	Expect(Must(build.Run()).Push(ctx)).To(Succeed())

	createNamespace(ctx, chosenNamespace)
	runBundle(ctx, chosenNamespace, build.Tag)
}

var _ = Describe("without OLM", func() {
	It("is installed by install.yaml and removed by make undeploy", func(ctx SpecContext) {
		before := Must(clusterObjects(ctx))
		DeferCleanup(restore, chosenNamespace, before)
		root, image := Must(assets.Checkout()), newRelease.image("nearside").Tag.String()

		run(ctx, "kubectl", "apply", "--server-side", "-f", newRelease.file("install.yaml"))
		run(ctx, "kubectl", "wait", "--for=condition=Established", "crd/"+operatorCRD, "crd/"+schedulerCRD)
		createResources(ctx)
		expectServing(ctx, chosenNamespace, image)

		By("checking that make deploy installs the same")
		manager := &Must(podsIn(ctx, chosenNamespace, managerLabels))[0]
		run(ctx, "make", "-C", root, "deploy", "IMG="+image, "INSTALL_NAMESPACE="+chosenNamespace)
		start(ctx, byNearside(newPod("without-olm", "cpu=1 memory=100Mi")))
		expectUndisturbed(ctx, manager)

		run(ctx, "make", "-C", root, "undeploy", "INSTALL_NAMESPACE="+chosenNamespace)
		expectLeftovers(ctx, before, crdName(nrtCRD))
	})
})
