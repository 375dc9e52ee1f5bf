package gang_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/placement/gang"
)

func TestGang(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Gang")
}

// pods reads pods that are set apart by commas, each as words such as name=train and min=4.
func pods(text string) (all []*corev1.Pod) {
	labels := map[string]string{
		"name": gang.NameLabel, "min": gang.MinimumLabel, "coscheduling": gang.CoschedulingLabel,
		"hash": appsv1.DefaultDeploymentUniqueLabelKey, "revision": appsv1.ControllerRevisionHashLabelKey,
	}
	annotations := map[string]string{"volcano": gang.VolcanoAnnotation, "task": gang.TaskAnnotation}
	for i, words := range strings.Split(text, ",") {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ml", Name: fmt.Sprint("p", i), CreationTimestamp: metav1.Unix(int64(i), 0)}}
		for _, word := range strings.Fields(words) {
			switch key, value, _ := strings.Cut(word, "="); {
			case labels[key] != "":
				metav1.SetMetaDataLabel(&pod.ObjectMeta, labels[key], value)
			case key == "of": // the controller's name and UID
				name, uid, _ := strings.Cut(value, "/")
				pod.OwnerReferences = []metav1.OwnerReference{{Name: name, UID: types.UID(uid), Controller: new(true)}}
			case annotations[key] != "":
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotations[key], value)
			default:
				pod.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &value}
			}
		}
		all = append(all, pod)
	}
	return all
}

// serving finds a PodGroup with that spec under every name, or none if the spec is empty.
func serving(spec string) gang.Lookup {
	return func(gang.Reference) (group *gang.PodGroup, err error) {
		if spec != "" {
			err = yaml.Unmarshal([]byte("spec: "+spec), &group)
		}
		return group, err
	}
}

var _ = DescribeTable("A pod's gang",
	func(pod, name string, member, routable bool) {
		key, found := gang.Of(pods(pod)[0])
		Expect(key.Name).To(Equal(name))
		Expect(found).To(Equal(member))
		Expect(gang.Routable(pods(pod)[0], true)).To(Equal(routable))
		Expect(gang.Routable(pods(pod)[0], false)).To(Equal(!member))
	},
	Entry("is none by default", "", "", false, true),
	Entry("is none for an empty name", "name= coscheduling= volcano=", "", false, true),
	Entry("comes from the label first", "name=a coscheduling=b", "a", true, true),
	Entry("comes from coscheduling's label", "coscheduling=b", "b", true, true),
	Entry("comes from Volcano's annotation", "volcano=c", "c", true, true),
	Entry("comes from the spec", "native=d", "d", true, false),
	Entry("has no name if the pod gives only a minimum", "min=2", "", true, true),
)

var _ = It("takes the pods of a controller that was created again for another run", func() {
	all := pods("of=job/old, of=other/any, , of=job/new, of=job/new")
	Expect(gang.OfCurrentControllers(all)).To(Equal(all[1:]))
})

var _ = Describe("A gang's minimum", func() {
	DescribeTable("is read",
		func(members, spec string, want int) {
			Expect(gang.Minimum(pods(members), serving(spec))).To(HaveField("Total", want))
		},
		Entry("from labels", "name=a min=4, name=a min=04, name=a", "", 4),
		Entry("from coscheduling", "coscheduling=a", "{minMember: 3}", 3),
		Entry("from Volcano", "volcano=a", "{minMember: 3, queue: q, networkTopology: {mode: soft}}", 3),
		Entry("as 1 where Volcano has none", "volcano=a", "{}", 1),
		Entry("from the native API", "native=a", "{schedulingPolicy: {gang: {minCount: 5}}}", 5),
		Entry("as 1 under the basic policy", "native=a", "{schedulingPolicy: {basic: {}}}", 1),
		Entry("from the label while the PodGroup is missing", "coscheduling=a min=2", "", 2),
		Entry("from a Deployment's newest revision", "name=a min=4 of=web-x hash=x, name=a min=5 of=web-y hash=y", "", 5),
		Entry("from a StatefulSet's, which corrects a typo", "name=a min=for of=db revision=x, name=a min=4 of=db revision=y", "", 4),
	)

	DescribeTable("is refused",
		func(members, spec, want string) {
			Expect(gang.Minimum(pods(members), serving(spec))).Error().To(MatchError(ContainSubstring(want)))
		},
		Entry("if it is no number", "name=a min=four", "", `gang ml/a cannot be scheduled: pod p0 has the label `+gang.MinimumLabel+`="four"`),
		Entry("if it is 0", "name=a min=0", "", "give a whole number from 1"),
		Entry("if it is empty", "name=a min=", "", "give a whole number from 1"),
		Entry("if it is too large", "name=a min=150001", "", "to 150000"),
		Entry("if there is none", "name=a", "", "it has no minimum"),
		Entry("without a name", "min=2", "", "names no gang"),
		Entry("if pods differ", "name=a min=2, name=a min=3", "", "pod p0 gives the minimum 2, but pod p1 gives 3"),
		Entry("if two Deployments differ", "name=a min=2 of=web-x hash=x, name=a min=3 of=api-y hash=y", "", "make them agree"),
		Entry("if a pod and its PodGroup differ", "coscheduling=a min=2", "{minMember: 3}", "scheduling.x-k8s.io gives the minimum 3, but pod p0 gives 2"),
		Entry("while the PodGroup is missing", "volcano=a", "", "PodGroup ml/a of scheduling.volcano.sh does not exist"),
		Entry("if the PodGroup has none", "coscheduling=a", "{}", "has the minimum 0"),
		Entry("with a topology constraint", "native=a", "{schedulingConstraints: {topology: [{key: rack}]}}", "cannot honour"),
		Entry("with a parent", "native=a", "{parentCompositePodGroupName: b}", "cannot honour"),
		Entry("with a hard network topology", "volcano=a", "{minMember: 2, networkTopology: {mode: hard}}", "cannot honour"),
	)

	It("is unknown while a PodGroup cannot be read, whatever the labels say", func() {
		failing := func(gang.Reference) (*gang.PodGroup, error) { return nil, errors.New("forbidden") }
		Expect(gang.Minimum(pods("coscheduling=a min=2"), failing)).Error().To(MatchError(ContainSubstring("cannot be read: forbidden")))
	})

	It("keeps places for Volcano's tasks", func() {
		need, err := gang.Minimum(pods("volcano=a"), serving("{minMember: 3, minTaskMember: {master: 1, worker: 1}}"))
		Expect(err).NotTo(HaveOccurred())
		rest := need.After(pods("task=worker, task=worker, task=worker")...)
		Expect(rest.Total).To(Equal(1))
		Expect(rest.Wants(pods("task=worker")[0])).To(BeFalse())
		Expect(rest.MetBy(pods("task=master"))).To(BeTrue())
		Expect(need.MetBy(pods("task=master, task=worker"))).To(BeFalse())
	})
})
