package toggle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	pollInterval = 500 * time.Millisecond
	probeTimeout = 10 * time.Second
)

// A fault must outlast some of the manager's retries before the wait gives up. Those
// come after 2, 6 and 14 seconds in a manager that has just started, and otherwise within a minute.
var freshPatience, oldPatience = 20 * time.Second, 75 * time.Second

// obstacle is why a request is not yet met.
type obstacle struct {
	reason string
	// fault says that it is unlikely to pass by itself, and final that it cannot.
	fault, final bool
}

// Await waits until the manager that leads has the modules working, or no longer has them. It returns their last known health.
func (c *Change) Await(ctx context.Context, cli client.Reader, services corev1client.ServicesGetter, request Request) ([]module.Health, error) {
	patience := oldPatience
	if slices.ContainsFunc(c.steps, Step.restartsManager) {
		patience = freshPatience
	}
	w, waiting := &waiter{Request: request, client: cli, services: services}, &reasons{tell: request.Progress}
	for lastWell := time.Now(); ; {
		found := w.look(ctx)
		switch {
		case found == nil:
			return w.health, nil
		case ctx.Err() != nil:
			return w.health, waiting.giveUp(ctx)
		case found.final, found.fault && time.Since(lastWell) > patience:
			return w.health, errors.New(found.reason)
		case !found.fault:
			lastWell = time.Now()
		}
		waiting.set(found.reason)
		guard.Sleep(ctx, pollInterval)
	}
}

func (s Step) restartsManager() bool {
	return s.kind().Kind == "Deployment" || s.kind().Kind == "Subscription"
}

type waiter struct {
	Request
	client   client.Reader
	services corev1client.ServicesGetter
	health   []module.Health
}

// look reads the Deployment before its pods, so that no pod of an earlier rollout is taken for the leader.
func (w *waiter) look(ctx context.Context) *obstacle {
	m, err := findManager(ctx, w.client, w.Namespace)
	var pods []corev1.Pod
	if err == nil {
		pods, err = m.pods(ctx, w.client)
	}
	if err != nil {
		return &obstacle{reason: err.Error(), final: apierrors.IsForbidden(err)}
	}
	report := module.ReadReport(pods)
	if found := cmp.Or(w.lookAtList(m), lookAtRollout(m, pods, report)); found != nil || !w.On {
		return found
	}
	w.health = nil
	for _, named := range w.Modules {
		w.health = append(w.health, report.Health(named))
	}
	if found := lookAtHealth(w.health, report); found != nil {
		return found
	}
	return w.lookAtWebhooks(ctx, m.deployment.Namespace)
}

func (w *waiter) lookAtList(m *manager) *obstacle {
	deployed, _ := module.Listed(&m.deployment.Spec.Template.Spec) // findManager has read it
	switch {
	case !slices.Equal(w.applyTo(m.modules), m.modules):
		return &obstacle{reason: "something else has undone the change in " + module.EnvVar, final: true}
	case !slices.Equal(deployed, m.modules):
		return &obstacle{reason: "OLM has not passed " + module.EnvVar + " from the Subscription to the Deployment"}
	case ptr.Deref(m.deployment.Spec.Replicas, 1) == 0:
		return &obstacle{reason: "the manager's Deployment has no replicas; scale it up", final: true}
	case m.deployment.Spec.Paused && !rolledOut(m):
		return &obstacle{reason: "the manager's Deployment is paused; resume its rollout", final: true}
	}
	return nil
}

func rolledOut(m *manager) bool {
	status := m.deployment.Status
	return status.ObservedGeneration >= m.deployment.Generation && status.UpdatedReplicas == status.Replicas
}

func lookAtRollout(m *manager, pods []corev1.Pod, report module.Report) *obstacle {
	switch {
	case rolledOut(m) && report.Leader != "":
		return nil
	case !rolledOut(m):
		return &obstacle{reason: "the manager's rollout has not ended" + podTrouble(pods)}
	case report.Silent:
		return &obstacle{reason: "the manager has not reported on its modules; one that is older than this plugin never does"}
	}
	return &obstacle{reason: "no manager leads yet" + podTrouble(pods)}
}

// podTrouble tells why some pod does not run, as the end of a sentence.
func podTrouble(pods []corev1.Pod) string {
	for i := range pods {
		pod := &pods[i]
		if c := podinfo.Condition(pod, corev1.PodScheduled); c.Status == corev1.ConditionFalse {
			return fmt.Sprintf(": pod %s has no node: %s", pod.Name, c.Message)
		}
		for _, c := range pod.Status.ContainerStatuses {
			if waiting := c.State.Waiting; waiting != nil && waiting.Message != "" {
				return fmt.Sprintf(": pod %s is in %s: %s", pod.Name, waiting.Reason, waiting.Message)
			}
		}
	}
	return ""
}

// lookAtHealth puts a fault before a module that is only starting.
func lookAtHealth(modules []module.Health, report module.Report) (found *obstacle) {
	for _, health := range modules {
		switch {
		case health.Stopped():
			return &obstacle{reason: health.Message, fault: true}
		case health.State == module.Unknown:
			return &obstacle{reason: fmt.Sprintf("manager %s does not run module %s; upgrade it", report.Leader, health.Name), fault: true}
		case health.State != module.Running:
			found = &obstacle{reason: "module " + health.Name + " is starting"}
		}
	}
	return found
}

// lookAtWebhooks has the API server call each module's Service. The webhooks fail open, so nothing else shows that it cannot.
func (w *waiter) lookAtWebhooks(ctx context.Context, namespace string) *obstacle {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	services := w.services.Services(namespace)
	for _, named := range w.Modules {
		_, err := services.ProxyGet("https", named.WebhookService(), "443", module.WebhookProbePath, nil).DoRaw(ctx)
		// A module without a Service has no webhook, and a user without the right goes without this check.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return &obstacle{fault: true, reason: fmt.Sprintf("the API server does not reach the webhook of module %s (%v); "+
				"let it through to the targetPort of Service %s/%s", named.Name, err, namespace, named.WebhookService())}
		}
	}
	return nil
}

// reasons follows what a wait is for.
type reasons struct {
	tell func(string)
	last string
}

func (r *reasons) set(reason string) {
	if reason != r.last && r.tell != nil {
		r.tell(reason)
	}
	r.last = reason
}

func (r *reasons) giveUp(ctx context.Context) error {
	return fmt.Errorf("%w, and %s", context.Cause(ctx), cmp.Or(r.last, "the API server has not answered"))
}
