package spp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/operator/condition"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	// appPatience is how long an app that does not get ready holds back the next.
	appPatience = time.Minute
	// longestPause is between two attempts at something that keeps failing.
	longestPause = 5 * time.Minute
)

// member is a declared process, and what this pass has found of it.
type member struct {
	*spp.Process
	// pod has the process's name. It is nil if there is none, and current unless it is going or has to.
	pod     *corev1.Pod
	current bool
	ready   bool
	// response is a secondary's, and trouble says why a running process is not ready.
	response *v1.Response
	trouble  error
}

// run is empty unless the process runs in a current pod.
func (m *member) run() string {
	if !m.current {
		return ""
	}
	return spp.Run(m.pod)
}

func (p *pass) ctlMember() *member { return p.members[0] }
func (p *pass) primary() *member   { return p.members[1] }

func (p *pass) matchPods() {
	for _, process := range p.stack.Processes {
		m := &member{Process: process}
		p.members = append(p.members, m)
		if i := slices.IndexFunc(p.pods, func(pod *corev1.Pod) bool { return pod.Name == m.PodName }); i >= 0 {
			m.pod = p.pods[i]
			m.current = m.pod.DeletionTimestamp == nil && p.objection(m.pod) == ""
			m.ready = m.Role == spp.App && m.current && podinfo.IsReady(m.pod)
		}
	}
}

// objection says why a pod has to go. It is empty for one that may stay.
func (p *pass) objection(pod *corev1.Pod) string {
	i := slices.IndexFunc(p.stack.Processes, func(process *spp.Process) bool { return process.PodName == pod.Name })
	switch {
	case i < 0:
		return "it is no longer declared"
	case podinfo.Ended(pod):
		return "its pod has ended"
	case pod.Annotations[spp.DigestAnnotation] != p.stack.Digest(p.stack.Processes[i], p.site()) || spp.IdentityOf(pod) != p.stack.Processes[i].Identity:
		return "its image, arguments or node have changed"
	case p.stack.Processes[i].Dependent && (p.primary().run() == "" || pod.Annotations[spp.PrimaryAnnotation] != p.primary().run()):
		return "the primary restarts"
	}
	return ""
}

// dependent reports whether a pod may have the primary's memory mapped. Those of networking-spp do not say.
func dependent(pod *corev1.Pod) bool {
	_, marked := pod.Annotations[spp.PrimaryAnnotation]
	return marked || spp.IdentityOf(pod).Role == ""
}

// removePods goes against the order of starting. The primary waits until nothing has its memory mapped.
func (p *pass) removePods(ctx context.Context) error {
	order := slices.Concat([]spp.Role{spp.Ctl, spp.Primary}, spp.Secondaries, []spp.Role{spp.App})
	rank := func(pod *corev1.Pod) int { return slices.Index(order, spp.IdentityOf(pod).Role) }
	slices.SortFunc(p.pods, func(a, b *corev1.Pod) int { return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(a.Name, b.Name)) })
	// However many processes hang, draining takes only so long.
	draining, cancel := context.WithTimeout(ctx, patienceInTimeouts*p.settings.timeout)
	defer cancel()
	var outcomes []error
	for _, pod := range p.pods {
		why := p.objection(pod)
		switch {
		case why == "":
			continue
		case pod.DeletionTimestamp != nil:
		case spp.IdentityOf(pod).Role == spp.Primary && slices.ContainsFunc(p.pods, dependent):
		default:
			outcomes = append(outcomes, p.remove(ctx, pod, why+p.drain(draining, pod)))
		}
		if !slices.ContainsFunc(p.members, func(m *member) bool { return m.pod == pod }) {
			outcomes = append(outcomes, condition.Waiting(v1.ReasonStarting, "pod %s has yet to go", pod.Name))
		}
	}
	return errors.Join(outcomes...)
}

// drain does its best, since the pod's end frees the ports too. It returns a remark if it could not.
func (p *pass) drain(ctx context.Context, pod *corev1.Pod) (remark string) {
	secondary := spp.IdentityOf(pod).Secondary()
	// A process that has outlived its primary must not touch the rings again.
	itsPrimary := func(other *corev1.Pod) bool {
		return other.DeletionTimestamp == nil && spp.Run(other) != "" && spp.Run(other) == pod.Annotations[spp.PrimaryAnnotation]
	}
	if secondary.ID == 0 || spp.Run(pod) == "" || !slices.ContainsFunc(p.pods, itsPrimary) {
		return ""
	}
	if p.ctl == nil {
		return "; it was not drained, as spp-ctl does not answer"
	}
	if err := p.ctl.Retire(ctx, secondary); err != nil {
		return "; it was not drained: " + err.Error()
	}
	return ""
}

func (p *pass) remove(ctx context.Context, pod *corev1.Pod, why string) error {
	if _, err := p.DeletePod(ctx, pod); err != nil {
		return err
	}
	p.memory.deleted.Insert(pod.UID)
	who := "Pod " + pod.Name
	if identity := spp.IdentityOf(pod); identity.Role != "" {
		who = identity.String()
	}
	p.announce(pod, "Deleted", who+" is deleted", why)
	if pod.Status.Phase == corev1.PodFailed {
		// Without a pause, a kubelet that refuses the pod would be sent it again and again.
		cause := condition.Blocked(v1.ReasonPodFailing, "pod %s failed, and is made again after a pause: %s %.500s", pod.Name, pod.Status.Reason, pod.Status.Message)
		p.memory.fail(pod.Name, "", cause, min(hurry, p.settings.interval), longestPause)
	}
	return nil
}

// createPod creates the first missing pod that may start. One at a time, the kubelet admits them in the
// order for which the node was chosen.
func (p *pass) createPod(ctx context.Context) error {
	if slices.ContainsFunc(p.pods, awaitsScheduler) {
		return nil
	}
	var obstacles []error
	for i, m := range p.members {
		if m.ready {
			p.memory.succeed(m.PodName)
		}
		if m.pod != nil || !p.mayStart(m, p.members[:i]) {
			continue
		}
		// A pod that cannot be made does not keep the later ones from being restored.
		if obstacles = append(obstacles, p.start(ctx, m)); m.pod != nil {
			break
		}
	}
	return errors.Join(obstacles...)
}

func awaitsScheduler(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Spec.NodeName == "" && podinfo.Condition(pod, corev1.PodScheduled).Status != corev1.ConditionFalse
}

func (p *pass) mayStart(m *member, earlier []*member) bool {
	if slices.ContainsFunc(p.pods, func(pod *corev1.Pod) bool { return m.Rivals(spp.IdentityOf(pod)) }) {
		return false
	}
	switch m.Role {
	case spp.Ctl:
		return true
	case spp.Primary:
		return p.ctlMember().ready && !slices.ContainsFunc(p.pods, dependent)
	case spp.App:
		return !slices.ContainsFunc(earlier, holdsBackApps)
	}
	return p.primary().ready
}

func holdsBackApps(m *member) bool {
	if m.Role == spp.App && m.current && time.Since(m.pod.CreationTimestamp.Time) > appPatience {
		return false
	}
	return !m.ready && m.Role != spp.Pcap
}

// start sets m.pod, unless something stands in the way.
func (p *pass) start(ctx context.Context, m *member) error {
	if cause := p.memory.resting(m.PodName, ""); cause != nil {
		return cause
	}
	existing, err := p.FindPod(ctx, p.object.Namespace, m.PodName)
	if err != nil {
		return fmt.Errorf("reading pod %s: %w", m.PodName, err)
	}
	if existing != nil { // the cache lags, or the pod has lost its label
		if err := p.checkOwner(existing); err != nil {
			return err
		}
		m.pod, m.current = existing, existing.DeletionTimestamp == nil
		return p.label(ctx, existing)
	}
	site := p.site()
	site.PrimaryRun = p.primary().run()
	if site.CPUStep, err = p.checkRoom(ctx, m); err != nil {
		return err
	}
	if m.pod, err = p.CreatePod(ctx, p.object, p.stack.Pod(m.Process, site)); err != nil {
		return err
	}
	m.current = true
	p.announce(m.pod, "Created", m.String()+" is created")
	return nil
}

// checkRoom holds back a pod that the kubelet would fail. What the scheduler can see is left to it,
// and a report that is out of date never keeps a switch from being restored.
func (p *pass) checkRoom(ctx context.Context, m *member) (cpuStep int, err error) {
	if !p.stack.Exclusive() || m.Role == spp.Ctl {
		return 1, nil
	}
	fit, err := p.judge(ctx, p.stack, p.node, []*spp.Process{m.Process})
	if err != nil || !fit.ByKubelet {
		return fit.CPUStep, err
	}
	if p.waitedFor("room for "+m.PodName) < reportPatience {
		return 0, condition.Waiting(v1.ReasonStarting, "node %s has no room yet %s", fit.Hostname, fit.Refusal)
	}
	return 0, condition.Blocked(v1.ReasonNoRoom, "the kubelet of node %s would refuse the switch %s; free some there, or ask for less", fit.Hostname, fit.Refusal)
}
