package demo

import (
	"context"
	_ "embed" // for the workload
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

//go:embed numa.yaml
var workloadFile []byte

// tally is what became of the workload, as the API server tells it.
type tally struct {
	running          int
	waiting, refused []corev1.Pod
}

var inDefault = client.InNamespace(metav1.NamespaceDefault)

// send creates the pods, each kind in a burst once the kind before has been dealt with.
func (d *numaDemo) send(ctx context.Context, scheduler string) (tally, error) {
	for _, kind := range d.workload {
		for i := range *kind.Spec.Replicas {
			pod := &corev1.Pod{Spec: *kind.Spec.Template.Spec.DeepCopy()}
			pod.Namespace, pod.Name, pod.Spec.SchedulerName = metav1.NamespaceDefault, fmt.Sprintf("%s-%d", kind.Name, i), scheduler
			if err := d.lab.Client.Create(ctx, pod); err != nil {
				return tally{}, err
			}
		}
		if _, err := d.settle(ctx); err != nil {
			return tally{}, err
		}
	}
	return d.settle(ctx)
}

// settle waits until each pod runs, was refused, or waits and would be refused by every kubelet.
func (d *numaDemo) settle(ctx context.Context) (t tally, err error) {
	err = d.lab.Await(ctx, "the pods to settle", func(ctx context.Context) (err error) {
		if t, err = d.count(ctx); err != nil {
			return err
		}
		for i := range t.waiting {
			if err := d.lab.FitsNowhere(ctx, &t.waiting[i]); err != nil {
				return err
			}
		}
		return nil
	})
	return t, err
}

func (d *numaDemo) count(ctx context.Context) (t tally, err error) {
	var pods corev1.PodList
	if err := d.lab.Client.List(ctx, &pods, inDefault); err != nil {
		return t, err
	}
	return tallyOf(pods.Items)
}

// tallyOf is an error while a pod is on its way.
func tallyOf(pods []corev1.Pod) (t tally, err error) {
	for _, pod := range pods {
		switch {
		case pod.Status.Phase == corev1.PodRunning:
			t.running++
		case pod.Status.Phase == corev1.PodFailed:
			t.refused = append(t.refused, pod)
		case pod.Spec.NodeName == "" && whyWaiting(&pod) != "":
			t.waiting = append(t.waiting, pod)
		default:
			return t, fmt.Errorf("pod %s is still on its way", pod.Name)
		}
	}
	return t, nil
}

func whyWaiting(pod *corev1.Pod) string {
	if _, c := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled); c != nil && c.Reason == corev1.PodReasonUnschedulable {
		return c.Message
	}
	return ""
}

// clear deletes the workload and waits until it is gone.
func (d *numaDemo) clear(ctx context.Context) error {
	if err := d.lab.Client.DeleteAllOf(ctx, &corev1.Pod{}, inDefault); err != nil {
		return err
	}
	return d.lab.Await(ctx, "the pods to go", func(ctx context.Context) error {
		var pods corev1.PodList
		if err := d.lab.Client.List(ctx, &pods, inDefault); err != nil || len(pods.Items) == 0 {
			return err
		}
		return fmt.Errorf("%d are left", len(pods.Items))
	})
}
