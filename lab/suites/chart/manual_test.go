package chart_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
)

// section returns what docs/install.md has between a heading and the next.
func section(heading string) string {
	GinkgoHelper()
	_, rest, found := strings.Cut(string(Must(os.ReadFile(filepath.Join(checkout, "docs", "install.md")))), "\n"+heading+"\n")
	Expect(found).To(BeTrue(), heading)
	text, _, _ := strings.Cut(rest, "\n##")
	return text
}

// blocks returns a text's blocks of code in one language.
func blocks(text, language string) (code []string) {
	GinkgoHelper()
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(text, -1) {
		code = append(code, match[1])
	}
	Expect(code).NotTo(BeEmpty())
	return code
}

// uninstallSteps returns the manual's steps, and its last command for one way of installing.
func uninstallSteps(way string) (steps []string, last string) {
	GinkgoHelper()
	text := section("## Uninstalling")
	row := regexp.MustCompile(`(?m)^\| ` + regexp.QuoteMeta(way) + " \\| `([^`]+)`").FindStringSubmatch(text)
	Expect(row).NotTo(BeEmpty(), way)
	return blocks(text, "sh"), row[1]
}

// The editor is what the manual asks the reader to do in it.
const editor = "export KUBE_EDITOR='sed -i /selinux-policy:/d'\n"

const withPolicy = `---
{apiVersion: nodetopology.openshift.io/v1, kind: NUMAResourcesOperator, metadata: {name: numaresourcesoperator},
  spec: {nodeGroups: [{poolName: cnf, annotations: {config.node.openshift-kni.io/selinux-policy: custom}}]}}
---
{apiVersion: nodetopology.openshift.io/v1, kind: NUMAResourcesScheduler, metadata: {name: numaresourcesscheduler}, spec: {schedulerName: topo-aware-scheduler}}`

// schedulersOf follows the pinned pods, and returns the scheduler of each that there has been so far.
func schedulersOf() func() map[string]string {
	pods := Must(lab.Client.Watch(ctx, &corev1.PodList{}, client.InNamespace(metav1.NamespaceDefault), client.MatchingLabels{"app": "pinned"}))
	seen, done := map[string]string{}, make(chan struct{})
	go func() {
		defer close(done)
		for event := range pods.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && event.Type == watch.Added {
				seen[pod.Name] = pod.Spec.SchedulerName
			}
		}
	}()
	return func() map[string]string {
		pods.Stop()
		<-done
		return seen
	}
}

// OpenShift's operators are a stand-in, which drains and reboots the lab's nodes one by one.
var _ = Describe("On OpenShift with the custom SELinux policy, the manual", Label("manual"), Ordered, func() {
	var before string

	installByManifest := func() {
		run("kubectl apply --server-side --force-conflicts -f dist/install.yaml")
		run("kubectl wait --for=condition=Established crd/numaresources{operators,schedulers}.nodetopology.openshift.io")
		run("kubectl apply -f " + write("resources.yaml", withPolicy))
		run("kubectl numa enable tokens")
		run(awaitResources)
		Eventually(output("kubectl get machineconfigpool cnf -o jsonpath='{.status.configuration}'")).Should(ContainSubstring("51-numaresourcesoperator-cnf"))
		run(pinned)
	}
	expectAlignedThroughReboot := func(schedulers map[string]string) {
		GinkgoHelper()
		Expect(len(schedulers)).To(BeNumerically(">=", 4), "both pods were drained")
		Expect(schedulers).To(HaveEach(cluster.SchedulerName))
		Expect(run("kubectl get machineconfigpool cnf -o jsonpath='{.spec.configuration}{.status.configuration}'")).NotTo(ContainSubstring("51-"))
		Expect(strings.Count(run(pinnedPods), "Running")).To(Equal(2))
	}

	BeforeAll(func(ctx SpecContext) {
		startLab(ctx, platform.OpenShift)
		before = run(clusterObjects)
	})

	It("uninstalls install.yaml, and no pinned pod goes to the default scheduler", func() {
		installByManifest()
		schedulers := schedulersOf()
		steps, last := uninstallSteps("`install.yaml`")
		Expect(strings.Fields(steps[1])).To(ContainElements(module.Known.Names()))
		run(editor + strings.Join(steps, "") + last)
		expectAlignedThroughReboot(schedulers())
		Eventually(output(clusterObjects)).Should(Equal(before))
		Expect(run("kubectl get noderesourcetopologies -o name")).To(BeEmpty())
	})

	It("has Helm adopt install.yaml, unless that would turn a module off or change a resource", func() {
		installByManifest()
		run("ln -sfn $CHART dist/nearside-0.1.0.tgz")
		adopt := strings.TrimSpace(blocks(section("### Adopting an installation"), "sh")[0])
		if isHelm3() {
			adopt = strings.Replace(adopt, "--force-conflicts", "", 1)
		}
		write("values.yaml", "{}")
		Expect(refusal(adopt)).To(ContainSubstring("set modules.tokens.enabled=true"))
		write("values.yaml", "modules: {tokens: {enabled: true}}")
		Expect(refusal(adopt)).To(ContainSubstring("spec.nodeGroups the chart would change"))
		Expect(run("helm list --namespace nearside --failed --pending --short")).To(BeEmpty())

		const identities = "kubectl get numaresop,numaressched -o jsonpath='{range .items[*]}{.metadata.uid} {.metadata.generation} {end}'"
		resources, pods := run(identities), run(pinnedPods)
		groups := run("kubectl get numaresop numaresourcesoperator -o jsonpath='{.spec.nodeGroups}'")
		write("values.yaml", "{modules: {tokens: {enabled: true}}, scheduler: {preemptionMode: null}, nodeGroups: "+groups+"}")
		run(adopt)
		Expect(run("kubectl numa enable tokens --wait")).To(HavePrefix("Nothing to change"))
		Expect(refusal("kubectl numa disable tokens")).To(ContainSubstring("helm upgrade nearside"))
		Expect(run(identities)).To(Equal(resources))
		Expect(run(pinnedPods)).To(Equal(pods))

		By("changing a field that kubectl has written")
		run(strings.Replace(adopt, "helm install", "helm upgrade", 1) + " --set image.pullPolicy=Never --wait")
		Expect(run("kubectl get -n nearside deployment/numaresources-controller-manager -o jsonpath='{..imagePullPolicy}'")).To(Equal("Never"))
	})

	It("uninstalls a release, which refuses until the pools have rebooted", func() {
		schedulers := schedulersOf()
		steps, last := uninstallSteps("Helm")
		Expect(refusal(last)).To(ContainSubstring("pool cnf reboots"))
		Expect(run(listedModules)).To(Equal("tokens"))
		run("helm rollback nearside 2 --namespace nearside")
		Expect(run("helm list --namespace nearside --deployed --short")).To(Equal("nearside"))

		run(editor + steps[0] + last)
		expectAlignedThroughReboot(schedulers())
		Eventually(output(clusterObjects + " | grep -v -e nearside-module- -e nearside-placeholder")).Should(Equal(before))
	})
})
