// Package node is a lab node: the kubelet's own resource managers over a made-up
// machine, joined to a real API server. It admits or fails the pods bound to it.
// Containers of Nearside's programs run as host processes; any other container
// holds its resources and runs nothing, unless a [StandIn] plays it.
package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/lab/internal/assets"
	"github.com/nearside-operator/nearside/lab/internal/controlplane"
	"github.com/nearside-operator/nearside/lab/internal/managers"
)

// Spec describes a node.
type Spec struct {
	Name    string
	Labels  map[string]string
	Taints  []corev1.Taint
	Machine managers.Machine
	Devices map[string][]managers.Device
	DRA     []machine.DRAPool
	Config  *v1beta1.KubeletConfiguration
	Host    machine.Host
	// Adopted says that the Node exists already. Its labels, taints and provider ID are then left as they are.
	Adopted bool
	// Images has the directory that holds the programs of an image. Any other image runs those of this checkout.
	Images map[string]string
}

const kubeletRoot = "/var/lib/kubelet"

// Node is one lab node.
type Node struct {
	Spec
	Kubelet *managers.Kubelet
	// Root is the directory that stands for the node's file system.
	Root string

	cluster     *controlplane.ControlPlane
	client      kubernetes.Interface
	address     string
	port        uint16
	certificate controlplane.SelfSigned
	// object is the Node as last read or written.
	object atomic.Pointer[corev1.Node]

	// up is shut while the kubelet is stopped.
	up       gate
	programs map[Program]*gate
	standIn  atomic.Pointer[StandIn]
	drivers  drivers

	// lifecycle makes starts and stops serial, and guards the three functions below.
	lifecycle   sync.Mutex
	stopServer  func()
	stopKubelet func()
	markUp      func()

	mu      sync.Mutex
	workers map[types.UID]*worker
	running sync.WaitGroup
}

// New prepares a node, which joins the cluster with Start.
func New(cluster *controlplane.ControlPlane, spec Spec) (*Node, error) {
	// The name is left out of the path, which must stay short enough for a socket.
	root, err := os.MkdirTemp(cluster.Dir, "n")
	if err != nil {
		return nil, err
	}
	n := &Node{
		Spec: spec, Root: root, cluster: cluster, client: cluster.Clientset, address: cluster.NewAddress(),
		programs: map[Program]*gate{standInProgram: {}}, workers: map[types.UID]*worker{},
	}
	for _, program := range Programs {
		n.programs[program] = &gate{}
	}
	n.markUp = n.up.shut()
	if n.Kubelet, err = managers.New(spec.Machine, spec.Config, filepath.Join(root, kubeletRoot)); err == nil {
		err = errors.Join(spec.Machine.WriteSysfs(filepath.Join(root, "sys")), n.writeHost())
	}
	for resource, devices := range spec.Devices {
		if err == nil {
			err = n.Kubelet.SetDevices(resource, devices)
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("node %s: %w", spec.Name, err), os.RemoveAll(root))
	}
	return n, nil
}

// Start registers the node and begins to admit pods. The context bounds only the start.
func (n *Node) Start(ctx context.Context) (err error) {
	n.lifecycle.Lock()
	defer n.lifecycle.Unlock()
	if n.port, n.stopServer, err = n.cluster.ServeTLS(ctx, n.address, n.handler(), n.certificate.Present); err != nil {
		return err
	}
	if err := n.register(ctx); err != nil {
		return fmt.Errorf("registering node %s: %w", n.Name, err)
	}
	if err := n.SetDRADevices(ctx, n.DRA); err != nil {
		return err
	}
	return n.startKubelet(ctx)
}

// Stop kills the node's processes and removes its files. Its API objects stay.
func (n *Node) Stop() error {
	n.Kubelet.Abandon()
	n.StopKubelet()
	for _, w := range n.allWorkers() {
		w.abandon()
	}
	n.running.Wait()
	n.lifecycle.Lock()
	defer n.lifecycle.Unlock()
	if n.stopServer != nil {
		n.stopServer()
	}
	return os.RemoveAll(n.Root)
}

func (n *Node) register(ctx context.Context) error {
	version, err := assets.KubernetesVersion()
	if err != nil {
		return err
	}
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: map[string]string{
			corev1.LabelHostname: n.Name, corev1.LabelOSStable: n.Host.OSName(), corev1.LabelArchStable: runtime.GOARCH,
		}},
		Spec: corev1.NodeSpec{Taints: n.Taints},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.address}, {Type: corev1.NodeHostName, Address: n.Name}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(n.port)}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion: version, OperatingSystem: n.Host.OSName(), Architecture: runtime.GOARCH,
				OSImage: "Nearside lab", ContainerRuntimeVersion: "lab://" + version[1:],
			},
		},
	}
	maps.Copy(object.Labels, n.Labels)
	n.fillStatus(&object.Status, corev1.ConditionTrue)
	if n.Adopted {
		return n.writeStatus(ctx, func(status *corev1.NodeStatus) { *status = object.Status })
	}
	if object, err = n.client.CoreV1().Nodes().Create(ctx, object, metav1.CreateOptions{}); err == nil {
		n.object.Store(object)
	}
	return err
}

// fillStatus sets what can change. There is no heartbeat, since no controller here looks for one.
func (n *Node) fillStatus(status *corev1.NodeStatus, ready corev1.ConditionStatus) {
	capacity, allocatable := n.Kubelet.Resources()
	// Extended resources that someone else has set are kept.
	for name, amount := range status.Capacity {
		if _, ours := capacity[name]; !ours {
			capacity[name], allocatable[name] = amount, amount
		}
	}
	status.Capacity, status.Allocatable = capacity, allocatable
	if len(status.Conditions) > 0 && status.Conditions[0].Status == ready {
		return
	}
	condition := corev1.NodeCondition{Type: corev1.NodeReady, Status: ready, Reason: "KubeletReady", LastTransitionTime: metav1.Now()}
	if ready != corev1.ConditionTrue {
		condition.Reason = "Rebooting"
	}
	status.Conditions = []corev1.NodeCondition{condition}
}

func (n *Node) updateStatus(ctx context.Context, ready corev1.ConditionStatus) error {
	return n.writeStatus(ctx, func(status *corev1.NodeStatus) { n.fillStatus(status, ready) })
}

func (n *Node) writeStatus(ctx context.Context, change func(*corev1.NodeStatus)) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := n.client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		change(&object.Status)
		if object, err = n.client.CoreV1().Nodes().UpdateStatus(ctx, object, metav1.UpdateOptions{}); err == nil {
			n.object.Store(object)
		}
		return err
	})
}

// objectFor returns the Node against which to judge a pod. It is read again if its labels matter.
func (n *Node) objectFor(ctx context.Context, pod *corev1.Pod) *corev1.Node {
	if len(pod.Spec.NodeSelector) > 0 || pod.Spec.Affinity != nil {
		if object, err := n.client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{}); err == nil {
			return object
		}
	}
	return n.object.Load()
}
