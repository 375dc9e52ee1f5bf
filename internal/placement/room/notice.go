package room

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// maxNamed bounds the nodes in a notice. A large gang's other nodes are the nominated ones of its members.
const maxNamed = 12

// Notice says which nodes are held for a pod. It is a sentence in the pod's PodScheduled
// condition, which any scheduler that takes over rewrites, so that it cannot outlast its hold.
type Notice struct {
	Nodes []string
	Until time.Time
	// Moving is set while pods are moved, and not waited for.
	Moving bool
}

const whileEnding, whileMoving = "end", "are moved"

var noticePattern = regexp.MustCompile(`Room is held for it on (\S+(?:, \S+)*) until (\S+), while pods (` + whileEnding + `|` + whileMoving + `)\.`)

func (n Notice) String() string {
	while := whileEnding
	if n.Moving {
		while = whileMoving
	}
	return fmt.Sprintf("Room is held for it on %s until %s, while pods %s.",
		strings.Join(n.Nodes[:min(len(n.Nodes), maxNamed)], ", "), n.Until.UTC().Format(time.RFC3339), while)
}

// NoticeOf returns the notice of a waiting pod, if it has one that has not run out. Its nodes include the pod's nominated one.
func NoticeOf(pod *corev1.Pod, now time.Time) (Notice, bool) {
	match := noticePattern.FindStringSubmatch(podinfo.Condition(pod, corev1.PodScheduled).Message)
	if match == nil {
		return Notice{}, false
	}
	until, err := time.Parse(time.RFC3339, match[2])
	notice := Notice{Nodes: strings.Split(match[1], ", "), Until: until, Moving: match[3] == whileMoving}
	if name := pod.Status.NominatedNodeName; name != "" {
		notice.Nodes = append(notice.Nodes, name)
	}
	return notice, err == nil && now.Before(until)
}

// PassesHold reports whether a pod may go to a node whose pods are waited for on behalf of a pod of that priority.
// While pods are moved, no other pod may.
func PassesHold(pod *corev1.Pod, priority int32) bool {
	// Every pod requests one of its node's pod slots.
	asksNothing := len(placement.RequestsOf(pod)) == 1 && len(pod.Spec.ResourceClaims) == 0
	return corehelpers.PodPriority(pod) > priority || asksNothing
}
