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
func (o owners) podOf(ctx context.Context, b *bed, j job, scheduler string) (pod podBuilder, err error) {
	name := fmt.Sprintf("gpus-%d-cpus-%d", j.gpus, j.cpus)
	pod = newPod(scheduler, container("app", strconv.Itoa(j.cpus), "4Gi", gpu, strconv.Itoa(j.gpus)))
	pod.Labels["workload"] = name
	create := b.createReplicaSet
	if j.gpus > 2 {
		create, pod.Spec.RestartPolicy = b.createJob, corev1.RestartPolicyNever
	}
	if o[name] == nil {
		template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec}
		if o[name], err = create(ctx, name, template); err != nil {
			return pod, err
		}
	}
	pod.OwnerReferences = []metav1.OwnerReference{*o[name]}
	return pod, nil
}

func (b *bed) createReplicaSet(ctx context.Context, name string, template corev1.PodTemplateSpec) (*metav1.OwnerReference, error) {
	set, err := b.Clientset.AppsV1().ReplicaSets(workloadNamespace).Create(ctx, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet")), nil
}

func (b *bed) createJob(ctx context.Context, name string, template corev1.PodTemplateSpec) (*metav1.OwnerReference, error) {
	created, err := b.Clientset.BatchV1().Jobs(workloadNamespace).Create(ctx,
		&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{Template: template}}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return metav1.NewControllerRef(created, batchv1.SchemeGroupVersion.WithKind("Job")), nil
}
