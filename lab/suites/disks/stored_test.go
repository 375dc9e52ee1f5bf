package disks_test

import (
	"context"
	"fmt"
	"hash/fnv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/lab/internal/standin/storage"
)

// This file builds objects as the first release stored them. It uses none of the module's code, which may change.

func hash32(text string) string {
	hash := fnv.New32a()
	hash.Write([]byte(text))
	return fmt.Sprint(hash.Sum32())
}

func hash64(text string) string {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return fmt.Sprint(hash.Sum64())
}

func (w *workload) plainClaim(name, class string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.pod.Namespace, Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &class, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size("1Gi")}},
		},
	}
}

func (w *workload) storedClaim(hash string) *corev1.PersistentVolumeClaim {
	claim := w.plainClaim("discoblocks-"+hash+"-"+hash32("data")+"-"+hash32(w.pod.Namespace), class)
	claim.Labels, claim.Finalizers = map[string]string{"discoblocks": "data"}, []string{"discoblocks.io/data"}
	return claim
}

func (w *workload) storeFirst(ctx context.Context, hash string) *corev1.PersistentVolumeClaim {
	GinkgoHelper()
	return create(ctx, w.storedClaim(hash))
}

func (w *workload) storeAdded(ctx context.Context, first *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	GinkgoHelper()
	claim := w.storedClaim(hash64(first.Name + "/1"))
	claim.Labels["discoblocks-parent"], claim.Labels["discoblocks-index"] = first.Name, "1"
	claim.Annotations = map[string]string{"volume.kubernetes.io/selected-node": "node-1"}
	claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "PersistentVolumeClaim", Name: first.Name, UID: first.UID}}
	return create(ctx, claim)
}

// storePod stores a pod that the DiskConfig with this UID has admitted, for a workload of that name to adopt.
func (w *workload) storePod(ctx context.Context, name, set, configUID string, first *corev1.PersistentVolumeClaim) *corev1.Pod {
	GinkgoHelper()
	pod := w.sibling(name)
	pod.Labels["set"], pod.Labels["discoblocks/"+hash32(configUID)] = set, "data"
	pod.Annotations = map[string]string{"disks.nearside.dev/data": first.Name}
	pod.Spec.NodeName = "node-1"
	pod.Spec.Volumes = []corev1.Volume{{Name: first.Name, VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: first.Name},
	}}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: first.Name, MountPath: "/data/disk-0"}}
	return create(ctx, pod)
}

// setTemplate is for one of several workloads that a DiskConfig selects.
func (w *workload) setTemplate(name string) (metav1.ObjectMeta, *metav1.LabelSelector, corev1.PodTemplateSpec) {
	pod := w.sibling(name)
	pod.Labels["set"] = name
	return metav1.ObjectMeta{Namespace: pod.Namespace, Name: name}, &metav1.LabelSelector{MatchLabels: pod.Labels},
		corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
}

func (w *workload) daemonSet(name string) *appsv1.DaemonSet {
	set := &appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{UpdateStrategy: appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType}}}
	set.ObjectMeta, set.Spec.Selector, set.Spec.Template = w.setTemplate(name)
	return set
}

func (w *workload) statefulSet(name string, replicas int32) *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, PodManagementPolicy: appsv1.ParallelPodManagement,
		UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
	}}
	set.ObjectMeta, set.Spec.Selector, set.Spec.Template = w.setTemplate(name)
	return set
}

func (w *workload) claimsBySet() func(context.Context) map[string]string {
	return w.runningWith(func(pod corev1.Pod) string { return pod.Labels["set"] })
}

func (w *workload) deletePods(ctx context.Context) {
	GinkgoHelper()
	Expect(lab.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(w.pod.Namespace))).To(Succeed())
}

// recreate deletes the DiskConfig, and returns the outcome of creating it again.
func (w *workload) recreate(ctx context.Context) error {
	GinkgoHelper()
	Expect(client.IgnoreNotFound(lab.Delete(ctx, w.config))).To(Succeed())
	w.config = &v1.DiskConfig{ObjectMeta: metav1.ObjectMeta{Namespace: w.config.Namespace, Name: w.config.Name}, Spec: w.config.Spec}
	return lab.Create(ctx, w.config)
}

// nextClaim is the first claim that a new pod would get.
func (w *workload) nextClaim(ctx context.Context) (string, error) {
	pod := w.sibling("next")
	err := lab.Create(ctx, pod, client.DryRunAll)
	return firstClaimOf(pod), err
}

var _ = Describe("What the first release has stored", Ordered, ContinueOnFailure, func() {
	const earlierUID = "an earlier DiskConfig"
	var (
		alone, sharing, podless = newWorkload(mode(v1.ReadWriteDaemon)), newWorkload(mode(v1.ReadWriteDaemon)), newWorkload(mode(v1.ReadWriteDaemon))
		ordinal, once           = newWorkload(mode(v1.ReadWriteOrdinal)), newWorkload(mode(v1.ReadWriteOnce))
		same, recreated, edited = newWorkload(), newWorkload(), newWorkload()
		deleted, ambiguous      = newWorkload(), newWorkload()
		doomed                  = newWorkload()
		first, added            = map[*workload]*corev1.PersistentVolumeClaim{}, map[*workload]*corev1.PersistentVolumeClaim{}
		held                    = storage.Class("held")
	)

	storeDaemons := func(ctx context.Context) {
		for w, sets := range map[*workload][]string{alone: {"b"}, sharing: {"a", "b"}} {
			first[w] = w.declare(ctx).storeFirst(ctx, hash32("node-1"))
			for _, set := range sets {
				pod := w.storePod(ctx, set+"-stored", set, string(w.config.UID), first[w])
				create(ctx, w.daemonSet(set))
				Eventually(ctx, current(pod)).Should(HaveField("OwnerReferences", HaveLen(1)))
			}
		}
		first[podless] = podless.declare(ctx).storeFirst(ctx, hash32("node-1"))
	}
	storeOrdinals := func(ctx context.Context) {
		for _, w := range []*workload{ordinal, edited} {
			first[w] = w.declare(ctx).storeFirst(ctx, hash64("db-0"))
			pod := w.storePod(ctx, "db-0", "db", string(w.config.UID), first[w])
			create(ctx, w.statefulSet("db", 1))
			Eventually(ctx, current(pod)).Should(HaveField("OwnerReferences", HaveLen(1)))
		}
	}
	storeShared := func(ctx context.Context) {
		for _, w := range []*workload{same, doomed} {
			w.declare(ctx)
			first[w] = w.storeFirst(ctx, hash32(string(w.config.UID)))
			added[w] = w.storeAdded(ctx, first[w])
		}
		Expect(lab.Delete(ctx, first[doomed])).To(Succeed())
		recreated.declare(ctx).storeFirst(ctx, hash32("a DiskConfig before that"))
		first[recreated] = recreated.storeFirst(ctx, hash32(earlierUID))
		recreated.storePod(ctx, "db", "db", earlierUID, first[recreated])
		first[deleted] = deleted.makeNamespace(ctx).storeFirst(ctx, hash32(earlierUID))
		first[ambiguous] = ambiguous.declare(ctx).storeFirst(ctx, hash32(earlierUID))
		ambiguous.storeFirst(ctx, hash32("a DiskConfig before that"))
	}

	BeforeAll(func(ctx SpecContext) {
		restartModule(ctx, func() {
			storeDaemons(ctx)
			storeOrdinals(ctx)
			storeShared(ctx)
			first[once] = once.declare(ctx).storeFirst(ctx, hash64("a request"))
			once.storePod(ctx, "db", "db", string(once.config.UID), first[once])
			held.Finalizers = []string{"discoblocks.io/data-" + once.pod.Namespace}
			create(ctx, held)
		})
	})

	It("stays with its DaemonSet, and another that comes later gets its own", func(ctx SpecContext) {
		Eventually(ctx, current(first[alone])).Should(name("DaemonSet/b", "nearside.dev/disk-node", "node-1"))
		create(ctx, alone.daemonSet("a"))
		alone.deletePods(ctx)
		Eventually(ctx, alone.claimsBySet()).Should(And(HaveKeyWithValue("b", first[alone].Name), HaveKeyWithValue("a", Not(Equal(first[alone].Name)))))
	})

	It("stays with both DaemonSets that share it, and is reported until a person parts them", func(ctx SpecContext) {
		w, claim := sharing, first[sharing]
		Eventually(ctx, current(w.config)).Should(haveCondition(v1.ConditionDisksSeparate, metav1.ConditionFalse, v1.ReasonClaimShared, claim.Name))
		Eventually(ctx, current(claim)).Should(name("DaemonSet/a,DaemonSet/b", "nearside.dev/disk-node", "node-1"))
		w.deletePods(ctx)
		Eventually(ctx, w.claimsBySet()).Should(Equal(map[string]string{"a": claim.Name, "b": claim.Name}))

		edit(ctx, claim, func() { metav1.SetMetaDataAnnotation(&claim.ObjectMeta, "nearside.dev/disk-workload", "DaemonSet/b") })
		Eventually(ctx, w.disk(0)).Should(HaveField("Workload", "DaemonSet/b"))
		w.deletePods(ctx)
		Eventually(ctx, w.claimsBySet()).Should(And(HaveKeyWithValue("b", claim.Name), HaveKeyWithValue("a", Not(Equal(claim.Name)))))
		Eventually(ctx, current(w.config)).Should(haveCondition(v1.ConditionDisksSeparate, metav1.ConditionTrue, v1.ConditionDisksSeparate, ""))
	})

	It("goes to the oldest DaemonSet of its node if no pod has it", func(ctx SpecContext) {
		elsewhere := podless.daemonSet("a")
		elsewhere.Spec.Template.Spec.NodeSelector[corev1.LabelHostname] = "another"
		for _, set := range []*appsv1.DaemonSet{elsewhere, podless.daemonSet("b"), podless.daemonSet("c")} {
			create(ctx, set)
		}
		Eventually(ctx, podless.claimsBySet()).Should(And(HaveKeyWithValue("b", first[podless].Name), HaveKeyWithValue("c", Not(Equal(first[podless].Name)))))
	})

	It("stays with its ordinal or its pod, and names them", func(ctx SpecContext) {
		Eventually(ctx, current(first[ordinal])).Should(name("StatefulSet/db", "nearside.dev/disk-ordinal", "0"))
		Eventually(ctx, current(first[once])).Should(name("Pod/db", "nearside.dev/disk-pod", "db"))
		ordinal.deletePods(ctx)
		Eventually(ctx, ordinal.claimsBySet()).Should(Equal(map[string]string{"db": first[ordinal].Name}))
	})

	It("is not swapped for an empty disk by an earlier edit of the mode", func(ctx SpecContext) {
		Eventually(ctx, current(edited.config)).Should(haveCondition("Degraded", metav1.ConditionTrue, v1.ReasonModeChanged, "availabilityMode ReadWriteOrdinal"))
		Expect(edited.nextClaim(ctx)).Error().To(MatchError(ContainSubstring("would get other disks")))
	})

	It("stays shared, whenever its DiskConfig is recreated", func(ctx SpecContext) {
		Expect(same.nextClaim(ctx)).To(Equal(first[same].Name))
		Eventually(ctx, current(first[same])).Should(HaveField("Annotations", HaveKey("nearside.dev/disk-mode")))
		for _, w := range []*workload{same, deleted} {
			Expect(w.recreate(ctx)).To(Succeed())
		}
		for _, w := range []*workload{same, deleted, recreated} {
			Expect(w.nextClaim(ctx)).To(Equal(first[w].Name))
		}
	})

	It("is not handed out again once a later claim has taken its place", func(ctx SpecContext) {
		Eventually(ctx, recreated.claims).Should(HaveEach(HaveField("Annotations", HaveKey("nearside.dev/disk-mode"))))
		remove(ctx, recreated.pod)
		remove(ctx, first[recreated])
		Eventually(ctx, recreated.nextClaim).Should(Equal(recreated.storedClaim(hash32(string(recreated.config.UID))).Name))
	})

	It("is not guessed at when several claims could be the shared one", func(ctx SpecContext) {
		Expect(ambiguous.nextClaim(ctx)).Error().To(MatchError(ContainSubstring("annotate the right one with nearside.dev/disk-mode=ReadWriteSame")))
		claim := first[ambiguous]
		edit(ctx, claim, func() { metav1.SetMetaDataAnnotation(&claim.ObjectMeta, "nearside.dev/disk-mode", "ReadWriteSame") })
		Eventually(ctx, ambiguous.nextClaim).Should(Equal(claim.Name))
	})

	It("outlasts its first claim, even one that only a finalizer held back", func(ctx SpecContext) {
		Eventually(ctx, current(added[same])).Should(HaveField("OwnerReferences", BeEmpty()))
		remove(ctx, first[same])
		awaitGone(ctx, first[doomed])
		for _, w := range []*workload{same, doomed} {
			Expect(current(added[w])(ctx)).To(And(HaveField("OwnerReferences", BeEmpty()), HaveField("DeletionTimestamp", BeNil())))
			Expect(mountPaths(create(ctx, w.sibling("next")).Spec.Containers[0])).To(HaveKeyWithValue("/data/disk-1", added[w].Name))
		}
	})

	It("loses the finalizer on its class", func(ctx SpecContext) {
		Eventually(ctx, current(held)).Should(HaveField("Finalizers", BeEmpty()))
	})
})
