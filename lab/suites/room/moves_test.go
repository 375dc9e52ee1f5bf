package room_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/cluster/clustertest"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

const movesPerHour = 4

func startMoving() {
	GinkgoHelper()
	configure(&v1.MakeRoom{Mode: v1.MakeRoomMove, MaxMovesPerHour: movesPerHour})
	setHistory(nil, 0)
	optIn(wellknown.MoveEnabled)
}

// slowToStop keeps an evicted pod terminating until [remove] is called.
func (a app) slowToStop() app {
	a.Spec.TerminationGracePeriodSeconds = new(int64(600))
	return a.annotated(node.StopIn, "10m")
}

// startJob splits the fleet as [split] does, around the pod of a Job that allows moves.
func startJob(completions int32) {
	GinkgoHelper()
	batch := pinned("batch", 4).asJob().annotated(wellknown.MovableAnnotation, "true")
	ignore := batchv1.PodFailurePolicyRule{
		Action: batchv1.PodFailurePolicyActionIgnore, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget}},
	}
	batch.start(&batchv1.Job{ObjectMeta: batch.meta(), Spec: batchv1.JobSpec{
		Template: batch.template(), Completions: &completions, PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{ignore}},
	}}, n0)
	fillAroundWeb()
}

// refuseEvictions has the API server refuse each eviction for which the CEL expression is true, until the spec ends.
func refuseEvictions(expression string) {
	GinkgoHelper()
	clustertest.RefuseEvictions(ctx, lab.Client, "no-evictions", admissionv1.Validation{Expression: "!(" + expression + ")", Message: "not during trading hours"})
}

var _ = Describe("Move", Ordered, ContinueOnFailure, func() {
	BeforeEach(startMoving)

	It("moves a Deployment's pod once its namespace has opted in, and tells each pod", func() {
		optIn("")
		web := pinned("web", 4)
		web.start(&appsv1.Deployment{ObjectMeta: web.meta(), Spec: appsv1.DeploymentSpec{Selector: web.selector(), Template: web.template()}}, n0)
		fillAroundWeb()
		placed, replaced := increase(`room_plans_total{outcome="placed"}`), increase(`room_moves_total{outcome="replaced"}`)
		create(pinned("du", 8).Pod)
		expectEvent("du", `^NoMovesFound: .*1 \(its namespace lacks the label nearside.dev/move=enabled\)`)
		expect("du", waitFor("", ""))
		expect("web", runOn(n0))

		optIn(wellknown.MoveEnabled)
		expect("du", runOn(n0))
		expect("web", runOn(n1))
		expectEvent("du", "^MovingPods: Holding n-0, n-1, and making room: default/web-.* from n-0 to n-1")
		expectEvent("du", "^RoomMade: .*pods moved for it: 1")
		expectEvent("web", "^Moved: Evicted from n-0")
		expectEvent("web", "^ReplacesMovedPod: ")
		Eventually(placed).Should(BeEquivalentTo(1))
		Eventually(replaced).Should(BeEquivalentTo(1))
		Expect(history()).To(HaveLen(1))
	})

	It("moves a routed pod only while its replacement would be routed too", func() {
		web := pinned("web", 4)
		web.Spec.SchedulerName = corev1.DefaultSchedulerName
		route := func(value, scheduler string) {
			patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, `{"metadata": {"labels": {"`+v1.RoutingLabel+`": `+value+`}}}`)
			Eventually(func() (string, error) {
				pod := web.DeepCopy()
				err := lab.Client.Create(ctx, pod, client.DryRunAll)
				return pod.Spec.SchedulerName, err
			}).Should(Equal(scheduler))
		}
		route(`"enabled"`, cluster.SchedulerName)
		DeferCleanup(route, "null", corev1.DefaultSchedulerName)
		web.start(&appsv1.Deployment{ObjectMeta: web.meta(), Spec: appsv1.DeploymentSpec{Selector: web.selector(), Template: web.template()}}, n0)
		route("null", corev1.DefaultSchedulerName)
		fillAroundWeb()
		create(pinned("du", 8).Pod)
		expectEvent("du", `^NoMovesFound: .*1 \(another scheduler\)`)

		route(`"enabled"`, cluster.SchedulerName)
		expect("du", runOn(n0))
		expect("web", runOn(n1))
	})

	It("keeps a StatefulSet's place from a pod of a higher priority, even once the waiting pod is deleted", func() {
		db := pinned("db", 4).slowToStop()
		db.start(&appsv1.StatefulSet{ObjectMeta: db.meta(), Spec: appsv1.StatefulSetSpec{Selector: db.selector(), Template: db.template()}}, n0)
		fillAroundWeb()
		create(pinned("du", 8).Pod)
		expect("db", Equal("terminating"))
		expect("du", waitFor(n0, "while pods are moved"))
		create(pinned("thief", 4).class(urgent).onlyOn(n1).Pod)
		expect("thief", waitFor("", "node(s) are held for the waiting pod default/du"))
		Eventually(explain).WithArguments("thief").Should(ContainSubstring("is held for the waiting pod default/du"))

		remove("du")
		Eventually(metric("room_held_nodes")).Should(BeEquivalentTo(1))
		Consistently(fates).WithArguments("thief").Should(ConsistOf(waitFor("", "")))
		remove("thief")
		remove("db")
		expect("db", HavePrefix("Running"))
	})

	It("moves a pod with a DRA device, whose replacement gets one beside its CPUs", func() {
		gpu := resourcev1.DeviceRequest{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: machine.NVIDIADriver}}
		template := &resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "gpu"}}
		template.Spec.Spec.Devices.Requests = []resourcev1.DeviceRequest{gpu}
		create(template)
		web := pinned("web", 4).claiming(template.Name)
		web.start(&appsv1.Deployment{ObjectMeta: web.meta(), Spec: appsv1.DeploymentSpec{Selector: web.selector(), Template: web.template()}}, n0)
		fillAroundWeb()
		create(pinned("du", 8).claiming(template.Name).Pod)
		expect("du", runOn(n0))
		expect("web", runOn(n1))
		for _, name := range []string{"du", "web"} {
			Expect(lab.ZonesOf(ctx, &podsOf(name)[0])).To(HaveField("Aligned()", true))
		}
	})

	It("moves a pod to the other zone of its own node", func() {
		fill(n0, 4)
		pinned("gap", 4).bind(n0)
		pinned("web", 4).bind(n0).adopt()
		remove("gap")
		for _, name := range nodes[1:] {
			fill(name, 8, 8)
		}
		create(pinned("du", 8).Pod)
		expect("du", runOn(n0))
		expect("web", runOn(n0))
		expectEvent("du", "default/web-0 from n-0 to another of its zones")
	})

	It("lets a pod preempt first, and moves a Job's pod for one that never does", func() {
		startJob(2)
		create(pinned("vip", 8).class(urgent).onlyOn(n3).Pod)
		expect("vip", runOn(n3))
		Expect(events("vip")).To(BeEmpty())

		create(pinned("du", 8).class(patient).Pod)
		expect("du", runOn(n0))
		Eventually(fates).WithArguments("batch").Should(ContainElement(runOn(n1)))
	})

	DescribeTable("lets go of its nodes, and plans without the pod, when an eviction is refused", func(expression string) {
		refuseEvictions(expression)
		split(pinned("web", 4))
		refused := increase(`room_moves_total{outcome="refused"}`)
		create(pinned("du", 8).Pod)
		expectEvent("du", "^RoomNotMade: .*web-0.*not during trading hours")
		expectEvent("du", `^NoMovesFound: .*1 \(its eviction was refused\)`)
		Expect(refused()).To(BeEquivalentTo(1))
		expect("du", waitFor("", ""))
		expect("web", runOn(n0))
		create(pinned("small", 4).onlyOn(n1).Pod)
		expect("small", runOn(n1))
	},
		Entry("in the dry run", "true"),
		Entry("only after the dry run", "!request.dryRun"),
	)

	It("gives up a replacement's place when the owner has ended", func() {
		startJob(1) // a lab's pod succeeds when it is stopped
		unreplaced := increase(`room_moves_total{outcome="unreplaced"}`)
		create(pinned("du", 8).Pod)
		expect("du", runOn(n0))
		Eventually(unreplaced).Should(BeEquivalentTo(1))
		Eventually(metric("room_held_nodes")).Should(BeZero())
	})

	It("moves one pod at a time, and after the leader's death holds nothing and keeps to the hour's limit", func() {
		api, web := pinned("api", 4).gated().bind(n0), pinned("web", 3).bind(n0).adopt()
		openGates(api.adopt().Name)
		fill(n0, 7)
		fill(n1, 8, 4)
		fill(n2, 8, 5)
		fill(n3, 8, 7)
		setHistory(nil, movesPerHour-2)
		create(pinned("du", 8).Pod)
		expect("api", runOn(n1))
		expect("du", waitFor(n0, "while pods are moved"))
		Consistently(fates).WithArguments(web.Name).Should(ConsistOf(runOn(n0)))

		resume := killLeader()
		setHistory(history(), 1)
		openGates("api")
		resume()
		expectEvent("du", "^NoMovesFound: .*the limit of moves in an hour, 4, has been reached")
		expect("du", And(waitFor("", ""), Not(ContainSubstring("Room is held"))))
		create(pinned("small", 5).onlyOn(n0).Pod)
		expect("small", runOn(n0))
		remove("small")

		setHistory(nil, 0)
		expect("du", runOn(n0))
		expect("web", runOn(n2))
	})

	It("gives no other pod the place of a replacement that an earlier leader left to come", func() {
		db := pinned("db", 4).slowToStop()
		db.start(&appsv1.StatefulSet{ObjectMeta: db.meta(), Spec: appsv1.StatefulSetSpec{Selector: db.selector(), Template: db.template()}}, n0)
		pinned("web", 5).bind(n2).adopt()
		fill(n0, 5)
		fill(n1, 8, 3)
		fill(n2, 8)
		fill(n3, 8, 8)
		create(pinned("du", 8).notOn(n2).Pod)
		expect("db", Equal("terminating"))

		resume := killLeader()
		create(pinned("second", 8).notOn(n0).Pod)
		resume()
		expectEvent("second", "^NoMovesFound: .*an earlier leader has evicted default/db-0, whose replacement is not ready yet")
		Consistently(fates).WithArguments("web").Should(ConsistOf(runOn(n2)))
		remove("db")
		expect("db", HavePrefix("Running"))
	})

	It("moves nothing until the node can serve the waiting pod's unbound claim", func() {
		const disks = "example.com/disks"
		create(&storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: "local"}, Provisioner: disks, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
			AllowedTopologies: []corev1.TopologySelectorTerm{{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: disks, Values: []string{"yes"}}}}},
		})
		create(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new("local"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		}})
		split(pinned("web", 4))
		du, claim := pinned("du", 8), &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}
		du.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
		create(du.Pod)
		expectEvent("du", "^NoMovesFound: ")
		Consistently(fates).WithArguments("web").Should(ConsistOf(runOn(n0)))

		patch(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n0}}, `{"metadata": {"labels": {"`+disks+`": "yes"}}}`)
		expect("web", runOn(n1))
	})

	Context("on random fleets", randomFleets)

	It("holds both places past the deadline while an evicted pod is in its grace period", func() {
		const deadline = 4 * time.Second
		configure(&v1.MakeRoom{Mode: v1.MakeRoomMove, Deadline: duration(deadline)})
		db := pinned("db", 4).slowToStop()
		db.start(&appsv1.StatefulSet{ObjectMeta: db.meta(), Spec: appsv1.StatefulSetSpec{Selector: db.selector(), Template: db.template()}}, n0)
		fillAroundWeb()
		create(pinned("du", 8).Pod)
		expect("db", Equal("terminating"))
		create(pinned("thief", 4).Pod)
		expect("thief", waitFor("", "node(s) are held"))
		Consistently(fates, 2*deadline).WithArguments("thief").Should(ConsistOf(waitFor("", "")))
		remove("db")
		expect("db", runOn(n1))
		expect("du", runOn(n0))
	})
})
