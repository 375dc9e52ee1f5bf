package bench

import (
	"context"
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// owners stands in for the controllers, which would not send pods one by one. It has the reference for each workload.
type owners map[string]*metav1.OwnerReference

// podOf returns the job's pod. Those of one or two GPUs are replicas of a Deployment for their
// shape, and the larger ones belong to a Job. The scheduler sees a Deployment by its ReplicaSet.
// A shape has a controller for each slot.
func (o owners) podOf(ctx context.Context, b *bed, j job, slot int, scheduler string) (pod podBuilder, err error) {
	name := fmt.Sprint(j.shape(), "-", slot)
	pod = newPod(scheduler, container("app", strconv.Itoa(j.cpus), "4Gi", gpu, strconv.Itoa(j.gpus)))
	pod.Labels["workload"] = j.shape()
	batch := j.gpus > 2
	if batch {
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	}
	switch {
	case o[name] != nil:
	case batch:
		o[name], err = b.createJob(ctx, name, pod.template())
	default:
		o[name], err = b.createReplicaSet(ctx, name, 1, pod)
	}
	if err != nil {
		return pod, err
	}
	pod.OwnerReferences = []metav1.OwnerReference{*o[name]}
	return pod, nil
}

// createReplicaSet also writes the status by which the scheduler knows that no update is under way.
func (b *bed) createReplicaSet(ctx context.Context, name string, replicas int, like podBuilder) (*metav1.OwnerReference, error) {
	sets := b.Clientset.AppsV1().ReplicaSets(like.Namespace)
	set, err := sets.Create(ctx, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: like.Labels}, Template: like.template()},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	set.Status.ObservedGeneration = set.Generation
	_, err = sets.UpdateStatus(ctx, set, metav1.UpdateOptions{})
	return metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet")), err
}

func (b podBuilder) template() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: b.Labels}, Spec: b.Spec}
}

func (b *bed) createJob(ctx context.Context, name string, template corev1.PodTemplateSpec) (*metav1.OwnerReference, error) {
	created, err := b.Clientset.BatchV1().Jobs(workloadNamespace).Create(ctx,
		&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{Template: template}}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return metav1.NewControllerRef(created, batchv1.SchemeGroupVersion.WithKind("Job")), nil
}
