package differential

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/managers"
	"github.com/nearside-operator/nearside/lab/internal/process"
)

var scaleDowns = flag.Int("scale-downs", 40, "how many nodes to play with terminating pods")

const (
	roundsPerNode  = 4
	crowdPerRound  = 20
	burstPerReport = 8
)

// scaleDown is a node whose kubelet releases terminating pods in a random order, while the model hears of few of these releases.
type scaleDown struct {
	*history
	model *numa.Node
	// leaving are the terminating pods that the kubelet still holds, and released those that it has let go unseen.
	leaving, released []types.UID
	promises          *promises
}

// promises counts the pods that the model let in: in all, beside seven leaving pods or more, and on top of an estimate.
type promises struct{ all, crowded, estimated int }

// modestPod leaves room for many others.
func (s *scaleDown) modestPod() *corev1.Pod {
	pod := s.pod(s.tally.admissions, len(s.kubelet.Machine().Zones[0].CPUs()))
	s.tally.admissions++
	if pod.Spec.Resources != nil || s.chance(30) {
		return pod
	}
	pod.Spec.Containers = pod.Spec.Containers[:pick(s.dice, 1, 1, len(pod.Spec.Containers))]
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		c.Resources.Limits[corev1.ResourceCPU] = resource.MustParse(pick(s.dice, "250m", "250m", "1", "2"))
		c.Resources.Limits[corev1.ResourceMemory] = resource.MustParse(pick(s.dice, "256Mi", "1Gi", "2Gi"))
		clear(c.Resources.Requests)
	}
	pod.Status.QOSClass = ""
	managers.Default(pod)
	return pod
}

// admit reports whether the kubelet admitted the pod. Its init containers may be left running.
func (s *scaleDown) admit(pod *corev1.Pod) (bool, error) {
	if !s.kubelet.Admit(pod).Admit {
		s.kubelet.Forget(pod.UID)
		return false, nil
	}
	s.pods = append(s.pods, pod)
	if pod.Spec.Resources != nil || s.chance(85) {
		return true, s.start(pod)
	}
	s.setPhase(pod, corev1.PodPending)
	return true, nil
}

func (s *scaleDown) indexOf(uid types.UID) int {
	return slices.IndexFunc(s.pods, func(pod *corev1.Pod) bool { return pod.UID == uid })
}

// report fills the node, takes a report, and deletes most of the pods.
func (s *scaleDown) report() error {
	for range crowdPerRound {
		if _, err := s.admit(s.modestPod()); err != nil {
			return err
		}
	}
	views, err := s.views()
	if err != nil {
		return err
	}
	s.model, s.leaving, s.released = views[0].node, nil, nil
	// Without the state files the model does not follow memory that spans zones byte by byte.
	blind := views[len(views)-1]
	if blind.kind == bounded && (s.config.MemoryPolicy != numa.MemoryPolicyStatic || s.config.TopologyPolicy == numa.PolicySingleNUMANode) {
		s.model = blind.node
	}
	for _, pod := range s.pods {
		if s.chance(80) {
			s.leaving = append(s.leaving, pod.UID)
		}
	}
	s.model = s.model.Leaving(s.leaving...)
	return nil
}

// pass lets the kubelet release some pods and start others.
func (s *scaleDown) pass() error {
	share := pick(s.dice, 0, 10, 30, 70)
	s.leaving = slices.DeleteFunc(s.leaving, func(uid types.UID) bool {
		at := s.indexOf(uid)
		if at >= 0 && !s.chance(share) {
			return false
		}
		if at >= 0 {
			s.end(at)
		}
		s.released = append(s.released, uid)
		return true
	})
	if len(s.released) > 0 && s.chance(40) {
		s.model, s.released = s.model.Release(s.released[0]), s.released[1:]
	}
	for _, pod := range slices.Clone(s.pods) {
		if !s.trimmed[pod.UID].Started && s.chance(30) {
			if err := s.start(pod); err != nil {
				return err
			}
		}
	}
	return nil
}

// offer binds a pod if the model lets it in, and now and then in spite of the model, as another scheduler would.
func (s *scaleDown) offer() error {
	pod := s.modestPod()
	shape := numa.NewPod(pod)
	verdict, quick := s.model.Judge(shape), s.model.Check(shape)
	fits := verdict.Cause == numa.Fits
	switch {
	case quick != verdict.Fit:
		return fmt.Errorf("%s: the short verdict is %+v, but the long one %+v", pod.Name, quick, verdict.Fit)
	case !fits && !s.chance(15):
		return nil
	case fits:
		s.count(shape)
	}
	admitted, err := s.admit(pod)
	if fits && !admitted {
		spec, _ := json.Marshal(pod.Spec)
		return fmt.Errorf("%s: the model says %q, but the kubelet refuses after releasing %v\npod: %s", pod.Name, verdict, s.released, spec)
	}
	if admitted && err == nil && s.indexOf(pod.UID) >= 0 {
		err = s.checkPromises(s.model, pod, s.outcomeOf(pod))
	}
	s.model = s.model.Admit(pod.UID, shape)
	if s.indexOf(pod.UID) < 0 || s.chance(15) {
		s.model, s.leaving = s.model.Leaving(pod.UID), append(s.leaving, pod.UID)
	}
	return err
}

func (s *scaleDown) count(shape *numa.Pod) {
	if !s.model.Holds(shape) {
		return
	}
	s.promises.all++
	if len(s.leaving)+len(s.released) >= 7 {
		s.promises.crowded++
	}
	if s.model.Estimated() {
		s.promises.estimated++
	}
}

func playScaleDown(number int, counts *promises) (err error) {
	dir, err := os.MkdirTemp(process.ScratchParent(), "nearside-differential-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	h, err := newHistory(*seed, uint64(number), dir)
	if err != nil {
		return err
	}
	s := &scaleDown{history: h, promises: counts}
	for range roundsPerNode {
		if err := s.report(); err != nil {
			return err
		}
		for range burstPerReport {
			if err := s.pass(); err != nil {
				return err
			}
			if err := s.offer(); err != nil {
				return err
			}
		}
	}
	return nil
}

var _ = It("lets in no pod that the managers refuse, in whatever order they release terminating pods", func() {
	var counts promises
	for number := range max(*scaleDowns, *only+1) {
		if *only < 0 || number == *only {
			Expect(playScaleDown(number, &counts)).To(Succeed(), "-seed %d -history %d", *seed, number)
		}
	}
	fmt.Printf("\n%d pods let in beside terminating pods, none refused: %d beside seven or more, %d on top of an estimate\n",
		counts.all, counts.crowded, counts.estimated)
	if *only < 0 {
		Expect(min(counts.crowded, counts.estimated)).To(BeNumerically(">", *scaleDowns), "too few pods were let in to prove anything")
	}
})
