package managers

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/kubelet/cm/containermap"
)

// podList holds the pods that the kubelet knows, in order of arrival.
type podList struct {
	mu        sync.Mutex
	entries   []podEntry
	listEnded bool
}

type podEntry struct {
	pod     *corev1.Pod
	ended   bool
	started []string
}

func (l *podList) index(uid types.UID) int {
	return slices.IndexFunc(l.entries, func(e podEntry) bool { return e.pod.UID == uid })
}

// add makes a pod active.
func (l *podList) add(pod *corev1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := l.index(pod.UID); i >= 0 {
		l.entries[i].pod, l.entries[i].ended = pod, false
		return
	}
	l.entries = append(l.entries, podEntry{pod: pod})
}

// update changes an active pod's entry and returns the pod, or nil if there is none.
func (l *podList) update(uid types.UID, change func(*podEntry)) *corev1.Pod {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := l.index(uid)
	if i < 0 || l.entries[i].ended {
		return nil
	}
	change(&l.entries[i])
	return l.entries[i].pod
}

func (l *podList) get(uid types.UID) *corev1.Pod { return l.update(uid, func(*podEntry) {}) }

func (l *podList) started(uid types.UID) (names []string) {
	l.update(uid, func(e *podEntry) { names = e.started })
	return names
}

func (l *podList) remove(uid types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := l.index(uid); i >= 0 {
		l.entries = slices.Delete(l.entries, i, i+1)
	}
}

func (l *podList) matching(keep func(podEntry) bool) []*corev1.Pod {
	l.mu.Lock()
	defer l.mu.Unlock()
	pods := make([]*corev1.Pod, 0, len(l.entries))
	for _, entry := range l.entries {
		if keep(entry) {
			pods = append(pods, entry.pod)
		}
	}
	return pods
}

func (l *podList) active() []*corev1.Pod {
	return l.matching(func(e podEntry) bool { return !e.ended })
}

// containers lists the started containers, as a container runtime would.
func (l *podList) containers() containermap.ContainerMap {
	l.mu.Lock()
	defer l.mu.Unlock()
	containers := containermap.NewContainerMap()
	for _, entry := range l.entries {
		for _, name := range entry.started {
			containers.Add(string(entry.pod.UID), name, containerID(entry.pod, name))
		}
	}
	return containers
}

func (l *podList) copyFrom(other *podList) {
	other.mu.Lock()
	defer other.mu.Unlock()
	l.listEnded = other.listEnded
	for _, entry := range other.entries {
		entry.started = slices.Clone(entry.started)
		l.entries = append(l.entries, entry)
	}
}

// GetActivePods gives the pod-resources server the pods to list.
func (l *podList) GetActivePods() []*corev1.Pod {
	return l.matching(func(e podEntry) bool { return !e.ended || l.listEnded })
}

// GetPods gives the pod-resources server every pod, ended or not.
func (l *podList) GetPods() []*corev1.Pod { return l.matching(func(podEntry) bool { return true }) }

// GetPodByName gives the pod-resources server the latest pod of a name.
func (l *podList) GetPodByName(namespace, name string) (*corev1.Pod, bool) {
	pods := l.matching(func(e podEntry) bool { return e.pod.Namespace == namespace && e.pod.Name == name })
	if len(pods) == 0 {
		return nil, false
	}
	return pods[len(pods)-1], true
}

func containerID(pod *corev1.Pod, container string) string { return string(pod.UID) + "-" + container }
