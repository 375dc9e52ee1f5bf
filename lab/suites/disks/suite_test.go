// Package disks_test checks the disks module against a real API server, controller manager and scheduler.
package disks_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	. "github.com/nearside-operator/nearside/internal/testcluster/helpers"
	"github.com/nearside-operator/nearside/lab/internal/controlplane"
	"github.com/nearside-operator/nearside/lab/internal/standin/storage"
)

const (
	interval = 100 * time.Millisecond
	// unprovided is a class whose claims nobody binds.
	unprovided = "unprovided"
)

var (
	lab *rig
	// nodes are node-1, which has most pods, and node-2.
	nodes []*storage.Node
	// prepared are started with the suite, so that their first cool-downs pass side by side.
	prepared []*workload
)

func TestDisks(t *testing.T) {
	NeedsKubernetes(t)
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(90 * time.Second)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	ctrl.SetLogger(GinkgoLogr)
	RunSpecs(t, "Module disks")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	lab = Must(startRig(ctx, controlplane.Options{Log: GinkgoWriter}, interval))
	DeferCleanup(lab.stop)
	DeferCleanup(Must(storage.StartControllers(ctx, lab.Kubeconfig, lab.LogFile("storage"))).Kill)
	for _, name := range []string{"node-1", "node-2"} {
		nodes = append(nodes, Must(lab.storage.AddNode(ctx, name, map[string]string{corev1.LabelHostname: name})))
	}
	idle := storage.Class(unprovided)
	idle.Provisioner = "nobody.lab.nearside.dev"
	Expect(errors.Join(lab.Create(ctx, idle), lab.Create(ctx, binding(hotAddRole)))).To(Succeed())
	Expect(lab.startModule(ctx)).To(Succeed())
	for _, w := range prepared {
		w.declare(ctx).start(ctx)
	}
})

func size(text string) resource.Quantity { return resource.MustParse(text) }

// workload is a DiskConfig and a pod that it selects, in a namespace of their own.
type workload struct {
	config *v1.DiskConfig
	pod    *corev1.Pod
}

type option func(*workload)

var namespaces int

// newWorkload has one family of 1Gi disks that grow by 1Gi, unless the options say otherwise.
func newWorkload(options ...option) *workload {
	namespaces++
	meta := metav1.ObjectMeta{Namespace: fmt.Sprint("team-", namespaces), Name: "data"}
	w := &workload{
		config: &v1.DiskConfig{ObjectMeta: meta, Spec: v1.DiskConfigSpec{
			StorageClassName: class, PodSelector: map[string]string{"app": "db"}, AvailabilityMode: v1.ReadWriteSame,
			MountPointPattern: "/data/disk-%d", Policy: v1.Policy{CoolDown: metav1.Duration{Duration: 10 * time.Second}},
		}},
		pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: meta.Namespace, Name: "db", Labels: map[string]string{"app": "db"}}, Spec: corev1.PodSpec{
			NodeSelector: map[string]string{corev1.LabelHostname: "node-1"}, Containers: []corev1.Container{{Name: "db", Image: "db"}},
		}},
	}
	for _, apply := range options {
		apply(w)
	}
	return w
}

func prepare(options ...option) *workload {
	prepared = append(prepared, newWorkload(options...))
	return prepared[len(prepared)-1]
}

func mode(mode v1.AvailabilityMode) option {
	return func(w *workload) { w.config.Spec.AvailabilityMode = mode }
}

func limits(capacity string, number int32) option {
	return func(w *workload) {
		w.config.Spec.Policy.MaximumCapacityOfDisk, w.config.Spec.Policy.MaximumNumberOfDisks = new(size(capacity)), number
	}
}

func policy(change func(*v1.Policy)) option {
	return func(w *workload) { change(&w.config.Spec.Policy) }
}

func on(node string) option {
	return func(w *workload) { w.pod.Spec.NodeSelector[corev1.LabelHostname] = node }
}

func (w *workload) makeNamespace(ctx context.Context) *workload {
	GinkgoHelper()
	Expect(lab.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.pod.Namespace}})).To(Succeed())
	Expect(client.IgnoreAlreadyExists(lab.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: w.pod.Namespace, Name: "default"}}))).To(Succeed())
	return w
}

func (w *workload) declare(ctx context.Context) *workload {
	GinkgoHelper()
	Expect(lab.Create(ctx, w.makeNamespace(ctx).config)).To(Succeed())
	return w
}

func (w *workload) start(ctx context.Context) *workload {
	GinkgoHelper()
	Expect(lab.Create(ctx, w.pod)).To(Succeed())
	return w
}

// sibling returns a pod like the workload's that is yet to be admitted.
func (w *workload) sibling(name string) *corev1.Pod {
	pod := newWorkload().pod
	pod.Namespace, pod.Name = w.pod.Namespace, name
	return pod
}

func firstClaimOf(pod *corev1.Pod) string { return pod.Annotations[disks.FamilyPrefix+"data"] }

// claims lists the namespace's, by index.
func (w *workload) claims(ctx context.Context) []corev1.PersistentVolumeClaim {
	var list corev1.PersistentVolumeClaimList
	Expect(lab.List(ctx, &list, client.InNamespace(w.pod.Namespace))).To(Succeed())
	slices.SortFunc(list.Items, func(a, b corev1.PersistentVolumeClaim) int { return disks.IndexOf(&a) - disks.IndexOf(&b) })
	return list.Items
}

// claim waits until the claim with this index is bound.
func (w *workload) claim(ctx context.Context, index int) *corev1.PersistentVolumeClaim {
	GinkgoHelper()
	var claims []corev1.PersistentVolumeClaim
	Eventually(ctx, func(g Gomega) {
		claims = w.claims(ctx)
		g.Expect(len(claims)).To(BeNumerically(">", index))
		g.Expect(claims[index].Status.Phase).To(Equal(corev1.ClaimBound))
	}).Should(Succeed())
	return &claims[index]
}

func (w *workload) requested(ctx context.Context) string {
	return w.claim(ctx, 0).Spec.Resources.Requests.Storage().String()
}

// fill makes a disk that full as though it always had been, so that it has no fill rate.
func (w *workload) fill(ctx context.Context, index int, percent int64) {
	GinkgoHelper()
	w.unhurried(ctx, func() {
		claim := w.claim(ctx, index)
		lab.storage.Change(claim, func(v *storage.Volume) { v.Used = storage.Space(claim) * percent / 100 })
	})
}

// unhurried pauses the DiskConfig around a change, which makes the monitor forget its samples.
func (w *workload) unhurried(ctx context.Context, change func()) {
	GinkgoHelper()
	Eventually(ctx, current(w.pod)).Should(HaveField("Status.Phase", corev1.PodRunning))
	edit(ctx, w.config, func() { w.config.Spec.Policy.Pause = true })
	Eventually(ctx, w.disk(0)).Should(HaveField("State", v1.DiskPaused))
	passes(ctx, 2)
	change()
	edit(ctx, w.config, func() { w.config.Spec.Policy.Pause = false })
}

// disk polls what status says of the disk with this index.
func (w *workload) disk(index int32) func(context.Context) v1.Disk {
	return func(ctx context.Context) v1.Disk {
		for _, disk := range Must(current(w.config)(ctx)).Status.Disks {
			if disk.Index == index {
				return disk
			}
		}
		return v1.Disk{}
	}
}

// events polls the pod's, each as "Reason: note".
func (w *workload) events(ctx context.Context) (lines []string) {
	var list eventsv1.EventList
	Expect(lab.List(ctx, &list, client.InNamespace(w.pod.Namespace), client.MatchingFields{"regarding.name": w.pod.Name})).To(Succeed())
	for _, event := range list.Items {
		lines = append(lines, event.Reason+": "+event.Note)
	}
	return lines
}

// passes waits until the monitor has made that many whole passes.
func passes(ctx context.Context, count int64) {
	GinkgoHelper()
	Eventually(ctx, nodes[0].Requests.Load).Should(BeNumerically(">", nodes[0].Requests.Load()+count))
}

func restartModule(ctx context.Context, meanwhile func()) {
	GinkgoHelper()
	lab.stopModule()
	defer func() { Expect(lab.startModule(ctx)).To(Succeed()) }()
	meanwhile()
}

// current polls an object.
func current[T client.Object](object T) func(context.Context) (T, error) {
	return func(ctx context.Context) (T, error) {
		fresh := object.DeepCopyObject().(T)
		return fresh, lab.Get(ctx, client.ObjectKeyFromObject(object), fresh)
	}
}

func create[T client.Object](ctx context.Context, object T) T {
	GinkgoHelper()
	Expect(lab.Create(ctx, object)).To(Succeed())
	return object
}

// edit patches what change does to an object.
func edit(ctx context.Context, object client.Object, change func()) {
	GinkgoHelper()
	Expect(tryEdit(ctx, object, change)).To(Succeed())
}

func tryEdit(ctx context.Context, object client.Object, change func()) error {
	before := object.DeepCopyObject().(client.Object)
	change()
	return lab.Patch(ctx, object, client.MergeFrom(before))
}

func awaitGone(ctx context.Context, object client.Object) {
	GinkgoHelper()
	Eventually(ctx, func() error {
		_, err := current(object)(ctx)
		return err
	}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"), "%T %s should go", object, object.GetName())
}

func remove(ctx context.Context, object client.Object) {
	GinkgoHelper()
	Expect(lab.Delete(ctx, object)).To(Succeed())
	awaitGone(ctx, object)
}

func haveCondition(conditionType string, status metav1.ConditionStatus, reason, message string) types.GomegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", conditionType), HaveField("Status", status), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))))
}

func beAvailable() types.GomegaMatcher {
	return haveCondition("Available", metav1.ConditionTrue, "Available", "")
}

// mountPaths gives the volume at each path of a container, but for the token's.
func mountPaths(container corev1.Container) map[string]string {
	paths := map[string]string{}
	for _, mount := range container.VolumeMounts {
		paths[mount.MountPath] = mount.Name
	}
	delete(paths, "/var/run/secrets/kubernetes.io/serviceaccount")
	return paths
}
