package gangs

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// trial places a gang's pods in the scheduler's snapshot and with the Reserve plugins, and undoes that. It runs in the scheduling loop.
type trial struct {
	ctx context.Context
	c   *Coordinator
	*standing
	// kept, lapses and lapsedAt are the record's.
	kept     *room
	lapses   int
	lapsedAt time.Time

	// applicants are the pending pods, in the order in which they are first tried.
	applicants []*applicant
	placed     []*placement
	// group is what plugins share between the pods of a gang.
	group *framework.CycleState
	// supposing has the nodes that have lost pods in a copy of the snapshot. It is nil while the real one is in use.
	supposing sets.Set[string]

	// refusals and fit describe the first failure in the real snapshot.
	refusals []*refusal
	fit      int
	// err ends the trial: no pod is placed after it.
	err error
}

// placement is a pod on a node, with the state of the plugins that passed it.
type placement struct {
	*applicant
	// assumed is the pod with its node.
	assumed *corev1.Pod
	state   *framework.CycleState
}

func (p *placement) node() string { return p.assumed.Spec.NodeName }

// refusal is a pod that found no node.
type refusal struct {
	*applicant
	state *framework.CycleState
	err   *framework.FitError
}

// begin also frees the devices that a dead leader has left allocated to the pods, which a gang must not hold while it waits.
func (t *trial) begin() (err error) {
	t.group = framework.NewCycleState()
	if t.applicants, err = newApplicants(t.c.sched, t.pending); err != nil {
		return err
	}
	for _, pod := range t.pending {
		if current := t.c.unbound(pod); current != nil {
			if err := t.c.replica.ReleaseClaims(t.ctx, current); err != nil {
				return err
			}
		}
	}
	return t.c.sched.Cache.UpdateSnapshot(t.c.logger, t.c.snapshot)
}

// try places a pod on the best of the nodes that the scope allows. It returns nil if that worked.
func (t *trial) try(a *applicant, within scope) *refusal {
	state := framework.NewCycleState()
	state.SetPodGroupSchedulingCycle(t.group)
	state.Write(framework.PodsToActivateKey, framework.NewPodsToActivate())
	within.rank = t.rank
	state.Write(scopeKey, &within)
	r := &refusal{a, state, &framework.FitError{Pod: a.pod, Diagnosis: framework.Diagnosis{NodeToStatus: framework.NewDefaultNodeToStatus()}}}
	if t.err != nil {
		return r
	}
	result, err := t.c.sched.SchedulePod(t.ctx, a.profile, state, &framework.QueuedPodInfo{PodInfo: a.info})
	switch {
	case err == nil:
		t.err = t.assume(a, state, result.SuggestedHost)
		if t.err == nil {
			return nil
		}
	case !errors.As(err, &r.err) && !errors.Is(err, scheduler.ErrNoNodesAvailable):
		t.err = err
	}
	return r
}

func (t *trial) assume(a *applicant, state *framework.CycleState, node string) (err error) {
	pod, info := *a.pod, *a.info
	pod.Spec.NodeName, info.Pod = node, &pod
	if t.supposing == nil {
		err = t.c.snapshot.AssumePod(&info)
	} else {
		err = t.c.snapshot.AddPod(&info, node)
	}
	if err != nil {
		return err
	}
	t.placed = append(t.placed, &placement{a, &pod, state})
	return a.profile.RunReservePluginsReserve(t.ctx, state, &pod, node).AsError()
}

// undo takes back the last placements, until so many are left.
func (t *trial) undo(keep int) {
	for _, p := range slices.Backward(t.placed[keep:]) {
		p.profile.RunReservePluginsUnreserve(t.ctx, p.state, p.assumed, p.node())
		if t.supposing == nil {
			t.err = cmp.Or(t.err, t.c.snapshot.ForgetPod(t.c.logger, p.assumed))
		} else {
			t.err = cmp.Or(t.err, t.c.snapshot.RemovePod(t.c.logger, p.assumed, p.node()))
		}
	}
	t.placed = t.placed[:keep]
}

// reset leaves the snapshot and the cache as the trial found them.
func (t *trial) reset() {
	t.undo(0)
	if t.supposing == nil {
		return
	}
	for node := range t.supposing {
		t.c.replica.Cache().SupposeGone(node, nil)
	}
	t.c.replica.SupposeGone(nil)
	t.err, t.supposing = cmp.Or(t.err, t.c.snapshot.EndMutations()), nil
}

// suppose starts afresh, in a copy of the snapshot that lacks the pods.
func (t *trial) suppose(gone []*corev1.Pod) {
	t.reset()
	t.err, t.supposing = cmp.Or(t.err, t.c.snapshot.StartMutations()), sets.New[string]()
	t.remove(gone)
	t.c.replica.SupposeGone(uidsOf(gone))
	for node := range t.kept.nodes() {
		t.syncLedger(node)
	}
}

// remove takes more pods out of the copy. It passes over those that it does not have.
func (t *trial) remove(gone []*corev1.Pod) {
	nodes := sets.New[string]()
	for _, pod := range gone {
		if node := pod.Spec.NodeName; t.has(node, pod.UID) {
			t.err = cmp.Or(t.err, t.c.snapshot.RemovePod(t.c.logger, pod, node))
			nodes.Insert(node)
		}
	}
	for node := range nodes {
		t.syncLedger(node)
	}
}

// syncLedger supposes that the node's kubelet has released each pod that the copy lacks. That includes those whose end the ledger has yet to see.
func (t *trial) syncLedger(node string) {
	cache := t.c.replica.Cache()
	cache.SupposeGone(node, slices.DeleteFunc(cache.Holders(node), func(uid types.UID) bool { return t.has(node, uid) }))
	t.supposing.Insert(node)
}

func (t *trial) has(node string, uid types.UID) bool {
	info, err := t.c.snapshot.Get(node)
	return err == nil && slices.ContainsFunc(info.GetPods(), func(other fwk.PodInfo) bool { return other.GetPod().UID == uid })
}

func uidsOf(pods []*corev1.Pod) sets.Set[types.UID] {
	uids := sets.New[types.UID]()
	for _, pod := range pods {
		uids.Insert(pod.UID)
	}
	return uids
}

// nodes lists the nodes of the snapshot that is in use.
func (t *trial) nodes() []fwk.NodeInfo {
	nodes, _ := t.c.snapshot.List() // a snapshot's List cannot fail
	return nodes
}

// others lists the pods that match, of all that have a node and are not of this gang.
func (t *trial) others(match func(*corev1.Pod) bool) (pods []*corev1.Pod) {
	t.reset()
	for _, node := range t.nodes() {
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); match(pod) && !t.includes(pod) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// explain runs the PostFilter plugins while the pod's siblings are in place. Ours describes the closest node, and evicts nothing.
func (t *trial) explain(r *refusal) {
	if t.err == nil && r.err.NumAllNodes > 0 {
		_, status := r.profile.RunPostFilterPlugins(t.ctx, r.state, r.pod, r.err.Diagnosis.NodeToStatus)
		r.err.Diagnosis.PostFilterMsg = status.Message()
	}
	t.refusals, t.fit = append(t.refusals, r), len(t.placed)
}
