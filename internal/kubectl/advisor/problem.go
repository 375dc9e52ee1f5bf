package advisor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/placement"
)

const (
	// closestPerGroup bounds the nodes on which the costly remedies are tried.
	closestPerGroup = 32
	// maxLeads bounds the nodes whose own numbers suggest new requests.
	maxLeads = 8
	// remedyTrials bounds the search for new requests. Placing a pod costs as much as admissionTrials.
	remedyTrials, admissionTrials = 5_000_000, 30
)

// problem is a pod that finds no node, with the workload that a remedy has to make fit.
type problem struct {
	// q is the template that found no node.
	q query
	// whole has all of the workload's pods that are yet to be placed, those of q among them. If it has none, there is one pod of q.
	whole placement.Question
	// confirm, if set, is a further test for a changed workload that fits in some order.
	confirm func(*placement.Cluster, placement.Question) bool
	// running are the pods of q's template that run. New requests replace them too.
	running []*corev1.Pod
	// part, if set, is that of q.
	part *Part
	// own, if set, tells the workload's pods, which it is never told to remove.
	own func(*corev1.Pod) bool
	// nominated are the nodes where the scheduler is making room for the workload's pods.
	nominated []string
	// rewrite, if set, puts new requests in the workload's own fields. It returns the
	// pod that these make, or nil if they cannot say that, and a remedy with the wording.
	rewrite func([]answer.Resize) (*corev1.Pod, answer.Remedy)
}

// solver looks for the remedies of one problem. It finds them for the pod that has no node, and checks them for the whole workload.
type solver struct {
	problem
	c      *Cluster
	groups [][]placement.Trial
	// open are the nodes where a smaller pod or fewer neighbours could help, and closest has the first few of each group.
	open    []*placement.Node
	closest []placement.Trial
	// leads has a node of each such group, as it is without the workload's planned pods. Each has a state.
	leads []*placement.Node
	// ceilings has, for each of q's resources, the most that an open node can offer.
	ceilings placement.Amounts

	// allTemplates has new requests apply to each template that asks for the same as q.
	allTemplates bool
	trialsLeft   int
}

func (c *Cluster) newSolver(p problem, groups [][]placement.Trial) *solver {
	s := &solver{problem: p, c: c, groups: groups, ceilings: placement.Amounts{}, trialsLeft: remedyTrials}
	if len(s.whole.Pods) == 0 {
		s.whole.Pods = []placement.Replicas{{Query: p.q.Query, Count: 1}}
	}
	for _, group := range groups {
		if !group[0].Curable() {
			continue
		}
		for _, t := range group {
			s.addOpen(t.Node)
		}
		s.closest = append(s.closest, group[:min(len(group), closestPerGroup)]...)
		if lead := c.Node(group[0].Node.Name); lead.View.State != nil && len(s.leads) < maxLeads {
			s.leads = append(s.leads, lead)
		}
	}
	return s
}

func (s *solver) addOpen(n *placement.Node) {
	s.open = append(s.open, n)
	for name := range s.q.Requests {
		s.ceilings[name] = max(s.ceilings[name], n.Offered(name))
	}
}

// alone reports whether the workload is one pod, so that one node's answer is the whole answer.
func (s *solver) alone() bool {
	return len(s.whole.Pods) == 1 && s.whole.Pods[0].Count == 1 && len(s.running) == 0
}

// change is what a remedy does to the workload and the cluster.
type change struct {
	// templates has the new query of each template that changes.
	templates map[*placement.Query]*placement.Query
	// replaces is set if the running pods of q's template make way for changed ones.
	replaces bool
	gone     []*corev1.Pod
	nodes    []*placement.Node
}

func (s *solver) question(ch change) placement.Question {
	question := s.whole
	question.Pods, question.Gone = slices.Clone(question.Pods), slices.Concat(question.Gone, ch.gone)
	question.Progress, question.Budget = nil, nil
	for i := range question.Pods {
		r := &question.Pods[i]
		if ch.replaces && r.Query == s.q.Query {
			r.Count += len(s.running)
			question.Gone = append(question.Gone, s.running...)
		}
		if changed := ch.templates[r.Query]; changed != nil {
			r.Query = changed
		}
	}
	seen := map[*corev1.Pod]bool{}
	question.Gone = slices.DeleteFunc(question.Gone, func(pod *corev1.Pod) bool {
		again := seen[pod]
		seen[pod] = true
		return again
	})
	return question
}

// place tries the whole workload after a change. The search is kept short, as there are many changes to try.
func (s *solver) place(ch change) *placement.Answer {
	question := s.question(ch)
	question.Budget = &placement.Budget{Trials: 1000 + 2*len(s.c.Nodes)}
	placed := s.c.WithNodes(ch.nodes...).InSomeOrder(question)
	s.trialsLeft -= question.Budget.Trials + admissionTrials*len(placed.Placed)
	return placed
}

// nodesAfter names the nodes that the workload takes after a change. It returns nil unless all of it fits.
func (s *solver) nodesAfter(ch change) []string {
	placed := s.place(ch)
	if !placed.Fits || s.confirm != nil && !s.confirm(s.c.WithNodes(ch.nodes...), s.question(ch)) {
		return nil
	}
	var names []string
	for _, p := range placed.Placed {
		names = append(names, p.Node)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// editedTemplates gives every template the same edit.
func (s *solver) editedTemplates(edit func(*corev1.Pod)) map[*placement.Query]*placement.Query {
	templates := map[*placement.Query]*placement.Query{}
	for _, r := range s.whole.Pods {
		pod := r.Query.Pod.DeepCopy()
		edit(pod)
		templates[r.Query] = s.c.newQuery(pod).Query
	}
	return templates
}

// changedNodes applies a change to the cluster's nodes. The change returns nil for a node that it leaves alone.
func (s *solver) changedNodes(apply func(*placement.Node) *placement.Node) []*placement.Node {
	var changed []*placement.Node
	for _, n := range s.c.Nodes {
		if after := apply(n); after != nil {
			changed = append(changed, after)
		}
	}
	return changed
}
