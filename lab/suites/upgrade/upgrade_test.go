package upgrade_test

import (
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nearside-operator/nearside/internal/operator/platform"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

const (
	pauseAnnotation   = "config.numa-operator.openshift.io/pause-reconciliation"
	seLinuxAnnotation = "config.node.openshift-kni.io/selinux-policy"
)

// resources has the custom resource whose pause keeps a program at the last release.
var resources = map[node.Program]string{node.Exporter: "numaresop/numaresourcesoperator", node.Scheduler: "numaressched/numaresourcesscheduler"}

type scenario struct {
	platform platform.Platform
	// held stays at the last release for a while. If it is empty, all programs roll at once.
	held node.Program
	// selfSigned kubelets are ones that the last release could not ask for their settings.
	selfSigned bool
	modules    []moduleCase
}

// moduleCase is what a module's user has before the upgrade, and expects after it.
type moduleCase interface {
	name() string
	// prepare runs before any module is on, and create once all are.
	prepare()
	create()
	expectToCarryOn()
}

var _ = Describe("an upgrade on OpenShift, with the custom SELinux policy", Ordered, ContinueOnFailure, Label("openshift"), func() {
	upgrade(scenario{platform: platform.OpenShift, held: node.Exporter})
})

var _ = Describe("an upgrade on Kubernetes, with self-signed kubelets", Ordered, ContinueOnFailure, Label("kubernetes"), func() {
	upgrade(scenario{platform: platform.Kubernetes, held: node.Scheduler, selfSigned: true})
})

var _ = Describe("an upgrade with every module on", Ordered, ContinueOnFailure, Label("modules"), func() {
	upgrade(scenario{platform: platform.Kubernetes, modules: []moduleCase{&nodesCase{}, &sppCase{}, &disksCase{}, &inMemoryCase{}}})
})

// record is what the cluster was like under the last release.
type record struct {
	pods, pools []string
	objects     []unstructured.Unstructured
	snapshot    string
}

func upgrade(s scenario) {
	var before record
	var pods *load

	BeforeAll(func() {
		s.install()
		before = s.record()
		pods = startLoad()
		pods.expectProgress()
	})
	s.rollsOut(func() { pods.expectProgress() })
	s.keeps(&before)
	for _, m := range s.modules {
		It("carries on with module "+m.name(), m.expectToCarryOn)
	}

	It("has refused no pod, where the default scheduler gets some refused", func() {
		pods.expectProgress()
		ran, _ := pods.tally()
		AddReportEntry("pods that ran", ran)
		pods.expectRefusalsWithoutRouting()
	})

	It("leaves doctor nothing to fail on", func() {
		pods.stop()
		kubectl("", "delete pods --all -n "+loadNamespace)
		Eventually(next.try).WithArguments(lab.Kubeconfig, "", "kubectl numa doctor").ShouldNot(BeEmpty())
		AddReportEntry("doctor", next.numa("doctor"))
	})
}

func (s scenario) rollsOut(expectProgress func()) {
	It("places pods while the manager is replaced", func() {
		if s.held != "" {
			kubectl("", "annotate "+resources[s.held]+" "+pauseAnnotation+"=enabled")
		}
		next.apply()
		next.awaitProgram(node.Manager)
		if len(s.modules) > 0 {
			// This is the changelog's step for those who use the module.
			next.numa("enable inmemory")
		}
		expectProgress()
	})

	if s.held != "" {
		It("places pods while only "+string(s.held)+" is the last release's", func() {
			for program := range resources {
				if program != s.held {
					next.awaitProgram(program)
				}
			}
			expectProgress()
			expectProgress()
			last.awaitProgram(s.held)
			kubectl("", "annotate "+resources[s.held]+" "+pauseAnnotation+"-")
		})
	}

	It("ends with this release's programs, Available and without a crash", func() {
		for _, program := range longRunning {
			next.awaitProgram(program)
		}
		awaitAvailable()
		expectProgress()
		Expect(crashes()).To(BeEmpty())
	})
}

func (s scenario) keeps(before *record) {
	It("has restarted no pod but Nearside's", func() { Expect(usersPods()).To(Equal(before.pods)) })

	if s.platform == platform.OpenShift {
		It("has rolled no pool", func() { Expect(pools()).To(Equal(before.pools)) })
	}

	It("opens every stored object, and the last release's snapshot", func() {
		expectToOpen(before.objects)
		Expect(next.numa("top --from " + before.snapshot)).To(And(ContainSubstring("cnf-0"), ContainSubstring("gpu-0")))
	})

	It("still answers the last release's plugin", func() {
		Expect(last.numa("top")).To(And(ContainSubstring("cnf-0"), ContainSubstring("gpu-0")))
	})
}

// install leaves a lab in which the last release has been in use.
func (s scenario) install() {
	groups := Must(fleet.Default())
	groups[0].Count, groups[1].Count = 2, 1
	for i := range groups {
		groups[i].Host.SelfSigned = s.selfSigned
	}
	startLab(cluster.Options{Fleet: groups, Platform: s.platform})
	last.apply()

	operator := lab.OperatorResource()
	if s.platform == platform.OpenShift {
		operator.Spec.NodeGroups[0].Annotations = map[string]string{seLinuxAnnotation: "custom"}
	}
	Expect(lab.Client.Create(ctx, operator)).To(Succeed())
	Expect(lab.Client.Create(ctx, cluster.SchedulerResource())).To(Succeed())
	awaitAvailable()
	for _, program := range longRunning {
		last.awaitProgram(program)
	}
	s.installModules()

	running := pinned(metav1.NamespaceDefault, "running", 4, cluster.SchedulerName)
	// This one fits the totals of the first group's nodes, but none of their zones.
	waiting := pinned(metav1.NamespaceDefault, "waiting", 18, cluster.SchedulerName)
	waiting.Spec.NodeSelector = map[string]string{"node-role.kubernetes.io/" + groups[0].PoolName(): ""}
	Expect(lab.Client.Create(ctx, running)).To(Succeed())
	Expect(lab.Client.Create(ctx, waiting)).To(Succeed())
	eventually(running).Should(withCondition(string(corev1.PodReady), "True"))
	eventually(waiting).Should(withCondition(string(corev1.PodScheduled), "False"))
}

func (s scenario) installModules() {
	for _, m := range s.modules {
		m.prepare()
	}
	for _, m := range s.modules {
		last.numa("enable " + m.name())
	}
	awaitManager()
	for _, m := range s.modules {
		By("giving the last release objects of module " + m.name())
		m.create()
	}
}

func (s scenario) record() record {
	r := record{pods: usersPods(), objects: storedObjects(), snapshot: filepath.Join(lab.Dir, "snapshot.json.gz")}
	Expect(r.objects).NotTo(BeEmpty())
	last.numa("gather --to " + r.snapshot)
	if s.platform == platform.OpenShift {
		Expect(kubectl("", "get machineconfigs")).To(ContainSubstring("51-numaresourcesoperator-"))
		r.pools = pools()
	}
	return r
}

func awaitAvailable() {
	GinkgoHelper()
	Expect(lab.AwaitOperator(ctx)).To(Succeed())
	Expect(lab.AwaitReports(ctx)).To(Succeed())
	Expect(lab.AwaitScheduler(ctx)).To(Succeed())
}
