package advisor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/kubectl/answer"
	"github.com/nearside-operator/nearside/internal/kubectl/workload"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/placement"
	"github.com/nearside-operator/nearside/internal/placement/gang"
)

// gangState is a gang that has yet to start, as the scheduler would see it once the subjects' pods exist.
// Its methods take nil for a subject that is in none.
type gangState struct {
	key gang.Key
	// members are its pods in the cluster, and fittings the subjects that have pods in it.
	members  []*corev1.Pod
	fittings []*fitting

	// minimum is zero if it cannot be read, and unread then says why.
	minimum gang.Need
	unread  string
	// pods counts those that can be scheduled.
	pods int
	// message says why it waits, in the scheduler's words.
	message string
}

// gangPod returns a pod that shows the gang of a part, since an operator may add to the template.
func (p *Part) gangPod() *corev1.Pod {
	if _, member := gang.Of(p.Pod); !member && len(p.waiting) > 0 {
		return p.waiting[0]
	}
	return p.Pod
}

// findGangs gives each subject its gang, and the first subject of a gang also the waiting members that no subject has.
func (s *sharing) findGangs() {
	gangs := map[gang.Key]*gangState{}
	var all []*gangState
	for _, f := range s.fittings {
		key, member := s.gangOf(f)
		if !member {
			continue
		}
		if gangs[key] == nil {
			gangs[key] = &gangState{key: key}
			all = append(all, gangs[key])
		}
		gangs[key].fittings = append(gangs[key].fittings, f)
	}
	for _, g := range all {
		if !s.gather(g) {
			continue
		}
		for _, f := range g.fittings {
			f.gang = g
		}
		s.readMinimum(g, s.addCompanions(g))
	}
}

// gangOf returns the gang of the subject's pods, unless they all go to a scheduler that is not Nearside's own.
func (s *sharing) gangOf(f *fitting) (gang.Key, bool) {
	var unchecked notes
	for i := range f.parts {
		part := &f.parts[i]
		key, member := gang.Of(part.gangPod())
		if !member || part.Wanted <= len(part.Running) || f.live != nil && len(part.waiting) == 0 {
			continue
		}
		if s.c.goesToUs(part) && s.c.foreignScheduler() == nil {
			return key, true
		}
		unchecked.add(true, "gang %s is not checked, as its pods do not go to Nearside's own scheduler", key)
	}
	f.notes = slices.Concat(f.notes, unchecked)
	return gang.Key{}, false
}

// gather finds the gang's members. It returns false for a gang that has started, whose further pods are placed one by one.
func (s *sharing) gather(g *gangState) bool {
	var succeeded []*corev1.Pod
	for i := range s.c.Snapshot.Pods {
		pod := &s.c.Snapshot.Pods[i]
		switch key, member := gang.Of(pod); {
		case !member || key != g.key || key.Name == "":
		case pod.Status.Phase == corev1.PodSucceeded && controllerOf(pod) != "":
			succeeded = append(succeeded, pod)
		case isWaiting(pod):
			g.members = append(g.members, pod)
		case isLive(pod):
			return false
		}
	}
	return !slices.ContainsFunc(g.members, func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(succeeded, func(earlier *corev1.Pod) bool { return controllerOf(earlier) == controllerOf(pod) })
	})
}

// addCompanions makes parts of the other members that can be scheduled, and returns the rest of them.
func (s *sharing) addCompanions(g *gangState) (held []*corev1.Pod) {
	var companions []*corev1.Pod
	for _, pod := range g.members {
		switch {
		case slices.ContainsFunc(g.fittings, func(f *fitting) bool { return f.members[pod.UID] }):
		case len(pod.Spec.SchedulingGates) > 0 || schedulerOf(pod) != s.c.Snapshot.SchedulerName():
			held = append(held, pod)
		default:
			companions = append(companions, pod)
		}
	}
	f := g.fittings[0]
	f.parts = slices.Clone(f.parts)
	for _, alike := range groupBy(companions, likenessOf) {
		if first := &f.parts[0]; f.live != nil && likenessOf(f.live) == likenessOf(alike[0]) {
			first.Wanted, first.waiting = first.Wanted+len(alike), slices.Concat(first.waiting, alike)
			continue
		}
		f.parts = append(f.parts, Part{Ref: refOf(alike[0]), Name: "like " + alike[0].Name, Pod: successor(alike[0]), Wanted: len(alike), waiting: alike})
	}
	return held
}

// likenessOf is equal for the members of a gang that can take each other's places.
func likenessOf(pod *corev1.Pod) string {
	spec := corev1.PodSpec{
		NodeSelector: pod.Spec.NodeSelector, Affinity: pod.Spec.Affinity, Tolerations: pod.Spec.Tolerations, Volumes: pod.Spec.Volumes,
		TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints, ResourceClaims: pod.Spec.ResourceClaims,
	}
	return fmt.Sprint(numa.NewPod(pod).Signature(), placement.RequestsOf(pod), pod.Annotations[gang.TaskAnnotation], spec.String())
}

// podsOf has so many pods of each of the gang's parts that Nearside's scheduler gets.
func (g *gangState) podsOf(c *Cluster, count func(f *fitting, part int) int) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, f := range g.fittings {
		for i := range f.parts {
			pod := f.parts[i].gangPod()
			if key, member := gang.Of(pod); member && key == g.key && c.goesToUs(&f.parts[i]) {
				pods = append(pods, slices.Repeat([]*corev1.Pod{pod}, count(f, i))...)
			}
		}
	}
	return pods
}

func (s *sharing) readMinimum(g *gangState, held []*corev1.Pod) {
	pods := g.podsOf(s.c, func(f *fitting, part int) int { return max(f.parts[part].Wanted-len(f.parts[part].Running), 0) })
	// The scheduler names the first pod at fault, so those that exist go first.
	named := slices.DeleteFunc(slices.Clone(g.members), func(pod *corev1.Pod) bool { return !g.keeps(pod) })
	minimum, err := gang.Minimum(slices.Concat(named, pods), s.c.Snapshot.Definitions.PodGroup)
	g.pods, g.minimum = len(pods), minimum
	switch {
	case errors.Is(err, workload.ErrUnlisted):
		g.unread = fmt.Sprintf("the minimum of gang %s is not checked, as its PodGroup %s; give it with -f", g.key, workload.ErrUnlisted)
	case err != nil:
		g.block(err.Error())
	case !minimum.MetBy(pods):
		message := g.key.Short(minimum.Total-minimum.After(pods...).Total, minimum.Total)
		if i := slices.IndexFunc(held, func(pod *corev1.Pod) bool { return len(pod.Spec.SchedulingGates) == 0 }); i >= 0 {
			message += fmt.Sprintf(" Pod %s names the scheduler %s; give all of them the same one.", held[i].Name, schedulerOf(held[i]))
		}
		g.block(strings.TrimSuffix(message, "."))
	default:
		if lacking := minimum.After(g.podsOf(s.c, createdAtOnce)...); !lacking.Met() {
			g.block(g.key.Short(minimum.Total-lacking.Total, minimum.Total) + " " + gang.NeedsParallel)
		}
	}
}

// createdAtOnce counts the pods of a part that come to exist while none of them runs.
func createdAtOnce(f *fitting, part int) int {
	p := &f.parts[part]
	missing := max(p.Wanted-len(p.Running), 0)
	if p.template != nil && p.template.InOrder {
		return min(missing, 1)
	}
	return missing
}

// keeps is false for a member that one of the subjects will replace, since its template has changed.
func (g *gangState) keeps(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(g.fittings, func(f *fitting) bool {
		return f.members[pod.UID] && !slices.ContainsFunc(f.parts, func(p Part) bool { return slices.Contains(p.waiting, pod) })
	})
}

func (g *gangState) block(message string) {
	g.message = message
	for _, f := range g.fittings {
		f.Subject.blockers = append(slices.Clip(f.Subject.blockers), message)
	}
}

// judgeGangs says of each gang whose minimum does not fit how many pods do, and what the next one lacks.
func (s *sharing) judgeGangs() {
	for _, f := range s.fittings {
		g := f.gang
		if g == nil || g.message != "" || f.short == nil || len(s.c.Nodes) == 0 {
			continue
		}
		lacking := g.minimum.After(g.podsOf(s.c, func(f *fitting, part int) int { return len(f.demands[part].placed) })...)
		if lacking.Met() {
			continue
		}
		next, why := f.short.next, f.short.answer.Why()
		name := "a pod of " + next.title()
		if placed := len(f.demandOf(next.Part).placed); placed < len(next.waiting) {
			name = slices.SortedFunc(slices.Values(next.waiting), byName)[placed].Name
		}
		g.message = g.key.Shortfall(g.minimum.Total-lacking.Total, g.minimum.Total, name, fmt.Sprintf("on the closest node, %s, %s", why.Node.Name, why.Message()))
	}
}

func byName(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) }

func (f *fitting) demandOf(part *Part) *demand {
	return f.demands[slices.IndexFunc(f.demands, func(d *demand) bool { return d.Part == part })]
}

func (g *gangState) waits() bool { return g != nil && g.message != "" }

// placedTogether reports whether the scheduler binds all of the gang's pods or none.
func (g *gangState) placedTogether() bool { return g != nil && g.minimum.Total == g.pods }

func (g *gangState) notes() []string {
	if g == nil || g.unread == "" {
		return nil
	}
	return []string{g.unread}
}

func (g *gangState) describe() *answer.Gang {
	if g == nil {
		return nil
	}
	return &answer.Gang{Name: g.key.Name, Minimum: g.minimum.Total, Message: g.message}
}
