package advisor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/internal/placement/sizing"
)

// deviceNodeCost makes the default plan the one with the fewest nodes that have devices, and then the fewest others.
const deviceNodeCost = 1000

// PlanOptions says what a plan is for.
type PlanOptions struct {
	// Fleet has the groups. The cluster has the first node of each.
	Fleet machine.Fleet
	// Costs has that of a node for each group, or is nil.
	Costs    []int
	AnyOrder bool
	// Spare and Progress are those of a [sizing.Request].
	Spare    func(group, needed int) int
	Progress func(checked int)
}

// planning is the workloads of one plan.
type planning struct {
	*Cluster
	PlanOptions
	// daemons and workloads are the subjects that are planned for, and blocked the others.
	daemons, workloads []Subject
	blocked            []answer.Unplaced
	// parts gives the template behind each query.
	parts map[*placement.Query]Part
	// claimUsers counts the pods that name each ResourceClaim.
	claimUsers map[types.NamespacedName]int
}

// Plan says how many nodes of each group the subjects need.
func (c *Cluster) Plan(subjects []Subject, options PlanOptions) (*answer.FleetPlan, error) {
	p := &planning{Cluster: c, PlanOptions: options, parts: map[*placement.Query]Part{}, claimUsers: claimUsers(subjects)}
	var gangNotes notes
	for _, f := range c.newSharing(subjects, sharingOptions{}).fittings {
		s := f.Subject
		gangNotes.addAll(f.gang.notes()...)
		switch blockers := p.blockersOf(s); {
		case len(blockers) > 0:
			p.blocked = append(p.blocked, answer.Unplaced{Subject: s.Ref(), Blockers: blockers})
		case slices.ContainsFunc(s.Parts(), func(part Part) bool { return part.PerNode }):
			p.daemons = append(p.daemons, s)
		default:
			p.workloads = append(p.workloads, s)
		}
	}
	plan, err := p.solve()
	if err != nil {
		return nil, err
	}
	result := p.answer(plan)
	result.Notes = slices.Concat(result.Notes, p.notes(subjects, plan), gangNotes)
	return result, p.addDevices(result, subjects, plan)
}

// solve gives each group the most nodes that any step of the workflows needs.
func (p *planning) solve() (*sizing.Plan, error) {
	plan, err := sizing.Solve(p.request(p.workloads))
	if err != nil {
		return nil, err
	}
	for step := 0; slices.ContainsFunc(p.workloads, func(s Subject) bool { return step < len(s.OtherSteps()) }); step++ {
		later := slices.Clone(p.workloads)
		for i, s := range later {
			if others := s.OtherSteps(); step < len(others) {
				later[i] = others[step]
			}
		}
		other, err := sizing.Solve(p.request(later))
		if err != nil {
			return nil, err
		}
		plan.Cover(other)
	}
	if p.blockWorkflows(p.unplaced(plan)) {
		return p.solve()
	}
	return plan, nil
}

// blockWorkflows leaves out all steps of the workflows of which one step has no place. It reports whether there were any.
func (p *planning) blockWorkflows(unplaced []answer.Unplaced) (found bool) {
	for _, u := range unplaced {
		i := slices.IndexFunc(p.workloads, func(s Subject) bool { return s.has(u.Subject) && len(s.OtherSteps()) > 0 })
		if i >= 0 {
			p.blocked, p.workloads, found = append(p.blocked, u), slices.Delete(p.workloads, i, i+1), true
		}
	}
	return found
}

func (p *planning) request(workloads []Subject) sizing.Request {
	request := sizing.Request{Others: []corev1.Node{controlPlaneNode()}, AnyOrder: p.AnyOrder, Spare: p.Spare, Progress: p.Progress}
	for i := range p.Fleet {
		request.Groups = append(request.Groups, sizing.Group{Node: p.Node(p.Fleet[i].NodeName(0)), Cost: p.costOf(i)})
	}
	for _, s := range p.daemons {
		for _, r := range p.replicasOf(s) {
			request.Daemons = append(request.Daemons, r.Query)
		}
	}
	for _, together := range byGang(workloads) {
		var pods []placement.Replicas
		for _, s := range together {
			pods = append(pods, p.replicasOf(s)...)
		}
		request.Workloads = append(request.Workloads, pods)
	}
	return request
}

// byGang puts together the workloads that make one gang, since none of them runs before the others have come.
func byGang(workloads []Subject) [][]Subject {
	type key struct {
		gang  gang.Key
		alone answer.Ref
	}
	return groupBy(workloads, func(s Subject) key {
		for _, part := range s.Parts() {
			if name, member := gang.Of(part.Pod); member {
				return key{gang: name}
			}
		}
		return key{alone: s.Ref()}
	})
}

func (p *planning) replicasOf(s Subject) []placement.Replicas {
	var all []placement.Replicas
	for _, part := range s.Parts() {
		r := p.Replicas(part)
		all, p.parts[r.Query] = append(all, r), part
	}
	return all
}

func (p *planning) costOf(group int) int {
	switch g := &p.Fleet[group]; {
	case p.Costs != nil:
		return p.Costs[group]
	case len(g.DevicesPerZone)+len(g.DevicesWithoutZone)+len(g.DRADevices) > 0:
		return deviceNodeCost
	}
	return 1
}

// controlPlaneNode takes no pod of a plan, but a spread over hostnames counts it.
func controlPlaneNode() corev1.Node {
	const name, role = "control-plane", machine.RoleLabelPrefix + "control-plane"
	return corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: string(corev1.Linux), corev1.LabelArchStable: "amd64", role: "",
		}},
		Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: role, Effect: corev1.TaintEffectNoSchedule}}},
	}
}

func (p *planning) answer(plan *sizing.Plan) *answer.FleetPlan {
	result := &answer.FleetPlan{
		Header: p.Header("FleetPlan"), Least: plan.Least, Proven: plan.Proven, Ordered: len(plan.Steps) > 1,
		Order: [][]answer.Ref{}, Unplaced: slices.Concat(p.blocked, p.unplaced(plan)),
	}
	result.Fits = len(result.Unplaced) == 0
	for i := range p.Fleet {
		result.Groups = append(result.Groups, answer.GroupPlan{
			Name: p.Fleet[i].Name, Nodes: plan.Nodes[i], Spare: plan.Spare[i], ByTotals: plan.ByTotals[i], LowerBound: plan.LowerBound[i],
			InFleet: p.Fleet[i].Count, Cost: p.costOf(i), Totals: totalsOf(plan.Example[i]),
		})
		result.Nodes, result.ByTotals = result.Nodes+plan.Nodes[i], result.ByTotals+plan.ByTotals[i]
	}
	if len(p.daemons) > 0 && result.Nodes > 0 {
		result.Order = append(result.Order, refsOf(p.daemons))
	}
	gangs := byGang(p.workloads)
	for _, step := range plan.Steps {
		var subjects []Subject
		for _, i := range step {
			subjects = append(subjects, gangs[i]...)
		}
		result.Order, result.Pods = append(result.Order, refsOf(subjects)), result.Pods+wantedBy(subjects)
	}
	if plan.AtRisk != nil {
		result.AtRisk = new(p.parts[plan.AtRisk].Ref)
	}
	return result
}

func wantedBy(subjects []Subject) (pods int) {
	for _, s := range subjects {
		for _, part := range s.Parts() {
			pods += part.Wanted
		}
	}
	return pods
}

// has reports whether the reference is to the subject, or to one of its templates.
func (s Subject) has(ref answer.Ref) bool {
	ref.Template = ""
	return ref == s.ref
}

func refsOf(subjects []Subject) []answer.Ref {
	refs := make([]answer.Ref, len(subjects))
	for i, s := range subjects {
		refs[i] = s.Ref()
	}
	return refs
}

func (p *planning) unplaced(plan *sizing.Plan) []answer.Unplaced {
	var all []answer.Unplaced
	for _, u := range plan.Unplaced {
		ref := p.parts[u.Query].Ref
		if slices.ContainsFunc(all, func(other answer.Unplaced) bool { return other.Subject == ref }) {
			continue // each step of a workflow has a plan of its own
		}
		unplaced := answer.Unplaced{Subject: ref}
		for _, t := range u.Trials {
			group := slices.IndexFunc(p.Fleet, func(g machine.Group) bool { return g.NodeName(0) == t.Node.Name })
			unplaced.Groups = append(unplaced.Groups, answer.GroupVerdict{Name: p.Fleet[group].Name, Verdict: describeUnplaced(t, u.Rule)})
		}
		all = append(all, unplaced)
	}
	return append(all, p.companionsOf(all)...)
}

// companionsOf lists the workloads that the plan leaves out since another of their gang has no place.
func (p *planning) companionsOf(unplaced []answer.Unplaced) (companions []answer.Unplaced) {
	isUnplaced := func(s Subject) bool {
		return slices.ContainsFunc(unplaced, func(u answer.Unplaced) bool { return s.has(u.Subject) })
	}
	for _, together := range byGang(p.workloads) {
		first := slices.IndexFunc(together, isUnplaced)
		for _, s := range together {
			if first >= 0 && !isUnplaced(s) {
				companions = append(companions, answer.Unplaced{Subject: s.Ref(), Blockers: []string{"it is in one gang with " + titleOf(together[first])}})
			}
		}
	}
	return companions
}

// describeUnplaced takes a trial on an idle node, and the rule that refuses the pod even where that has room.
func describeUnplaced(t placement.Trial, rule *placement.Result) answer.Verdict {
	if !t.Fits() {
		return describe(t)
	}
	if rule == nil {
		return answer.Verdict{Cause: "no_size", Message: "an idle node has room, but no number of nodes was found that is sure to keep enough of it"}
	}
	t.Result = *rule
	verdict := describe(t)
	verdict.Message = "however many nodes there are, it can happen that " + verdict.Message
	return verdict
}
