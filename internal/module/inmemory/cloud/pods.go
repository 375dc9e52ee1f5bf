package cloud

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// The control plane's components that listen. A static pod's name is its component, a hyphen, and its node.
const (
	ComponentEtcd      = "etcd"
	ComponentAPIServer = "kube-apiserver"
)

const registry = "registry.k8s.io/"

func (c *Cluster) runStaticPods(m *machine, node *corev1.Node) error {
	var errs []error
	if m.Etcd {
		healthy := !m.Faults.Etcd.Down
		errs = append(errs, c.runStaticPod(node, ComponentEtcd, EtcdVersion+"-0", healthy))
	}
	if m.APIServer {
		for _, component := range []string{ComponentAPIServer, "kube-controller-manager", "kube-scheduler"} {
			errs = append(errs, c.runStaticPod(node, component, cmp.Or(m.Version, unknownVersion), true))
		}
	}
	return errors.Join(errs...)
}

func (c *Cluster) runStaticPod(node *corev1.Node, component, tag string, healthy bool) error {
	key := store.Key{Kind: store.Pods, Namespace: metav1.NamespaceSystem, Name: component + "-" + node.Name}
	_, err := change(c.Store, key, store.Derived, func(pod *corev1.Pod) { setRunning(pod, healthy) })
	if !apierrors.IsNotFound(err) {
		return err
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name, OwnerReferences: ownedBy(node),
			Labels:      map[string]string{"tier": "control-plane", "component": component},
			Annotations: map[string]string{corev1.MirrorPodAnnotationKey: string(node.UID)},
		},
		Spec: corev1.PodSpec{
			NodeName: node.Name, HostNetwork: true, Containers: []corev1.Container{{Name: component, Image: registry + component + ":" + tag}},
		},
	}
	setRunning(pod, healthy)
	_, err = c.Store.Create(pod, store.Derived)
	return err
}

// setRunning gives a pod the status of one whose containers run, or else keep crashing.
func setRunning(pod *corev1.Pod, healthy bool) {
	if pod.Status.Phase == corev1.PodRunning && podinfo.IsReady(pod) == healthy {
		return
	}
	now := metav1.Now().Rfc3339Copy()
	ready, state := corev1.ConditionTrue, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
	var last corev1.ContainerState
	if !healthy {
		ready, state = corev1.ConditionFalse, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		last.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", FinishedAt: now}
	}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &now, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: now},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: now},
	}}
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: healthy, State: state, LastTerminationState: last,
		})
	}
}

// Admit fills in what a cluster adds to a client's object.
func (c *Cluster) Admit(obj store.Object) {
	switch obj := obj.(type) {
	case *corev1.Namespace:
		obj.Status.Phase = cmp.Or(obj.Status.Phase, corev1.NamespaceActive)
		if obj.Name != "" {
			metav1.SetMetaDataLabel(&obj.ObjectMeta, corev1.LabelMetadataName, obj.Name)
		}
	case *corev1.Secret:
		for key, text := range obj.StringData {
			if obj.Data == nil {
				obj.Data = map[string][]byte{}
			}
			obj.Data[key] = []byte(text)
		}
		obj.Type, obj.StringData = cmp.Or(obj.Type, corev1.SecretTypeOpaque), nil
	case *corev1.Pod:
		podinfo.Default(obj, nil, nil)
		obj.Spec.SchedulerName = cmp.Or(obj.Spec.SchedulerName, corev1.DefaultSchedulerName)
		obj.Status.Phase = cmp.Or(obj.Status.Phase, corev1.PodPending)
	}
}

// Evict deletes a pod, unless a PodDisruptionBudget forbids it.
func (c *Cluster) Evict(key store.Key, options metav1.DeleteOptions) error {
	c.mu.Lock() // two evictions must not spend the same allowance
	defer c.mu.Unlock()
	obj, err := c.Store.Get(key)
	if err != nil {
		return err
	}
	for _, budget := range c.Store.List(store.Selection{Kind: store.Budgets, Namespace: key.Namespace}) {
		if err := c.checkBudget(budget.(*policyv1.PodDisruptionBudget), obj.(*corev1.Pod)); err != nil {
			return err
		}
	}
	_, err = c.Store.Delete(key, options)
	return err
}

// checkBudget takes the number of pods that a budget selects as the expected number, as no controller runs here.
func (c *Cluster) checkBudget(budget *policyv1.PodDisruptionBudget, victim *corev1.Pod) error {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("PodDisruptionBudget %s: selector: %v", budget.Name, err))
	}
	if !selector.Matches(labels.Set(victim.Labels)) || !podinfo.IsReady(victim) || victim.DeletionTimestamp != nil {
		return nil
	}
	pods := c.Store.List(store.Selection{Kind: store.Pods, Namespace: budget.Namespace, Labels: selector})
	needed, err := neededPods(budget.Spec, len(pods))
	if err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("PodDisruptionBudget %s: %v", budget.Name, err))
	}
	healthy := slices.DeleteFunc(pods, func(pod store.Object) bool {
		return pod.GetDeletionTimestamp() != nil || !podinfo.IsReady(pod.(*corev1.Pod))
	})
	if len(healthy) > needed {
		return nil
	}
	why := fmt.Sprintf("PodDisruptionBudget %s needs %d healthy pods, and has %d", budget.Name, needed, len(healthy))
	refusal := apierrors.NewTooManyRequests(why, 0)
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: why}}
	return refusal
}

func neededPods(spec policyv1.PodDisruptionBudgetSpec, total int) (int, error) {
	if spec.MaxUnavailable != nil {
		spare, err := intstr.GetScaledValueFromIntOrPercent(spec.MaxUnavailable, total, true)
		return total - spare, err
	}
	return intstr.GetScaledValueFromIntOrPercent(cmp.Or(spec.MinAvailable, &intstr.IntOrString{}), total, true)
}
