package chart_test

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/autoscaling"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/internal/testcluster/install"
)

// The release is not in the namespace that config/ names, and does not have the chart's name.
const (
	installRelease   = "helm install numa $CHART --namespace numa-system --create-namespace --wait "
	upgradeRelease   = "helm upgrade numa $CHART --namespace numa-system --reuse-values "
	uninstallRelease = "helm uninstall numa --namespace numa-system --wait"

	listedModules = `kubectl get deployments -A --field-selector metadata.name=numaresources-controller-manager ` +
		`-o jsonpath='{.items[0].spec.template.spec.containers[0].env[?(@.name=="MODULES")].value}'`
	pinnedPods  = "kubectl get pods -l app=pinned -o jsonpath='{range .items[*]}{.metadata.uid} {.spec.schedulerName} {.status.phase} {end}'"
	rehearsals  = "kubectl get rolebindings -A --field-selector metadata.name=" + infrav1.RehearsalRole + " -o jsonpath='{.items[*].metadata.namespace}'"
	kueuesCheck = "---\n{apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: zones}, spec: {controllerName: nearside.dev/zones}}"
)

// installKueueAPI installs the CRDs of the release that `make test-kueue` runs. Kueue itself does not run.
func installKueueAPI() {
	var source struct{ Dir string }
	download := exec.Command("go", "-C", filepath.Join(checkout, "hack/tools/kueue"), "mod", "download", "-json", "sigs.k8s.io/kueue")
	Expect(json.Unmarshal(Must(download.Output()), &source)).To(Succeed())
	var files []string
	for _, name := range []string{"admissionchecks", "workloads", "resourceflavors"} {
		files = append(files, filepath.Join(source.Dir, "config/components/crd/bases/kueue.x-k8s.io_"+name+".yaml"))
	}
	Expect(lab.InstallCRDs(Must(install.StoredCRDs(files...))...)).To(Succeed())
}

var _ = Describe("A release", Label("release"), Ordered, func() {
	var before, running string

	BeforeAll(func(ctx SpecContext) {
		startLab(ctx, platform.Kubernetes)
		before = run(clusterObjects)
	})

	It("places pods after one command, and has nothing of any module", func() {
		run("kubectl apply --server-side -f $CHECKOUT/controllers/testdata/monitoring")
		run(installRelease + "--set monitoring.labels.release=prometheus,monitoring.scrapers[0].namespace=monitoring,monitoring.scrapers[0].name=prometheus")
		run(awaitResources)
		run(pinned)
		running = run(pinnedPods)
		Expect(running).To(ContainSubstring("topo-aware-scheduler Running"))

		Expect(run(clusterObjects)).NotTo(Or(ContainSubstring("nearside-module-"), ContainSubstring("chart-hook")))
		Expect(strings.Fields(run("kubectl get crds -o name"))).To(
			HaveEach(MatchRegexp(`\.(nodetopology\.openshift\.io|topology\.node\.k8s\.io|monitoring\.coreos\.com)$`)))
		var diagnosis answer.Diagnosis
		Eventually(output("kubectl numa doctor -o json")).Should(
			WithTransform(func(out string) error { return json.Unmarshal([]byte(out), &diagnosis) }, Succeed()))
		Expect(diagnosis.Notes).To(BeEmpty())
		Expect(run("kubectl logs -n numa-system deployment/numaresources-controller-manager")).NotTo(ContainSubstring("Could not"))
	})

	It("lets a Prometheus select and read the metrics", func() {
		Eventually(output("kubectl get servicemonitors,prometheusrules -n numa-system -l release=prometheus -o name | wc -l")).Should(Equal("4"))
		Expect(run("kubectl auth can-i get /metrics --as system:serviceaccount:monitoring:prometheus")).To(Equal("yes"))
	})

	It("has the plugin name the value, in place of a change that would not last", func() {
		Expect(refusal("kubectl numa enable disks")).To(
			ContainSubstring("helm upgrade numa CHART --namespace numa-system --reuse-values --set modules.disks.enabled=true"))
		Expect(run(listedModules)).To(BeEmpty())
	})

	It("updates a CRD before the resource that needs its new field", func() {
		run(`kubectl patch crd numaresourcesschedulers.nodetopology.openshift.io --type=json ` +
			`-p '[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/scoringStrategy"}]'`)
		run(upgradeRelease + "--set scheduler.scoringStrategy.type=LeastStranded,image.tag=next")
		Expect(run("kubectl get numaressched -o jsonpath='{.items[0].spec.scoringStrategy.type}'")).To(Equal("LeastStranded"))
		Eventually(output("kubectl get daemonsets,deployments -n numa-system -o jsonpath='{.items[*].spec.template.spec.containers[0].image}'")).
			Should(Equal("localhost/nearside:next localhost/nearside:next localhost/nearside:next"))
	})

	It("turns every module on", func() {
		installKueueAPI()
		run("kubectl create namespace first; kubectl create namespace second")
		run(upgradeRelease + "--set modules.disks.hotAdd=true,modules.inmemory.rehearsalNamespaces={first}" + everyModule())
		Expect(module.Split(run(listedModules))).To(ConsistOf(module.Known.Names()))
		Expect(run(rehearsals)).To(Equal("first"))
		Expect(run("kubectl numa enable disks spp tokens kueue autoscaling --wait")).To(HavePrefix("Nothing to change"))
		Expect(run(clusterObjects)).To(And(
			ContainSubstring("validatingadmissionpolicybinding.admissionregistration.k8s.io/"+infrav1.RehearsalRole),
			ContainSubstring("clusterrolebinding.rbac.authorization.k8s.io/nearside-module-disks-hot-add"),
			ContainSubstring("mutatingwebhookconfiguration.admissionregistration.k8s.io/nearside-disks")))
		Expect(refusal("kubectl numa disable tokens")).To(ContainSubstring("modules.tokens.enabled=false"))
	})

	It("keeps the modules through an upgrade, and moves module inmemory's right to Secrets", func() {
		const generation = "kubectl get -n numa-system deployment/numaresources-controller-manager -o jsonpath='{.metadata.generation}'"
		was := run(generation)
		run(upgradeRelease + "--set modules.inmemory.rehearsalNamespaces={second}")
		Expect(run(rehearsals)).To(Equal("second"))
		Expect(run(generation)).To(Equal(was))
	})

	It("refuses to turn off a module that is in use, and changes nothing", func() {
		run("echo '" + kueuesCheck + "' | kubectl apply -f -")
		Expect(refusal(upgradeRelease + "--set modules.kueue.enabled=false,modules.spp.enabled=false")).To(ContainSubstring("answers AdmissionCheck zones"))
		run("kubectl delete admissioncheck zones")

		run("echo '---\n{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: standard}, provisioner: example.com/csi, " +
			"allowVolumeExpansion: true, volumeBindingMode: WaitForFirstConsumer}' | kubectl apply -f -")
		run("kubectl apply -f $CHECKOUT/config/modules/disks/samples/discoblocks_v1_diskconfig.yaml")
		run("kubectl wait diskconfig/data --for=jsonpath='{.status.served}'=true --timeout=2m")
		Expect(refusal(upgradeRelease + "--set modules.disks.enabled=false")).To(ContainSubstring("DiskConfig default/data"))
		run("kubectl delete diskconfig/data")

		// Cluster API does not run, so the spec stands in for the module, which sets the finalizer.
		run("kubectl apply -f $CHECKOUT/config/modules/inmemory/samples/inmemorycluster.yaml")
		run(`kubectl patch inmemorycluster/rehearsal --type=merge -p '{"metadata": {"finalizers": ["` + infrav1.ClusterFinalizer + `"]}}'`)
		Expect(refusal(upgradeRelease + "--set modules.inmemory.enabled=false")).To(ContainSubstring("InMemoryCluster default/rehearsal"))
		run(`kubectl patch inmemorycluster/rehearsal --type=merge -p '{"metadata": {"finalizers": null}}'`)

		Expect(module.Split(run(listedModules))).To(ConsistOf(module.Known.Names()))
		Expect(run(clusterObjects)).NotTo(ContainSubstring("chart-hook"))
	})

	It("turns modules off, clears up after them, and keeps their CRDs and objects", func() {
		crds := run("kubectl get crds -o name")
		run("kubectl label node cnf-0 " + autoscaling.TriedLabel + "=true")
		run(upgradeRelease + strings.ReplaceAll(everyModule(), "=true", "=false"))
		Expect(run(listedModules)).To(BeEmpty())
		Eventually(output(clusterObjects)).ShouldNot(MatchRegexp("nearside-(module|disks|tokens|placeholder|chart-hook)"))
		Expect(run(rehearsals)).To(BeEmpty())
		Expect(run("kubectl get nodes -o name -l " + autoscaling.TriedLabel)).To(BeEmpty())
		Expect(run("kubectl get crds -o name")).To(Equal(crds))
		run("kubectl get inmemorycluster/rehearsal")
	})

	It("turns them on again in a rollback", func() {
		run("helm rollback numa 4 --namespace numa-system")
		Expect(module.Split(run(listedModules))).To(ConsistOf(module.Known.Names()))
		Expect(run(rehearsals)).To(Equal("second"))
		run("kubectl numa enable disks tokens --wait")
	})

	It("is uninstalled with its modules on, and leaves only CRDs, users' objects and their pods", func() {
		crds := run("kubectl get crds -o name")
		run(uninstallRelease)
		Eventually(output(clusterObjects)).Should(Equal(before))
		Eventually(output("kubectl get -o name -n numa-system numaresop,numaressched,noderesourcetopologies,daemonsets,deployments,roles,services")).
			Should(BeEmpty())
		Expect(run(rehearsals)).To(BeEmpty())
		Expect(run("kubectl get crds -o name")).To(Equal(crds))
		Expect(run("kubectl get -n numa-system lease/nearside-manager -o jsonpath='{.spec.holderIdentity}'")).To(BeEmpty())
		run("kubectl delete inmemorycluster/rehearsal --timeout=1m")
		Expect(run(pinnedPods)).To(Equal(running))
	})

	It("is installed again over those CRDs, with a module on from the start", func() {
		run(installRelease + "--set modules.spp.enabled=true")
		run(awaitResources)
		Expect(run("kubectl numa enable spp --wait")).To(ContainSubstring("Module spp works"))
	})
})
