package advisor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/placement"
)

// maxRearrangements is the most workloads of one question for which those before are placed anew.
const maxRearrangements = 8

// sharing is the answer for several subjects that share the cluster's room.
type sharing struct {
	c *Cluster
	sharingOptions
	fittings []*fitting
	// base has no pods yet. Before is its answer, and last that which has all the pods that found nodes.
	base         placement.Question
	before, last *placement.Answer
	// sampled is as in [placement.Answer]. Unproven is set if not every order could be tried.
	sampled, unproven bool
	// quotasBefore are without the subjects' new pods, and quotas with them.
	quotasBefore, quotas quotas
}

type sharingOptions struct {
	// afterDeletions counts the room of the pods that are being deleted as free.
	afterDeletions bool
	totalsOnly     bool
	progress       func(placed int)
}

// share places all of the subjects' pods. Of a workflow it takes the largest step, or else the first that does not fit.
func (c *Cluster) share(subjects []Subject, options sharingOptions) *sharing {
	subjects = slices.Clone(subjects)
	result := c.shareOnce(subjects, options)
	for i, s := range subjects {
		for _, step := range s.otherSteps {
			if !result.fittings[i].fits() {
				break
			}
			with := slices.Concat(subjects[:i], []Subject{step}, subjects[i+1:])
			if other := c.shareOnce(with, options); !other.fittings[i].fits() {
				result, subjects[i] = other, step
			}
		}
	}
	return result
}

// newSharing has found the subjects' gangs, and has placed no pod.
func (c *Cluster) newSharing(subjects []Subject, options sharingOptions) *sharing {
	s := &sharing{c: c, sharingOptions: options}
	for _, subject := range subjects {
		s.fittings = append(s.fittings, &fitting{Subject: subject})
	}
	s.findGangs()
	return s
}

func (c *Cluster) shareOnce(subjects []Subject, options sharingOptions) *sharing {
	s := c.newSharing(subjects, options)
	for _, f := range s.fittings {
		f.demands = s.demandsOf(c, f)
		f.blockers = c.blockers(f.Subject, f.relevant())
	}
	s.prepare()
	accepted := s.placeWhole()
	if !options.totalsOnly {
		s.checkOrder(accepted)
	}
	for _, f := range s.fittings {
		if !slices.Contains(accepted, f) {
			s.placeSome(f)
		}
	}
	s.chargeQuotas()
	s.judgeGangs()
	for _, f := range s.fittings {
		f.ordersUntried = s.unproven && f.fits() && len(replicasOf(f.demands)) > 0
	}
	return s
}

func (s *sharing) demandsOf(c *Cluster, f *fitting) []*demand {
	demands := make([]*demand, len(f.parts))
	for i := range f.parts {
		demands[i] = &demand{Part: &f.parts[i], Replicas: c.Replicas(f.parts[i]), misses: s.c.countMisaligned(f.parts[i].Running)}
		demands[i].Query.TotalsOnly = s.totalsOnly
	}
	return demands
}

// prepare finds the pods that leave first. The scheduler decides on a single pod by what it knows now,
// and on later ones after the nodes have reported the earlier.
func (s *sharing) prepare() {
	pods, gone := 0, map[*corev1.Pod]bool{}
	leave := func(leaving []*corev1.Pod) {
		for _, pod := range leaving {
			if !gone[pod] {
				gone[pod], s.base.Gone = true, append(s.base.Gone, pod)
			}
		}
	}
	for _, f := range s.fittings {
		for _, d := range f.demands {
			pods += d.Count
			leave(d.Replaced)
		}
	}
	if s.afterDeletions {
		for _, n := range s.c.Nodes {
			leave(n.Terminating())
		}
	}
	s.base.Gradual, s.base.Progress = pods > 1 || s.afterDeletions, s.progress
	s.before = s.c.InOrder(s.base)
}

// question has the pods of the fittings.
func (s *sharing) question(fittings ...*fitting) placement.Question {
	question := s.base
	for _, f := range fittings {
		question.Pods = append(question.Pods, replicasOf(f.demands)...)
	}
	return question
}

func replicasOf(demands []*demand) []placement.Replicas {
	var all []placement.Replicas
	for _, d := range demands {
		if d.Count > 0 {
			all = append(all, d.Replicas)
		}
	}
	return all
}

// placeWhole returns the fittings whose pods all find nodes together. If there is not room for all, the earlier ones come first.
func (s *sharing) placeWhole() (accepted []*fitting) {
	s.last = s.before
	if all := s.c.InSomeOrder(s.question(s.fittings...)); all.Fits {
		s.last, accepted = all, s.fittings
	} else if len(s.fittings) > 1 {
		accepted = s.placeInTurn()
	}
	for _, f := range accepted {
		record(f.demands, f.demands, s.last)
	}
	s.sampled = s.last.Sampled
	return accepted
}

func (s *sharing) placeInTurn() (accepted []*fitting) {
	rearrangements := 0
	for _, f := range s.fittings {
		with := append(slices.Clip(accepted), f)
		placed := s.last.Then(s.question(f))
		if !placed.Fits && rearrangements < maxRearrangements {
			rearrangements++
			placed = s.c.InSomeOrder(s.question(with...))
		}
		if placed.Fits {
			s.last, accepted = placed, with
		}
	}
	return accepted
}

// record gives each demand the nodes that the one in the same place among asked has found.
func record(demands, asked []*demand, placed *placement.Answer) {
	for _, p := range placed.Placed {
		if i := slices.IndexFunc(asked, func(d *demand) bool { return d.Query == p.Query }); i >= 0 {
			demands[i].placed = append(demands[i].placed, p.Node)
			if p.Misaligned {
				demands[i].misaligned++
			}
		}
	}
}

// after returns the cluster as an answer leaves it.
func (s *sharing) after(placed *placement.Answer) *Cluster {
	if placed == s.before && len(s.base.Gone) == 0 {
		return s.c
	}
	return &Cluster{Cluster: placed.After(), Snapshot: s.c.Snapshot}
}

// placeSome places as many of the fitting's pods as there is room left for. A gang then holds none of it.
func (s *sharing) placeSome(f *fitting) {
	rest := s.after(s.last)
	demands := s.demandsOf(rest, f)
	question := placement.Question{Pods: replicasOf(demands), Gradual: s.base.Gradual, Partial: true}
	placed := rest.InSomeOrder(question)
	record(f.demands, demands, placed)
	if !placed.Fits {
		f.short = &shortfall{cluster: rest, question: question, answer: placed}
		f.short.next = demands[slices.IndexFunc(demands, func(d *demand) bool { return d.Query == placed.Failed })]
	}
	if len(placed.Placed) > 0 && (placed.Fits || f.gang == nil) {
		s.last = placed
	}
	s.sampled, s.unproven = s.sampled || placed.Sampled, s.unproven || placed.Fits
}

// own reports whether the pod belongs to one of the question's subjects, or to the controller or gang of one.
func (s *sharing) own(pod *corev1.Pod) bool {
	return slices.ContainsFunc(s.fittings, func(f *fitting) bool {
		sibling := f.live != nil && controllerOf(f.live) != "" && controllerOf(f.live) == controllerOf(pod)
		return f.members[pod.UID] || sibling || f.gang != nil && slices.Contains(f.gang.members, pod)
	})
}

// notes are those of the sharing that bear on one fitting.
func (s *sharing) notes(f *fitting) []string {
	n, placing := notes(slices.Clone(f.notes)), len(replicasOf(f.demands)) > 0
	n.add(f.ended, "it has ended, so a new run of it is counted")
	n.addAll(s.c.caveats(f.relevant())...)
	n.addAll(f.gang.notes()...)
	n.addAll(misalignedNotes(f.newlyMisaligned())...)
	if f.crowded != nil {
		n.addAll(f.crowded.message)
	}
	others := slices.ContainsFunc(s.fittings, func(other *fitting) bool {
		return other != f && slices.ContainsFunc(other.demands, func(d *demand) bool { return len(d.placed) > 0 })
	})
	n.add(others && f.short != nil, "it shares the room with the other workloads of this command")
	n.add(f.short != nil && f.short.answer.CutShort, "the search for an arrangement of its pods was cut short, so one may exist")
	n.add(f.ordersUntried, "there are too many orders in which the pods could arrive to try them all; those that were tried fit")
	n.add(s.sampled && placing, kubeletChooses)
	return n
}

const kubeletChooses = "the kubelet can choose among devices or zones here, and its choices may change the number"
