package exporterbench

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/numa"
)

const stepTimeout = time.Minute

// sighting is the first report that lists a pod.
type sighting struct {
	uid types.UID
	at  time.Time
}

// fill has the node admit pods back to back, and waits after each burst until all are reported.
func (b *bench) fill(ctx context.Context) error {
	reports, err := b.Client.Watch(ctx, &v1alpha2.NodeResourceTopologyList{})
	if err != nil {
		return err
	}
	defer reports.Stop()
	sightings := make(chan sighting, podCount+replaced)
	go sight(reports, sightings)

	var pods []*corev1.Pod
	admitted := map[types.UID]time.Time{}
	for i := range podCount + replaced {
		if i >= podCount {
			if err := b.Client.Delete(ctx, pods[i-podCount], client.GracePeriodSeconds(0)); err != nil {
				return err
			}
		}
		pod := workload(b.node.Name, i)
		at, err := b.admit(ctx, pod)
		if err != nil {
			return fmt.Errorf("admitting pod %d: %w", i, err)
		}
		pods, admitted[pod.UID] = append(pods, pod), at
		if len(pods)%burstSize == 0 {
			if err := b.collect(sightings, admitted); err != nil {
				return err
			}
		}
	}
	return nil
}

// admit returns the last moment at which the pod was known to hold nothing, so no delay is understated.
func (b *bench) admit(ctx context.Context, pod *corev1.Pod) (time.Time, error) {
	before := time.Now()
	if err := b.Client.Create(ctx, pod); err != nil {
		return before, err
	}
	err := wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, stepTimeout, true, func(context.Context) (bool, error) {
		now := time.Now()
		if b.node.Kubelet.Placement(pod.UID)[pod.Spec.Containers[0].Name].CPUs.Size() > 0 {
			return true, nil
		}
		before = now
		return false, nil
	})
	return before, err
}

// collect turns the times of admission into delays.
func (b *bench) collect(sightings <-chan sighting, admitted map[types.UID]time.Time) error {
	for len(admitted) > 0 {
		select {
		case s, open := <-sightings:
			if !open {
				return errors.New("the API server ended the watch on the report")
			}
			b.delays = append(b.delays, s.at.Sub(admitted[s.uid]))
			delete(admitted, s.uid)
		case <-time.After(stepTimeout):
			return fmt.Errorf("%d admitted pods are in no exact report after %s", len(admitted), stepTimeout)
		}
	}
	return nil
}

func sight(reports watch.Interface, sightings chan<- sighting) {
	defer close(sightings)
	seen := map[types.UID]bool{}
	for event := range reports.ResultChan() {
		now := time.Now()
		object, ok := event.Object.(*v1alpha2.NodeResourceTopology)
		if !ok {
			return
		}
		report, err := numa.Decode(object)
		if err != nil || report.Inexact != "" {
			continue
		}
		for _, pod := range report.Pods {
			if !seen[pod.UID] {
				seen[pod.UID] = true
				sightings <- sighting{pod.UID, now}
			}
		}
	}
}

// workload has about the bulk of a real pod. Every third one also takes a device.
func workload(nodeName string, i int) *corev1.Pod {
	limits := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1536Mi")}
	if i%3 == 0 {
		limits[nic] = resource.MustParse("1")
	}
	container := corev1.Container{Name: "workload", Image: "example.com/workload:1", Resources: corev1.ResourceRequirements{Limits: limits}}
	for v := range 30 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprintf("SETTING_%d", v), Value: strings.Repeat("x", 60)})
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceDefault, GenerateName: "workload-5d9c7b6f48-",
			Annotations: map[string]string{"example.com/network-status": strings.Repeat("x", 2000)},
		},
		Spec: corev1.PodSpec{NodeName: nodeName, Containers: []corev1.Container{container}},
	}
}
