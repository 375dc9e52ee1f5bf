package snapshottest

import (
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	nropv1 "github.com/nearside-operator/nearside/api/nodetopology/v1"
)

// Pod builds a pod of namespace "default", an hour old, for Nearside's scheduler.
type Pod struct{ *corev1.Pod }

// NewPod makes Guaranteed containers from texts such as "app 4 memory=2Gi": a name,
// CPUs, and other limits. Memory defaults to 1Gi. A name that begins with "init" makes an init container.
func NewPod(name string, containers ...string) Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, UID: uidOf(name), Labels: map[string]string{}, CreationTimestamp: metav1.NewTime(Now.Add(-time.Hour)),
		},
		Spec:   corev1.PodSpec{SchedulerName: nropv1.DefaultSchedulerName},
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	for _, text := range containers {
		words := strings.Fields(text)
		limits := corev1.ResourceList{"cpu": resource.MustParse(words[1]), "memory": resource.MustParse("1Gi")}
		for _, word := range words[2:] {
			name, amount, _ := strings.Cut(word, "=")
			limits[corev1.ResourceName(name)] = resource.MustParse(amount)
		}
		list := &pod.Spec.Containers
		if strings.HasPrefix(words[0], "init") {
			list = &pod.Spec.InitContainers
		}
		*list = append(*list, corev1.Container{Name: words[0], Resources: corev1.ResourceRequirements{Limits: limits, Requests: limits.DeepCopy()}})
		pod.Status.QOSClass = corev1.PodQOSGuaranteed
	}
	return Pod{pod}
}

// Pinned has one container, "app", with that many CPUs.
func Pinned(name string, cpus int) Pod { return NewPod(name, "app "+strconv.Itoa(cpus)) }

// Replica is a Pinned pod of a ReplicaSet of the same name, labelled app=name.
func Replica(name string, cpus int) Pod {
	return Pinned(name, cpus).OwnedBy("ReplicaSet", name).Label("app", name)
}

// With applies any change.
func (p Pod) With(change func(*corev1.Pod)) Pod {
	change(p.Pod)
	return p
}

// Label adds a label.
func (p Pod) Label(key, value string) Pod {
	p.Labels[key] = value
	return p
}

// OwnedBy gives the pod a controller.
func (p Pod) OwnedBy(kind, name string) Pod {
	p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, UID: uidOf(name), Controller: new(true)}}
	return p
}

// Scheduler names another scheduler.
func (p Pod) Scheduler(name string) Pod {
	p.Spec.SchedulerName = name
	return p
}

// Aged sets how long ago the pod was made, and bound if it is.
func (p Pod) Aged(age time.Duration) Pod {
	p.CreationTimestamp = metav1.NewTime(Now.Add(-age))
	return p
}

// Deleted marks the pod as terminating.
func (p Pod) Deleted() Pod {
	p.DeletionTimestamp = new(metav1.NewTime(Now))
	return p
}

// Failed ends the pod with the kubelet's reason.
func (p Pod) Failed(reason string) Pod {
	p.Status.Phase, p.Status.Reason = corev1.PodFailed, reason
	return p
}

// On binds the pod. Unless it has failed, it is then running and ready.
func (p Pod) On(node string) Pod {
	p.Spec.NodeName = node
	if p.Status.Phase == corev1.PodPending {
		p.Status.Phase, p.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return p
}

// Apart keeps the pod out of the domains that have a pod labelled app=name.
func (p Pod) Apart(name, topologyKey string) Pod {
	p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: termFor(name, topologyKey)}}
	return p
}

// Near keeps the pod in the domains that have a pod labelled app=name.
func (p Pod) Near(name, topologyKey string) Pod {
	p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: termFor(name, topologyKey)}}
	return p
}

// Spread keeps the pods with this one's app label within one of each other over the domains.
func (p Pod) Spread(topologyKey string) Pod {
	p.Spec.TopologySpreadConstraints = append(p.Spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
		MaxSkew: 1, TopologyKey: topologyKey, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: App(p.Labels["app"]),
	})
	return p
}

// App selects the pods labelled app=name.
func App(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
}

func termFor(name, topologyKey string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{TopologyKey: topologyKey, LabelSelector: App(name)}}
}
