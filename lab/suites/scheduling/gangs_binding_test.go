package scheduling_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// killLeaderAtBind kills the leader when it tries to bind a pod whose name has the prefix, once so many of those have been let through.
// That bind fails. The replica stays down until the spec ends.
func killLeaderAtBind(ctx context.Context, prefix string, through int64) (killed <-chan struct{}) {
	GinkgoHelper()
	Expect(lab.AwaitScheduler(ctx)).To(Succeed())
	token := metricsToken(ctx)
	var old *corev1.Pod
	Eventually(func() (err error) { old, err = leader(ctx, token); return err }).Should(Succeed())
	var seen atomic.Int64
	done, resumes := make(chan struct{}), make(chan func(), 1)
	kill := sync.OnceFunc(func() {
		resumes <- lab.Node(old.Spec.NodeName).Suspend(node.Scheduler)
		close(done)
	})
	interceptBindings(ctx, func(_ context.Context, binding *corev1.Binding) error {
		if len(resumes) > 0 || !strings.HasPrefix(binding.Name, prefix) || seen.Add(1) <= through {
			return nil
		}
		kill()
		return errors.New("the leader is dead")
	})
	DeferCleanup(func() {
		if len(resumes) > 0 {
			(<-resumes)()
		}
	})
	return done
}

var _ = Describe("Binding a gang", func() {
	It("keeps the place of a member whose bind fails, and counts the gang once", func(ctx SpecContext) {
		partial := increase(ctx, `gang_bindings_total{result="partial"}`)
		var failing atomic.Bool
		failing.Store(true)
		interceptBindings(ctx, func(_ context.Context, binding *corev1.Binding) error {
			if binding.Name == "job-1" && failing.Load() {
				return errors.New("not now")
			}
			return nil
		})
		job := gangOf("job", on(strict), 8, 8).create(ctx)
		job.eventually(ctx).Should(HaveExactElements(beRunning(), waitWith("not now")))
		thief := pinned("thief", strict, 1).create(ctx)
		eventually(ctx, thief).Should(waitWith("nodes are available"))
		consistently(ctx, thief).Should(HavePrefix("unbound"))
		failing.Store(false)
		job.eventually(ctx).Should(HaveEach(beRunning()))
		Expect(partial()).To(BeEquivalentTo(1))
		Eventually(metric(ctx, "gang_kept_nodes")).Should(BeZero())
	})

	It("is finished by the next leader, before any other pod gets the room", func(ctx SpecContext) {
		killed := killLeaderAtBind(ctx, "job", 2)
		job := gangOf("job", on(strict), 4, 4, 4, 4).create(ctx)
		Eventually(killed).Should(BeClosed())
		rivals := append(gangOf("rival", on(strict), 4, 4), pinned("single", strict, 4)).create(ctx)
		Expect(job.fates(ctx)).To(ContainElement(HavePrefix("unbound")))
		Expect(current(ctx, job[0].Pod)).To(HaveField("Annotations", HaveKeyWithValue(gang.PlanAnnotation, HaveSuffix(string(job[3].UID)+"="+strict))))
		job.eventually(ctx).Should(HaveEach(beRunning()))
		rivals.eventually(ctx).Should(allWaitWith("Insufficient cpu"))
		Expect(metric(ctx, `gang_bindings_total{result="partial"}`)()).To(BeNumerically(">=", 1))
	})

	It("goes on where its first pod says that the others were to go", func(ctx SpecContext) {
		// The scores prefer the emptier node, which another gang that is partly bound could be counting on.
		pinned("resident", strict, 6).run(ctx)
		job := gangOf("job", on(strict, restricted), 2, 2)
		job[0].Spec.NodeName = strict
		job[0].Annotations = map[string]string{gang.PlanAnnotation: string(job[1].create(ctx).UID) + "=" + strict}
		job[0].create(ctx)
		job.eventually(ctx).Should(HaveEach(beRunning()))
		Expect(current(ctx, job[1].Pod)).To(HaveField("Spec.NodeName", strict))
	})

	It("takes pods for replacements if they are younger than a binding, though it never saw the gang whole", func(ctx SpecContext) {
		survivor := members{pinned("survivor", strict, 2)}.run(ctx)
		survivor.consistently(ctx).WithTimeout(time.Second).Should(HaveEach(beRunning())) // the API's times are in seconds
		job := gangOf("job", on(strict), 2, 9).with(func(pod podBuilder) { pod.Labels[gang.MinimumLabel] = "3" }).create(ctx)
		mergePatch(ctx, survivor[0].Pod, `{"metadata": {"labels": {%q: "job"}}}`, gang.NameLabel)
		job.eventually(ctx).Should(HaveExactElements(beRunning(), waitWith("app needs 9 CPUs in one zone")))
	})

	// No volume controller runs in a lab, so the spec completes the bindings of claims in its place.
	It("waits for the volumes of all members, and binds none if one of them leaves meanwhile", func(ctx SpecContext) {
		class := &storagev1.StorageClass{
			ObjectMeta: metav1.ObjectMeta{Name: "local"}, Provisioner: volume.NotSupportedProvisioner,
			VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
		}
		forSpec(ctx, class)
		size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
		job := gangOf("job", on(strict), 2, 2).with(func(pod podBuilder) {
			forSpec(ctx, &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod.Name},
				Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: &class.Name, AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}},
			})
			claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name}
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
		})
		addVolume := func(i int) *corev1.PersistentVolume {
			disk := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("disk-", i)}, Spec: corev1.PersistentVolumeSpec{
				StorageClassName: class.Name, AccessModes: modes, Capacity: size,
				PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}},
			}}
			forSpec(ctx, disk)
			disk.Status.Phase = corev1.VolumeAvailable
			Expect(lab.Client.Status().Update(ctx, disk)).To(Succeed())
			return disk
		}
		complete := func(disk *corev1.PersistentVolume) {
			Eventually(func() (*corev1.ObjectReference, error) {
				err := lab.Client.Get(ctx, client.ObjectKeyFromObject(disk), disk)
				return disk.Spec.ClaimRef, err
			}).ShouldNot(BeNil())
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: disk.Spec.ClaimRef.Name}}
			mergePatch(ctx, claim, `{"metadata": {"annotations": {%q: "yes"}}, "spec": {"volumeName": %q}}`, volume.AnnBindCompleted, disk.Name)
		}

		withdrawn, first := increase(ctx, `gang_bindings_total{result="withdrawn"}`), addVolume(0)
		job.create(ctx).eventually(ctx).Should(HaveEach(And(waitWith("1 of 2 pods fit"), waitWith("persistent volumes to bind"))))
		second := addVolume(1)
		complete(first)
		job.consistently(ctx).Should(HaveEach(HavePrefix("unbound")))
		job[1:].remove(ctx)
		complete(second)
		Eventually(withdrawn).Should(BeEquivalentTo(1))
		job[:1].eventually(ctx).Should(allWaitWith("it has 1 of 2"))
		job[1].replacement().create(ctx)
		Eventually(func() (*corev1.Pod, error) { return current(ctx, job[0].Pod) }).Should(HaveField("Spec.NodeName", strict))
	})
})
