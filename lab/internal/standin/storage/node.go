package storage

import (
	"context"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	stats "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/lab/internal/controlplane"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// StopsLater is the annotation of a pod that keeps running, once deleted, for as long as it has it.
const StopsLater = "lab.nearside.dev/stops-later"

// Node is a stand-in for a kubelet. It reports its pods as running, and serves their volumes' statistics.
// The pod of a Job stays Running until a test gives it an outcome.
type Node struct {
	Name string
	// Requests counts the requests for statistics.
	Requests atomic.Int64
	// Hung makes each of them wait until its sender gives up, or Hung is false again.
	Hung atomic.Bool
	// Caller is who sent the latest.
	Caller atomic.Pointer[string]
	// CertificatePod is the latest pod that has read the certificate.
	CertificatePod atomic.Pointer[corev1.Pod]

	address     string
	root        atomic.Pointer[string]
	certificate controlplane.SelfSigned
	// restarted has the next answer end its connection.
	restarted  atomic.Bool
	stopServer func()
}

// AddNode registers a node with these labels.
func (s *StandIn) AddNode(ctx context.Context, name string, labels map[string]string) (*Node, error) {
	n := &Node{Name: name, address: s.cluster.NewAddress()}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /stats/summary", func(w http.ResponseWriter, r *http.Request) { s.serveSummary(n, w, r) })
	port, stop, err := s.cluster.ServeTLS(ctx, n.address, mux, n.certificate.Present)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	n.stopServer, s.nodes[name] = stop, n
	s.mu.Unlock()
	room := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("256Gi"), corev1.ResourcePods: resource.MustParse("250"),
	}
	_, err = s.cluster.Clientset.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room, NodeInfo: corev1.NodeSystemInfo{BootID: "first"},
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.address}, {Type: corev1.NodeHostName, Address: name}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(port)}},
		},
	}, metav1.CreateOptions{})
	return n, err
}

// run starts a pod on one of the nodes once its claims exist, and lets one that is deleted go.
func (s *StandIn) run(ctx context.Context, pod *corev1.Pod) error {
	s.mu.Lock()
	n := s.nodes[pod.Spec.NodeName]
	s.mu.Unlock()
	pods := s.cluster.Clientset.CoreV1().Pods(pod.Namespace)
	_, lingers := pod.Annotations[StopsLater]
	switch {
	case n == nil:
	case pod.DeletionTimestamp != nil && !lingers:
		options := metav1.NewDeleteOptions(0)
		options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
		return client.IgnoreNotFound(pods.Delete(ctx, pod.Name, *options))
	case pod.Status.Phase == corev1.PodPending && readsCertificate(pod):
		n.readCertificate(pod)
		_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	case pod.Status.Phase == corev1.PodPending:
		if len(s.podStats(pod).VolumeStats) < countClaims(pod) {
			return errLater
		}
		pod.Status.Phase, pod.Status.HostIP, pod.Status.StartTime = corev1.PodRunning, n.address, new(metav1.Now())
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
		_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		return err
	}
	return nil
}

func countClaims(pod *corev1.Pod) (count int) {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			count++
		}
	}
	return count
}

func (s *StandIn) serveSummary(n *Node, w http.ResponseWriter, r *http.Request) {
	n.Requests.Add(1)
	if n.restarted.Swap(false) {
		w.Header().Set("Connection", "close")
	}
	token := r.Header.Get("Authorization")
	s.mu.Lock()
	caller := s.allowed[token]
	s.mu.Unlock()
	if caller == "" {
		caller = node.Authorize(s.cluster.Clientset, w, r, n.Name, "stats")
	}
	if caller == "" {
		return
	}
	s.mu.Lock()
	s.allowed[token] = caller
	s.mu.Unlock()
	n.Caller.Store(&caller)
	if wait.PollUntilContextCancel(r.Context(), 50*time.Millisecond, true, func(context.Context) (bool, error) { return !n.Hung.Load(), nil }) != nil {
		return
	}
	summary := stats.Summary{Node: stats.NodeStats{NodeName: n.Name}}
	pods, _ := s.pods.ByIndex(byNode, n.Name) // the index exists
	for _, object := range pods {
		summary.Pods = append(summary.Pods, s.podStats(object.(*corev1.Pod)))
	}
	_ = json.NewEncoder(w).Encode(&summary) // the caller may have left
}

func (s *StandIn) podStats(pod *corev1.Pod) stats.PodStats {
	all := stats.PodStats{PodRef: stats.PodReference{Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID)}}
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		if claim, err := s.claims.PersistentVolumeClaims(pod.Namespace).Get(v.PersistentVolumeClaim.ClaimName); err == nil {
			all.VolumeStats = append(all.VolumeStats, stats.VolumeStats{
				Name: v.Name, PVCRef: &stats.PVCReference{Namespace: claim.Namespace, Name: claim.Name}, FsStats: s.sample(claim),
			})
		}
	}
	return all
}
