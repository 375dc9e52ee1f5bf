package cloud

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
	"github.com/nearside-operator/nearside/internal/numa"
)

// Machine says what a machine is, and which of its parts have started.
type Machine struct {
	// Name is also that of its node and its etcd member.
	Name string
	// Version is that of Kubernetes. It may be empty.
	Version      string
	ControlPlane bool
	// Shape is nil for a small machine that publishes no topology.
	Shape  *infrav1.Shape
	Faults infrav1.Faults
	// FailureDomain may be empty.
	FailureDomain string

	Node, Etcd, APIServer bool
}

// machine is the record of a machine in a cluster.
type machine struct {
	Machine
	// hardware is worked out once, since a shape does not change.
	hardware *Hardware
	// registered is set once the Node has been made. Like a kubelet, we do not make it twice.
	registered bool
	// errorsDue adds up the API server's error percentage, request by request.
	errorsDue int32
}

func (c *Cluster) run(spec Machine) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.machines[spec.Name]
	if m == nil {
		m = &machine{}
		c.machines[spec.Name] = m
	}
	spec.Node, spec.Etcd, spec.APIServer = spec.Node || m.Node, spec.Etcd || m.Etcd, spec.APIServer || m.APIServer
	m.Machine = spec
	if m.ControlPlane && !slices.Contains(c.controlPlane, m) {
		c.controlPlane = append(c.controlPlane, m)
	}
	if !m.Node {
		return nil
	}
	if m.hardware == nil {
		m.hardware, _ = HardwareOf(m.Shape, m.Version) // the reconciler reports a shape that is not valid
	}
	if m.APIServer && !c.facts.Installed {
		if err := c.install(m.Version); err != nil {
			return err
		}
	}
	return c.runKubelet(m)
}

func (c *Cluster) runKubelet(m *machine) error {
	starting := !m.registered
	if starting {
		if _, err := c.Store.Create(m.newNode(c.Key.Namespace), store.Derived); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	node, err := change(c.Store, nodeKey(m.Name), store.Derived, m.reportHealth)
	if apierrors.IsNotFound(err) { // a client has deleted it
		return nil
	}
	if err != nil {
		return err
	}
	m.registered = true
	_, err = c.Store.Get(topologyKey(m.Name))
	if starting || err != nil && m.hardware.report != nil {
		if err := c.publishTopology(m, node); err != nil {
			return err
		}
		c.syncNodes([]string{m.Name}, c.podsOn(m.Name))
	}
	return c.runStaticPods(m, node)
}

// publishTopology keeps a report that came from a checkpoint, since only that says in which zones the pods are.
func (c *Cluster) publishTopology(m *machine, node *corev1.Node) error {
	_, err := change(c.Store, topologyKey(m.Name), store.Derived, func(saved store.Object) { saved.SetOwnerReferences(ownedBy(node)) })
	if !apierrors.IsNotFound(err) {
		return err
	}
	if m.hardware.report == nil {
		return nil
	}
	idle := *m.hardware.report
	idle.Node = m.Name
	topology, err := numa.Encode(&idle)
	if err != nil {
		return err
	}
	topology.OwnerReferences = ownedBy(node)
	_, err = c.Store.Create(topology, store.Derived)
	return err
}

func (c *Cluster) stop(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.machines[name]
	delete(c.machines, name)
	c.controlPlane = slices.DeleteFunc(c.controlPlane, func(other *machine) bool { return other == m })
	if i := slices.Index(c.facts.Removed, name); i >= 0 {
		c.facts.Removed = slices.Delete(c.facts.Removed, i, i+1)
		c.facts.changes++
	}
	c.deleteNode(name)
}

// deleteNode also does the work of the pod garbage collector.
func (c *Cluster) deleteNode(name string) {
	for _, pod := range c.podsOn(name) {
		_, _ = c.Store.Delete(store.KeyOf(pod), metav1.DeleteOptions{}) // fails only if it is gone
	}
	_, _ = c.Store.Delete(nodeKey(name), metav1.DeleteOptions{}) // likewise
	_, _ = c.Store.Delete(topologyKey(name), metav1.DeleteOptions{})
}

func (c *Cluster) podsOn(node string) []store.Object {
	return c.Store.List(store.Selection{Kind: store.Pods, Fields: fields.OneTermEqualSelector("spec.nodeName", node)})
}

func topologyKey(name string) store.Key { return store.Key{Kind: store.Topologies, Name: name} }

func nodeKey(name string) store.Key { return store.Key{Kind: store.Nodes, Name: name} }

func ownedBy(node *corev1.Node) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}}
}

// change edits an object of a known type.
func change[T store.Object](s *store.Store, key store.Key, mode store.Mode, edit func(T)) (T, error) {
	obj, err := s.Update(key, mode, func(obj store.Object) (store.Object, error) {
		edit(obj.(T))
		return obj, nil
	})
	typed, _ := obj.(T) // nil after an error
	return typed, err
}
