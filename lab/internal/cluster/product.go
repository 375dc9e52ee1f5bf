package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	nearsidev1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
	"github.com/nearside-operator/nearside/internal/operator/platform"
	"github.com/nearside-operator/nearside/internal/testcluster/install"
	"github.com/nearside-operator/nearside/internal/wellknown"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/standin/openshift"
)

// install applies config/default, as a user would, and waits for the manager.
func (l *Lab) install(ctx context.Context) error {
	l.options.logf("Installing Nearside from config/default")
	root, err := assets.Checkout()
	if err != nil {
		return err
	}
	objects, err := install.Render(filepath.Join(root, "config", "default"))
	if err != nil {
		return err
	}
	if err := l.enableModules(ctx, objects); err != nil {
		return err
	}
	if err := install.Apply(ctx, l.Config, l.Client, objects); err != nil {
		return err
	}
	return l.Await(ctx, "the manager", func(ctx context.Context) error {
		var manager appsv1.Deployment
		if err := l.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: wellknown.ManagerName}, &manager); err != nil {
			return err
		}
		if manager.Status.ReadyReplicas == 0 {
			return errors.Join(errors.New("no replica is Ready"), l.podFaults(ctx))
		}
		return nil
	})
}

// podFaults tells why containers in Nearside's namespace are not running.
func (l *Lab) podFaults(ctx context.Context) error {
	var pods corev1.PodList
	faults := []error{l.Client.List(ctx, &pods, client.InNamespace(Namespace))}
	for _, pod := range pods.Items {
		if pod.Spec.NodeName == "" || pod.Status.Reason != "" {
			faults = append(faults, fmt.Errorf("pod %s is %s: %s", pod.Name, pod.Status.Phase, cmp.Or(pod.Status.Message, "not scheduled")))
		}
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if waiting := status.State.Waiting; waiting != nil {
				faults = append(faults, fmt.Errorf("pod %s, container %s: %s: %s", pod.Name, status.Name, waiting.Reason, waiting.Message))
			}
		}
	}
	return errors.Join(faults...)
}

func (l *Lab) configure(ctx context.Context) error {
	l.options.logf("Applying the NUMAResourcesOperator and the NUMAResourcesScheduler")
	if err := errors.Join(l.Client.Create(ctx, l.OperatorResource()), l.Client.Create(ctx, SchedulerResource())); err != nil {
		return err
	}
	if err := l.AwaitOperator(ctx); err != nil {
		return err
	}
	if err := l.AwaitReports(ctx); err != nil {
		return err
	}
	return l.AwaitScheduler(ctx)
}

// OperatorResource returns the resource that covers the fleet, with a node group
// for each pool in the way that is usual on the platform.
func (l *Lab) OperatorResource() *nearsidev1.NUMAResourcesOperator {
	operator := &nearsidev1.NUMAResourcesOperator{ObjectMeta: metav1.ObjectMeta{Name: nearsidev1.OperatorObjectName}}
	for _, pool := range l.options.Fleet.Pools() {
		var group nearsidev1.NodeGroup
		if l.options.Platform == platform.Kubernetes {
			group.Name, group.NodeSelector = pool, &metav1.LabelSelector{MatchLabels: map[string]string{openshift.RoleLabelPrefix + pool: ""}}
		} else {
			group.PoolName = &pool
		}
		if tolerations := l.tolerations(pool); len(tolerations) > 0 {
			group.Config = &nearsidev1.NodeGroupConfig{Tolerations: tolerations}
		}
		operator.Spec.NodeGroups = append(operator.Spec.NodeGroups, group)
	}
	return operator
}

func (l *Lab) tolerations(pool string) []corev1.Toleration {
	var tolerations []corev1.Toleration
	for _, group := range l.options.Fleet {
		for _, taint := range group.Taints {
			toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists}
			if group.PoolName() == pool && !slices.Contains(tolerations, toleration) {
				tolerations = append(tolerations, toleration)
			}
		}
	}
	return tolerations
}

// SchedulerResource returns the resource for Nearside's own scheduler, with preemption on.
func SchedulerResource() *nearsidev1.NUMAResourcesScheduler {
	return &nearsidev1.NUMAResourcesScheduler{
		ObjectMeta: metav1.ObjectMeta{Name: nearsidev1.SchedulerObjectName},
		Spec:       nearsidev1.NUMAResourcesSchedulerSpec{SchedulerName: SchedulerName, PreemptionMode: nearsidev1.Enabled},
	}
}

// AwaitOperator waits until the NUMAResourcesOperator is Available.
func (l *Lab) AwaitOperator(ctx context.Context) error {
	return l.Await(ctx, "the NUMAResourcesOperator", func(ctx context.Context) error {
		var operator nearsidev1.NUMAResourcesOperator
		if err := l.Client.Get(ctx, client.ObjectKey{Name: nearsidev1.OperatorObjectName}, &operator); err != nil {
			return err
		}
		return l.available(ctx, operator.Generation, operator.Status.Conditions)
	})
}

// AwaitScheduler waits until the NUMAResourcesScheduler is Available and a replica leads.
func (l *Lab) AwaitScheduler(ctx context.Context) error {
	return l.Await(ctx, "the NUMAResourcesScheduler", func(ctx context.Context) error {
		var scheduler nearsidev1.NUMAResourcesScheduler
		var lease coordinationv1.Lease
		if err := l.Client.Get(ctx, client.ObjectKey{Name: nearsidev1.SchedulerObjectName}, &scheduler); err != nil {
			return err
		}
		if err := l.available(ctx, scheduler.Generation, scheduler.Status.Conditions); err != nil {
			return err
		}
		if err := l.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: "numa-scheduler-leader"}, &lease); err != nil {
			return err
		}
		if ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
			return errors.New("no replica leads")
		}
		return nil
	})
}

func (l *Lab) available(ctx context.Context, generation int64, conditions []metav1.Condition) error {
	c := meta.FindStatusCondition(conditions, nearsidev1.ConditionAvailable)
	if c != nil && c.Status == metav1.ConditionTrue && c.ObservedGeneration == generation {
		return nil
	}
	state := State(conditions)
	return errors.Join(fmt.Errorf("not Available: %s %s", state.Type, state.Message), l.podFaults(ctx))
}

// State returns the one of Degraded, Progressing and Available that holds, or an empty condition.
func State(conditions []metav1.Condition) metav1.Condition {
	for _, kind := range []string{nearsidev1.ConditionDegraded, nearsidev1.ConditionProgressing, nearsidev1.ConditionAvailable} {
		if meta.IsStatusConditionTrue(conditions, kind) {
			return *meta.FindStatusCondition(conditions, kind)
		}
	}
	return metav1.Condition{}
}
