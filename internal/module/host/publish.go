package host

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
	"github.com/nearside-operator/nearside/internal/text"
)

const (
	// publishPause is the least time between two writes, and publishRetry the time after one that failed.
	publishPause, publishRetry = 250 * time.Millisecond, 5 * time.Second
	publishTimeout             = 30 * time.Second
	maxMessage                 = 2000
)

// publisher keeps the conditions that [module.ReadReport] reads. It writes only when one changes.
type publisher struct {
	core ctrl.Manager
	env  Env
	// hosts are those of the modules that are turned on.
	hosts   []*host
	changed signal
}

// NeedLeaderElection is false: a standby removes what an earlier process in its pod has left.
func (*publisher) NeedLeaderElection() bool { return false }

// Start only logs errors, since returning one would stop the core.
func (p *publisher) Start(ctx context.Context) error {
	if p.env.Pod == "" {
		return nil
	}
	var published []corev1.PodCondition
	for elected, leads := p.core.Elected(), false; ; {
		pause, wanted := publishPause, keepTimes(p.conditions(leads), published)
		if !slices.Equal(wanted, published) {
			if err := p.write(ctx, wanted); err == nil {
				published = wanted
			} else if ctx.Err() == nil {
				p.core.GetLogger().Error(err, "Could not publish the health of the modules")
				// The write may have been stored all the same.
				pause, published = publishRetry, nil
				p.changed.send()
			}
		}
		if !guard.Sleep(ctx, pause) {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-elected:
			elected, leads = nil, true
		case <-p.changed:
		}
	}
}

func (p *publisher) conditions(leads bool) []corev1.PodCondition {
	own := corev1.PodCondition{Type: module.LeaderCondition, Status: corev1.ConditionFalse, Reason: "Standby"}
	if p.env.ListError != nil {
		own.Message = p.env.ListError.Error()
	}
	if !leads {
		return []corev1.PodCondition{own}
	}
	own.Status, own.Reason = corev1.ConditionTrue, "Elected"
	conditions := []corev1.PodCondition{own}
	for _, h := range p.hosts {
		state, message := h.state()
		c := corev1.PodCondition{
			Type: corev1.PodConditionType(module.ConditionPrefix + h.Name), Status: corev1.ConditionFalse,
			Reason: string(state), Message: text.Cut(message, maxMessage),
		}
		if state == module.Running {
			c.Status = corev1.ConditionTrue
		}
		conditions = append(conditions, c)
	}
	return conditions
}

// state keeps the last failure while a module is tried again, so that retries write nothing.
func (h *host) state() (state module.State, message string) {
	switch notice := h.notice.current.Load(); {
	case notice == nil:
		return module.Starting, ""
	case notice.Reason == "":
		return module.Running, strings.Join(h.health.Load().sortedWarnings(), "; ")
	case notice.Reason == ReasonLacksRights:
		return module.LacksRights, notice.Message
	default:
		return module.Failed, notice.Message
	}
}

// keepTimes gives each condition the time at which its status last changed.
func keepTimes(wanted, published []corev1.PodCondition) []corev1.PodCondition {
	for i := range wanted {
		wanted[i].LastTransitionTime = metav1.Now()
		if i < len(published) && published[i].Status == wanted[i].Status {
			wanted[i].LastTransitionTime = published[i].LastTransitionTime
		}
	}
	return wanted
}

func (p *publisher) write(ctx context.Context, conditions []corev1.PodCondition) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	status := corev1apply.PodStatus()
	for _, c := range conditions {
		status.WithConditions(corev1apply.PodCondition().
			WithType(c.Type).WithStatus(c.Status).WithReason(c.Reason).WithMessage(c.Message).WithLastTransitionTime(c.LastTransitionTime))
	}
	pod := corev1apply.Pod(p.env.Pod, p.env.Namespace).WithStatus(status)
	return p.core.GetClient().Status().Apply(ctx, pod, client.FieldOwner(deployer.FieldOwner), client.ForceOwnership)
}
