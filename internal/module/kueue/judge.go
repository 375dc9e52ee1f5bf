package kueue

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/text"
)

// newNodeGrace is how long a node that has joined for a Workload may take to get its devices and its report.
const newNodeGrace = 5 * time.Minute

// Judge answers the Workloads that are due. Each must fit beside the pods of those that have passed before it.
// Pending is the answer only while new nodes start, and calls for another round soon.
func (r *Round) Judge(volumes Volumes) []Answer {
	j := &judge{Round: r, now: r.cluster(volumes)}
	j.later = withoutTerminating(j.now)
	for _, d := range r.promised {
		// A Workload that has lost its room keeps what is left of it, and does not stop all others.
		question, _ := j.questionFor(d)
		question.Partial = true
		j.promise(j.later.InSomeOrder(question))
	}
	answers := make([]Answer, len(r.due))
	for i, d := range r.due {
		state, message := j.answer(d)
		answers[i] = Answer{d.workload, state, message}
	}
	return answers
}

type judge struct {
	*Round
	// now is the cluster as it is. In later, terminating pods have gone, and those that have passed have come.
	now, later *placement.Cluster
	// promisedPods counts the pods that have come.
	promisedPods int
}

// withoutTerminating frees the room of terminating pods. Kueue hands on the quota of a job that it
// preempts while the job's pods still terminate, and a Retry would give it back to that job.
func withoutTerminating(c *placement.Cluster) *placement.Cluster {
	var gone []*corev1.Pod
	for _, n := range c.Nodes {
		gone = append(gone, n.Terminating()...)
	}
	return c.InOrder(placement.Question{Gone: gone}).After()
}

func (j *judge) promise(found *placement.Answer) {
	j.later = found.After()
	j.promisedPods += len(found.Placed)
}

// questionFor also returns the set of each query. The question is gradual, as the
// doubt about many pods on one node would otherwise fail a job in every round.
func (j *judge) questionFor(d *demand) (placement.Question, map[*placement.Query]*podSet) {
	question, sets := placement.Question{Gradual: true}, map[*placement.Query]*podSet{}
	for i := range d.sets {
		for _, part := range d.sets[i].parts {
			q := j.later.NewQuery(part.pod)
			question.Pods, sets[q] = append(question.Pods, placement.Replicas{Query: q, Count: part.count}), &d.sets[i]
		}
	}
	return question, sets
}

func (j *judge) answer(d *demand) (api.CheckState, string) {
	if d.fault != nil {
		return api.Retry, d.fault.Error()
	}
	question, sets := j.questionFor(d)
	found := j.later.InSomeOrder(question)
	if found.Fits {
		j.promise(found)
		return api.Ready, fmt.Sprintf("all pods fit by NUMA zones (%d of %[1]d)%s", len(found.Placed), unjudged(sets))
	}
	if j.awaitsNewNodes(d) {
		return api.Pending, "nodes have joined since the quota was reserved; waiting until the pods fit on them"
	}
	for i := range d.sets {
		if why := neverFits(j.now, d.sets[i].pod); why != "" {
			return api.Rejected, fmt.Sprintf("no node of %s could take a pod of set %s, even if it were empty; %s. "+
				"Change the pod's requests, or select another flavor's nodes, and submit the job again", d.sets[i].flavorNames(), d.sets[i].name, why)
		}
	}
	return api.Retry, j.shortage(question, found, sets[found.Failed])
}

// awaitsNewNodes reports whether another check may have brought nodes that are still starting. A Retry would give them up.
func (j *judge) awaitsNewNodes(d *demand) bool {
	if !slices.ContainsFunc(d.workload.Status.AdmissionChecks, func(check api.Check) bool { return !j.batch.IsOurs(check) }) {
		return false
	}
	return slices.ContainsFunc(d.sets, func(set podSet) bool {
		q := j.now.NewQuery(set.pod)
		return slices.ContainsFunc(j.now.Nodes, func(n *placement.Node) bool {
			joined := n.Object.CreationTimestamp.Time
			return joined.After(reservedAt(d.workload)) && j.objects.Now.Sub(joined) < newNodeGrace && q.Selects(n.Object)
		})
	})
}

// shortage says how many pods fit, and what the next one lacks.
func (j *judge) shortage(question placement.Question, found *placement.Answer, set *podSet) string {
	wanted := 0
	for _, replicas := range question.Pods {
		wanted += replicas.Count
	}
	message := fmt.Sprintf("%d of %d pods fit now", len(found.Placed), wanted)
	if j.promisedPods > 0 {
		message += fmt.Sprintf(", beside %d that have passed and are not bound yet", j.promisedPods)
	}
	if set == nil {
		return message + "; the search for room for the others was cut short"
	}
	where := set.flavorNames()
	if set.assigned {
		where = "the topology domain that Kueue chose"
	}
	trials := slices.DeleteFunc(found.Next(found.Failed), func(t placement.Trial) bool { return !found.Failed.Selects(t.Node.Object) })
	if len(trials) == 0 {
		return fmt.Sprintf("%s; %s has no node that pod set %s selects", message, where, set.name)
	}
	closest := slices.MinFunc(trials, placement.Closer)
	return fmt.Sprintf("%s; in %s, the closest node for the next of set %s is %s: %s", message, where, set.name, closest.Node.Name, closest.Message())
}

func (s *podSet) flavorNames() string {
	if len(s.flavors) == 0 {
		return "the cluster"
	}
	return "flavor " + strings.Join(s.flavors, " and ")
}

// unjudged names what could still keep the pods from starting.
func unjudged(sets map[*placement.Query]*podSet) string {
	var parts []string
	for q := range sets {
		parts = append(parts, q.Unchecked...)
		if q.ClaimsUnchecked() {
			parts = append(parts, "resource claims")
		}
	}
	if len(parts) == 0 {
		return ""
	}
	slices.Sort(parts)
	return "; not judged: " + text.Some(slices.Compact(parts), 5)
}
