package manager

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// modulesToRun returns those of the list. A mistyped name must not turn off the module
// that was meant, so a list with an unknown name also gets every module that has its binding.
func modulesToRun(ctx context.Context, c client.Reader, s *settings) ([]module.Module, error) {
	if s.modulesErr == nil {
		return s.modules, nil
	}
	ctrl.Log.Error(s.modulesErr, "Running every module that is listed or has its binding, until the list is corrected")
	var bindings rbacv1.ClusterRoleBindingList
	if err := c.List(ctx, &bindings); err != nil {
		return nil, fmt.Errorf("looking for the modules' bindings: %w", err)
	}
	return slices.DeleteFunc(slices.Clone(module.Known), func(m module.Module) bool {
		bindsRole := func(b rbacv1.ClusterRoleBinding) bool { return b.RoleRef.Name == m.ClusterRole() }
		return !slices.Contains(s.modules, m) && !slices.ContainsFunc(bindings.Items, bindsRole)
	}), nil
}

// olmVersionVar is where OLM puts the name of a pod's ClusterServiceVersion.
const olmVersionVar = "OPERATOR_CONDITION_NAME"

// subscriptionWait is how long OLM is given to replace a pod that lacks the Subscription's settings.
const subscriptionWait = 2 * time.Minute

// earliestLead holds back a manager that an upgrade has started without the modules of its predecessor.
//
// OLM applies a Subscription's settings only to the version that its status names, and the next version can be deployed
// before that is written. OLM then rolls out a second time. The pod in between would clean up after modules that are still on.
func earliestLead(ctx context.Context, config *rest.Config, s *settings) (time.Time, error) {
	if !s.underOLM || len(s.modules) > 0 {
		return time.Time{}, nil
	}
	c, err := client.New(config, client.Options{})
	if err != nil {
		return time.Time{}, err
	}
	var pods corev1.PodList
	if err := c.List(ctx, &pods, client.InNamespace(s.Namespace), client.MatchingFields{"spec.serviceAccountName": wellknown.ManagerName}); err != nil {
		return time.Time{}, fmt.Errorf("looking for the manager's predecessor: %w", err)
	}
	own := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Name == s.podName })
	if own < 0 || !slices.ContainsFunc(pods.Items, func(other corev1.Pod) bool { return lostModulesOf(&pods.Items[own], &other) }) {
		return time.Time{}, nil
	}
	ctrl.Log.Info("Not leading for now, since OLM has not applied the Subscription's settings to this version", "wait", subscriptionWait)
	return time.Now().Add(subscriptionWait), nil
}

// lostModulesOf is false for an empty list, which is what turning off the last module leaves.
func lostModulesOf(own, other *corev1.Pod) bool {
	theirs := variable(other, module.EnvVar)
	return variable(own, module.EnvVar).Name == "" && (theirs.Value != "" || theirs.ValueFrom != nil) &&
		variable(own, olmVersionVar).Value != variable(other, olmVersionVar).Value
}

// variable returns the zero value for one that is not set.
func variable(pod *corev1.Pod, name string) corev1.EnvVar {
	env := module.ManagerContainer(&pod.Spec).Env
	if i := slices.IndexFunc(env, func(v corev1.EnvVar) bool { return v.Name == name }); i >= 0 {
		return env[i]
	}
	return corev1.EnvVar{}
}
