package gangs

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/scheduler"

	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/scheduler/internal/plugin"
)

var _ = Describe("A running gang", func() {
	var c *Coordinator
	var g *record
	memberOf := func(job, uid types.UID, node string, created time.Time) *corev1.Pod {
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: node}}
		pod.UID, pod.CreationTimestamp = uid, metav1.NewTime(created)
		pod.Labels = map[string]string{gang.NameLabel: "job", gang.MinimumLabel: "2"}
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "Job", Name: "job", UID: job, Controller: new(true)}}
		return pod
	}
	BeforeEach(func() {
		c = New(&plugin.Replica{})
		c.observe(memberOf("first", "a", "node", arrival))
		c.observe(memberOf("first", "b", "node", arrival))
		g = c.gangs[gang.Key{Name: "job"}]
		Expect(c.assess(g).singly).To(BeTrue())
	})

	It("takes no replacement just after a deletion, which may be the first of all", func() {
		before, pod := time.Now(), memberOf("first", "a", "node", arrival)
		Expect(c.assess(g).notBefore).To(BeTemporally("<", before))
		pod.DeletionTimestamp = new(metav1.Now())
		c.observe(pod)
		Expect(c.assess(g).notBefore).To(BeTemporally(">=", before.Add(settle)))
	})

	It("needs its whole minimum once its Job has been created again, though the old pods still run", func() {
		c.observe(memberOf("second", "c", "", time.Now()))
		s := c.assess(g)
		Expect(s.need.Total).To(Equal(2))
		Expect(s.departing).To(HaveLen(2))
	})
})

var _ = It("tells an init container from another in pods that pin nothing", func() {
	container := corev1.Container{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}}
	applicants, err := newApplicants(&scheduler.Scheduler{}, []*corev1.Pod{
		{Spec: corev1.PodSpec{Containers: []corev1.Container{container, container}}},
		{Spec: corev1.PodSpec{InitContainers: []corev1.Container{container}, Containers: []corev1.Container{container}}},
	})
	Expect(err).NotTo(HaveOccurred())
	Expect(applicants[0].kind).NotTo(Equal(applicants[1].kind))
})
