package advisor

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	// maxResizes is the most requests that one remedy changes.
	maxResizes = 6
	// maxSingleCuts is the most requests that are cut one by one, and maxJointCuts the most that are cut together.
	maxSingleCuts, maxJointCuts = 8, 64
	// unpinning is what a request gives up so as not to be a whole number of CPUs, in thousandths.
	unpinning = 100
)

// resizes are the remedies that change requests. Those that keep most of what the pod asks for come first.
func (s *solver) resizes() []answer.Remedy {
	if len(s.open) == 0 {
		return nil
	}
	var remedies []answer.Remedy
	for _, remedy := range slices.Concat(s.reshapes(), s.raise(), s.unpin(), s.cuts()) {
		if !slices.ContainsFunc(remedies, func(r answer.Remedy) bool { return slices.Equal(r.Resizes, remedy.Resizes) }) {
			remedies = append(remedies, remedy)
		}
	}
	if len(remedies) == 0 && len(s.whole.Pods) > 1 && s.rewrite == nil && !s.allTemplates {
		s.allTemplates = true
		return s.resizes()
	}
	return remedies
}

// reshapes change the form of a request rather than its size.
func (s *solver) reshapes() []answer.Remedy {
	var remedies []answer.Remedy
	var tried [][]resize
	found := map[answer.Reason]bool{}
	for _, t := range s.closest {
		reason, resizes := s.q.reshape(t.Verdict)
		if found[reason] || slices.ContainsFunc(tried, func(other []resize) bool { return slices.Equal(other, resizes) }) {
			continue
		}
		tried = append(tried, resizes)
		if s.fitsWith(resizes) {
			found[reason] = true
			remedies = append(remedies, s.offer(reason, s.mildest(resizes))...)
		}
	}
	return remedies
}

func (q query) reshape(v numa.Verdict) (reason answer.Reason, resizes []resize) {
	if v.Cause == numa.CauseCrash {
		return answer.ReasonEmptyPages, q.withoutEmptyPages()
	}
	for c := range podinfo.Containers(&q.Pod.Spec) {
		cpu, memory := slot{c.Name, corev1.ResourceCPU}, slot{c.Name, corev1.ResourceMemory}
		cpus, bytes := cpu.amount(q.Pod), c.Resources.Requests[corev1.ResourceMemory]
		core := int64(max(v.Fault.ThreadsPerCore, 1)) * 1000
		switch {
		case v.Cause == numa.CauseWholeCores && wholeCPUs(cpus) && cpus%core != 0:
			reason, resizes = answer.ReasonWholeCores, append(resizes, resize{cpu, cpus, roundUp(cpus, core)})
		case v.Cause == numa.CausePartialBytes && bytes.CmpInt64(bytes.Value()) != 0:
			reason, resizes = answer.ReasonWholeBytes, append(resizes, resize{memory, bytes.Value(), roundUp(bytes.Value(), mebibyte)})
		case v.Cause == numa.CauseInitZone && wholeCPUs(cpus) && placement.IsPlainInit(q.Pod, c):
			reason, resizes = answer.ReasonInitShared, append(resizes, resize{cpu, cpus, cpus - unpinning})
		}
	}
	return reason, resizes
}

func wholeCPUs(thousandths int64) bool { return thousandths > 0 && thousandths%1000 == 0 }

// withoutEmptyPages removes the requests for 0 huge pages, which crash a kubelet that lacks the page size.
func (q query) withoutEmptyPages() []resize {
	var resizes []resize
	for _, s := range q.slots() {
		if strings.HasPrefix(string(s.resource), corev1.ResourceHugePagesPrefix) && s.amount(q.Pod) == 0 {
			resizes = append(resizes, resize{slot: s})
		}
	}
	return resizes
}

// raise asks for more, where the kubelet refuses a request that it expects to find in fewer zones than the pod can have.
func (s *solver) raise() []answer.Remedy {
	for _, n := range s.leads {
		if resizes := s.q.spreadOver(n, nil); s.fitsWith(resizes) {
			return s.offer(answer.ReasonLeastThatFits, s.mildest(resizes))
		}
	}
	return nil
}

// unpin keeps a pod's devices, and gives up the pinning of its CPUs. Pinned memory may still have to grow.
func (s *solver) unpin() []answer.Remedy {
	if len(s.q.Devices)+len(s.q.Pod.Spec.ResourceClaims) == 0 || !s.q.Shape.WantsExclusiveCPUs() {
		return nil
	}
	var shared []resize
	for _, request := range s.q.slots() {
		if cpus := request.amount(s.q.Pod); request.resource == corev1.ResourceCPU && wholeCPUs(cpus) {
			shared = append(shared, resize{request, cpus, cpus - unpinning})
		}
	}
	for _, n := range s.leads {
		// Where only the totals are short, a tenth of a CPU less is a cut and not a change of kind.
		if s.q.Verdict(n).Cause == numa.Fits && s.alone() {
			continue
		}
		resizes := s.q.spreadOver(n, shared)
		// A virtual machine without dedicated CPUs has no pinned memory either.
		if s.rewrite != nil && s.fitsWith(shared) {
			resizes = shared
		}
		if !s.fitsWith(resizes) {
			continue
		}
		resizes = s.mildest(resizes)
		if slices.ContainsFunc(resizes, func(r resize) bool { return slices.Contains(shared, r) }) {
			return s.offer(answer.ReasonUnpinned, resizes)
		}
	}
	return nil
}

// spreadOver adds to the resizes, for one container after another, the raises
// with which the node's kubelet admits it. It returns nil if there are none.
func (q query) spreadOver(n *placement.Node, resizes []resize) []resize {
	for range maxResizes {
		changed := q.apply(resizes)
		if changed == nil {
			return nil
		}
		verdict := changed.Verdict(n)
		if verdict.Cause == numa.Fits {
			return resizes
		}
		more := query{Query: changed}.raisesFor(n, verdict.Fault.Container)
		again := func(r resize) bool {
			return slices.ContainsFunc(resizes, func(done resize) bool { return done.slot == r.slot })
		}
		if len(more) == 0 || slices.ContainsFunc(more, again) {
			return nil
		}
		resizes = slices.Concat(resizes, more)
	}
	return nil
}

// raisesFor has all of a container's requests need the same number of zones, the fewest with which it is admitted.
func (q query) raisesFor(n *placement.Node, container string) []resize {
	for width := 2; width <= q.widest(n); width++ {
		raises := q.raisesTo(n, container, width)
		changed := q.apply(raises)
		if len(raises) == 0 || changed == nil {
			continue
		}
		if verdict := changed.Verdict(n); verdict.Cause == numa.Fits || verdict.Fault.Container != container {
			return raises
		}
	}
	return nil
}

// raisesTo raises devices only to match other devices. An empty container stands for the pod as a whole.
func (q query) raisesTo(n *placement.Node, container string, width int) []resize {
	var raises, devices []resize
	wideDevices := false
	for _, name := range slices.Concat([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}, q.Devices) {
		request := slot{container, name}
		if container == "" {
			request = q.largest(name)
		}
		r := resize{request, request.amount(q.Pod), q.leastOver(n, request, width)}
		switch {
		case r.from == 0 || r.to == 0 || n.View.State.Demand(q.Shape, name) == 0:
		case name == corev1.ResourceCPU && !wholeCPUs(r.from):
		case !numa.IsExtended(name) && r.raises():
			raises = append(raises, r)
		case !r.raises():
			wideDevices = wideDevices || numa.IsExtended(name)
		case !tokens.IsToken(name):
			devices = append(devices, r)
		}
	}
	if wideDevices {
		return append(raises, devices...)
	}
	return raises
}

// cuts gives, for each request at fault, the largest amount that fits. If none of these keeps the devices, it also cuts several together.
func (s *solver) cuts() []answer.Remedy {
	var singles []resize
	for _, request := range s.atFault() {
		if cut, found := s.nearest(nil, resize{request, request.amount(s.q.Pod), s.floor(request)}); found {
			singles = append(singles, cut)
		}
	}
	slices.SortStableFunc(singles, func(a, b resize) int {
		return cmp.Or(cmp.Compare(worth(a.resource), worth(b.resource)), cmp.Compare(float64(b.to)/float64(b.from), float64(a.to)/float64(a.from)))
	})
	var remedies []answer.Remedy
	if len(singles) == 0 || singles[0].cutsDevices() {
		if joint := s.jointCut(); len(singles) == 0 || !slices.ContainsFunc(joint, resize.cutsDevices) {
			remedies = s.offer(answer.ReasonMostThatFits, joint)
		}
	}
	for _, cut := range singles {
		remedies = append(remedies, s.offer(answer.ReasonMostThatFits, []resize{cut})...)
	}
	return remedies
}

// atFault lists the requests for the resources that the closest nodes lack, the largest shares first.
func (s *solver) atFault() []slot {
	short := map[corev1.ResourceName]bool{}
	for _, t := range s.closest {
		for _, want := range wantsOf(t.Verdict) {
			short[want.Resource] = true
		}
		for name := range s.q.Requests {
			short[name] = short[name] || s.q.Lacks(t.Node, name) > 0
		}
	}
	slots := slices.DeleteFunc(s.q.slots(), func(r slot) bool { return !short[r.resource] || r.amount(s.q.Pod) <= s.floor(r) })
	share := func(r slot) float64 { return float64(r.amount(s.q.Pod)) / float64(s.q.Requests[r.resource]) }
	slices.SortStableFunc(slots, func(a, b slot) int { return cmp.Compare(share(b), share(a)) })
	return slots[:min(len(slots), maxSingleCuts)]
}

// jointCut cuts every request until the workload fits, in as many zones as it can, and then gives back all that it can.
func (s *solver) jointCut() []resize {
	slots := s.q.slots()
	if len(slots) > maxJointCuts {
		return nil
	}
	leads := s.leads
	if len(leads) == 0 {
		leads = s.open[:1]
	}
	for _, n := range leads {
		for width := s.q.widest(n); width >= 1; width-- {
			for _, divisor := range []int64{2, 8, math.MaxInt64} {
				if cuts := s.cutBy(divisor, slots, n, width); s.fitsWith(cuts) {
					return s.mildest(cuts)
				}
			}
		}
	}
	return nil
}

// cutBy divides each request, but leaves it enough to need width zones of the node.
func (s *solver) cutBy(divisor int64, slots []slot, n *placement.Node, width int) []resize {
	var cuts []resize
	for _, request := range slots {
		from := request.amount(s.q.Pod)
		to := max(min(from, s.ceilings[request.resource])/divisor, s.floor(request), s.q.leastOver(n, request, width))
		if to = roundUp(to, s.q.stepOn(n, request)); to < from {
			cuts = append(cuts, resize{request, from, to})
		}
	}
	return cuts
}
