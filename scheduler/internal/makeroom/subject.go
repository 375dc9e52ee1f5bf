package makeroom

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// subject is a pod or a gang that waits for room. It is not changed.
type subject struct {
	// name is as in "pod ns/name".
	name string
	// gang is the zero Key for a single pod.
	gang gang.Key
	// needed are the pods to make room for. Pending has those and a gang's others.
	needed, pending []*corev1.Pod
	// priority is the lowest of the needed pods.
	priority int32
}

// waiting lists the profile's pods that have waited long enough, the highest priority first and then the oldest.
func (m *maker) waiting() []*corev1.Pod {
	pods := slices.DeleteFunc(m.replica.WaitingForRoom(time.Now().Add(-m.after)), func(pod *corev1.Pod) bool {
		return pod.Spec.SchedulerName != m.profile.ProfileName()
	})
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(corehelpers.PodPriority(b), corehelpers.PodPriority(a)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return pods
}

// subjectOf returns the pod or its gang. It returns nil if that is not due, or if room is being made for it already.
func (m *maker) subjectOf(pod *corev1.Pod) *subject {
	if time.Now().Before(m.pauseOf(pod).until) {
		return nil
	}
	pod = m.sources.current(pod)
	if pod == nil || pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil || pod.Status.NominatedNodeName != "" {
		return nil
	}
	if _, held := m.replica.Holds.ClaimOf(pod); held {
		return nil
	}
	s := &subject{name: "pod " + pod.Namespace + "/" + pod.Name, needed: []*corev1.Pod{pod}, pending: []*corev1.Pod{pod}, priority: math.MaxInt32}
	if key, inGang := gang.Of(pod); inGang {
		s.name, s.gang = "gang "+key.String(), key
		s.needed, s.pending = m.gangs.Waiting(key)
	}
	if len(s.needed) == 0 {
		return nil
	}
	for _, needed := range s.needed {
		s.priority = min(s.priority, corehelpers.PodPriority(needed))
	}
	return s
}

// has is also true of a member that has joined the gang since.
func (s *subject) has(pod *corev1.Pod) bool {
	if s.gang == (gang.Key{}) {
		return pod.UID == s.needed[0].UID
	}
	key, inGang := gang.Of(pod)
	return inGang && key == s.gang
}

// pause keeps a subject, and those like it, from being planned for.
type pause struct {
	until time.Time
	// failures counts the plans in a row that have not placed the subject.
	failures int
	// outcome and advice are those of the last event about a plan that was not carried out, and advisedAt is its time.
	outcome, advice string
	advisedAt       time.Time
}

// pauseKey is equal for the members of a gang, and for the pods of one controller that ask for the same.
func pauseKey(pod *corev1.Pod) string {
	if key, inGang := gang.Of(pod); inGang {
		return key.Namespace + "/" + key.Name
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return string(pod.UID)
	}
	key := string(owner.UID)
	for i := range pod.Spec.Containers {
		requests, _ := pod.Spec.Containers[i].Resources.Marshal() // an API type can always be encoded
		key += fmt.Sprintf(" %x", requests)
	}
	if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }) {
		key += " " + pod.Name // its volumes may tie it to other nodes than the rest
	}
	return key
}

func (m *maker) pauseOf(pod *corev1.Pod) pause {
	stored, _ := m.pauses.Get(pauseKey(pod))
	p, _ := stored.(pause)
	return p
}

// setPause remembers the failures for an hour after the pause.
func (m *maker) setPause(s *subject, p pause) {
	m.pauses.Set(pauseKey(s.needed[0]), p, time.Until(p.until)+time.Hour)
}

// maxDoublings bounds the growth of a pause.
const maxDoublings = 4

// backOff pauses a subject whose plan has failed, twice as long each time. It returns the length of the pause.
func (m *maker) backOff(s *subject, first time.Duration) time.Duration {
	p := m.pauseOf(s.needed[0])
	length := first << min(p.failures, maxDoublings)
	m.setPause(s, pause{until: time.Now().Add(length), failures: p.failures + 1})
	return length
}
