package disks_test

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gstruct"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/testcluster"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/standin/storage"
)

func hotAdd(w *workload) {
	limits("1Gi", 2)(w)
	w.config.Spec.Policy.HotAdd = true
}

// jobs polls the pod's Jobs for an operation.
func (w *workload) jobs(operation string) func(context.Context) []batchv1.Job {
	return func(ctx context.Context) []batchv1.Job {
		var jobs batchv1.JobList
		Expect(lab.List(ctx, &jobs, client.MatchingLabels{"app": "discoblocks", "nearside.dev/disks-for": string(w.pod.UID)})).To(Succeed())
		return slices.DeleteFunc(jobs.Items, func(job batchv1.Job) bool { return job.Annotations["discoblocks/operation"] != operation })
	}
}

// step waits until a Job's pod is running. Nothing runs on these nodes: a spec says how it ends.
func (w *workload) step(ctx context.Context, operation string) *corev1.Pod {
	GinkgoHelper()
	var pods corev1.PodList
	Eventually(ctx, func(g Gomega) {
		jobs := w.jobs(operation)(ctx)
		g.Expect(jobs).To(HaveLen(1))
		g.Expect(lab.List(ctx, &pods, client.MatchingLabels{batchv1.ControllerUidLabel: string(jobs[0].UID)})).To(Succeed())
		g.Expect(pods.Items).To(ConsistOf(HaveField("Status.Phase", corev1.PodRunning)))
	}).Should(Succeed())
	return &pods.Items[0]
}

// end gives a pod its outcome, which is a failure if there is a complaint.
func end(ctx context.Context, pod *corev1.Pod, complaint string) {
	GinkgoHelper()
	before := pod.DeepCopy()
	outcome := &corev1.ContainerStateTerminated{Message: complaint}
	pod.Status.Phase, pod.Status.Conditions = corev1.PodSucceeded, nil
	if complaint != "" {
		pod.Status.Phase, outcome.ExitCode = corev1.PodFailed, 1
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, State: corev1.ContainerState{Terminated: outcome}}}
	Expect(lab.Status().Patch(ctx, pod, client.MergeFrom(before))).To(Succeed())
}

func (w *workload) holder(ctx context.Context) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.pod.Namespace, Name: disks.HolderName(w.pod.UID, w.claim(ctx, 1).Name)}}
}

var beSuspended = HaveField("Spec.Suspend", gstruct.PointTo(BeTrue()))

var _ = Describe("A hot add", Ordered, func() {
	w := prepare(hotAdd, func(w *workload) {
		w.pod.Annotations = map[string]string{storage.StopsLater: ""}
		w.pod.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroup: new(int64(2000))}
	})
	var mount *corev1.Pod

	It("prepares the pod with a read-only volume that follows the node's mounts", func() {
		Expect(w.pod.Spec.Containers[0].VolumeMounts).To(ContainElement(And(
			HaveField("MountPath", "/data"), HaveField("ReadOnly", true), HaveField("MountPropagation", gstruct.PointTo(Equal(corev1.MountPropagationHostToContainer))))))
	})

	It("has a quota that lets GKE admit its Jobs, and limits nothing", func(ctx SpecContext) {
		quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: testcluster.Namespace, Name: "nearside-disks-critical-pods"}}
		Eventually(ctx, current(quota)).Should(And(HaveField("Spec.Hard", BeEmpty()),
			HaveField("Spec.ScopeSelector.MatchExpressions", ConsistOf(HaveField("Values", ConsistOf("system-node-critical"))))))
	})

	It("has a restricted pod hold the claim, and a Job in the operator's namespace mount it", func(ctx SpecContext) {
		Expect(lab.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.pod.Namespace}},
			client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)))).To(Succeed())
		w.fill(ctx, 0, 90)
		mount = w.step(ctx, "mount")
		holder := Must(current(w.holder(ctx))(ctx))
		Expect(holder.Spec).To(And(HaveField("NodeName", "node-1"), HaveField("SecurityContext.FSGroup", w.pod.Spec.SecurityContext.FSGroup)))
		Expect(mount).To(And(HaveField("Namespace", testcluster.Namespace), HaveField("Spec.NodeName", "node-1")))
		Expect(mount.Spec.Containers[0].Command).To(ContainElements(
			"--pod="+string(w.pod.UID), "--holder="+string(holder.UID), "--volume="+w.claim(ctx, 1).Spec.VolumeName, "--name=disk-1"))
		Expect(w.jobs("unmount")(ctx)).To(ConsistOf(beSuspended))
	})

	It("reports a step that fails, and runs it again", func(ctx SpecContext) {
		end(ctx, mount, "the volume is not mounted yet")
		Eventually(ctx, w.events).Should(ContainElement(And(HavePrefix("DiskMountFailed"), HaveSuffix("the volume is not mounted yet"))))
		mount = w.step(ctx, "mount")
	})

	It("takes up a step that ended while the module was down, and reports it before cleaning up", func(ctx SpecContext) {
		restartModule(ctx, func() { end(ctx, mount, "") })
		Eventually(ctx, w.events).Should(ContainElement(And(HavePrefix("DiskMounted"), ContainSubstring("/data/disk-1"))))
		Eventually(ctx, w.disk(1)).Should(beIn(v1.DiskReady, ""))
		Eventually(ctx, w.jobs("mount")).Should(BeEmpty())
		passes(ctx, 3)
		Expect(w.jobs("mount")(ctx)).To(BeEmpty())
		Expect(w.jobs("unmount")(ctx)).To(HaveLen(1))
	})

	It("mounts again when the node has rebooted", func(ctx SpecContext) {
		Expect(lab.Status().Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-1"}},
			client.RawPatch(types.MergePatchType, []byte(`{"status": {"nodeInfo": {"bootID": "second"}}}`)))).To(Succeed())
		end(ctx, w.step(ctx, "mount"), "")
		Eventually(ctx, w.jobs("mount")).Should(BeEmpty())
	})

	It("replaces a holder that was lost", func(ctx SpecContext) {
		lost := Must(current(w.holder(ctx))(ctx))
		end(ctx, lost, "evicted")
		Expect(w.step(ctx, "mount").Spec.Containers[0].Command).NotTo(ContainElement("--holder=" + string(lost.UID)))
	})

	It("leaves the disk mounted while the pod shuts down", func(ctx SpecContext) {
		Expect(lab.Delete(ctx, w.pod)).To(Succeed())
		passes(ctx, 5)
		Expect(w.jobs("unmount")(ctx)).To(ConsistOf(beSuspended))
	})

	It("unmounts it when the pod has gone, even unseen, and until that succeeds", func(ctx SpecContext) {
		restartModule(ctx, func() { Expect(lab.Delete(ctx, w.pod, client.GracePeriodSeconds(0))).To(Succeed()) })
		unmount := w.step(ctx, "unmount")
		Expect(w.jobs("mount")(ctx)).To(BeEmpty())
		end(ctx, unmount, "device or resource busy")
		Eventually(ctx, w.events).Should(ContainElement(And(HavePrefix("DiskUnmountFailed"), HaveSuffix("busy"))))
		end(ctx, w.step(ctx, "unmount"), "")
		Eventually(ctx, w.jobs("unmount")).Should(BeEmpty())
		awaitGone(ctx, w.holder(ctx))
		Expect(w.claims(ctx)).To(And(HaveLen(2), HaveEach(HaveField("DeletionTimestamp", BeNil()))))
	})
})

var _ = Describe("A hot add that the administrator has not allowed", func() {
	w := prepare(hotAdd, on("node-2"))

	It("waits for that, and is dropped when its node goes", func(ctx SpecContext) {
		restartModule(ctx, func() { remove(ctx, binding(hotAddRole)) })
		Eventually(ctx, current(w.config)).Should(haveCondition("Degraded", metav1.ConditionTrue, v1.ReasonHotAddNotAllowed, hotAddRole))
		w.fill(ctx, 0, 90)
		Eventually(ctx, w.events).Should(ContainElement(HaveSuffix("at the pod's next start")))
		Expect(w.jobs("unmount")(ctx)).To(BeEmpty())

		Expect(lab.Create(ctx, binding(hotAddRole))).To(Succeed())
		Eventually(ctx, current(w.config)).Should(beAvailable())
		w.step(ctx, "mount")

		node := Must(current(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-2"}})(ctx))
		remove(ctx, node)
		remove(ctx, w.pod)
		Eventually(ctx, w.jobs("unmount")).Should(BeEmpty())
		Eventually(ctx, w.jobs("mount")).Should(BeEmpty())
		node.ResourceVersion = ""
		Expect(lab.Create(ctx, node)).To(Succeed())
	})
})
