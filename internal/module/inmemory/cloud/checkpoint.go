package cloud

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
	"github.com/nearside-operator/nearside/internal/module/inmemory/store"
)

// A checkpoint is a gzip stream of JSON values: a header, and then the store's durable objects.
const (
	checkpointFormat = 1
	// MaxCheckpointBytes lets one fit in a Secret.
	MaxCheckpointBytes = 1000 << 10
)

// ErrTooLarge means that a cluster's state is past MaxCheckpointBytes.
var ErrTooLarge = fmt.Errorf("what clients have written takes more than %d KiB when compressed", MaxCheckpointBytes>>10)

// facts are the state that neither the store nor the machines' objects can restore.
type facts struct {
	// Installed is set once kubeadm's objects have been made.
	Installed bool `json:"installed,omitempty"`
	// Leader and Removed name the machines of etcd members.
	Leader  string   `json:"leader,omitempty"`
	Term    uint64   `json:"term,omitempty"`
	Removed []string `json:"removed,omitempty"`

	changes uint64
}

type header struct {
	Format int   `json:"format"`
	Facts  facts `json:"facts"`
}

// revision identifies a state of a cluster.
type revision struct{ store, facts uint64 }

func (c *Cluster) revision() revision { return revision{c.Store.DurableVersion(), c.facts.changes} }

// Unsaved reports whether the cluster has changed in a way that only a checkpoint would preserve.
func (c *Cluster) Unsaved() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.saved == nil || c.revision() != *c.saved
}

// Save hands a checkpoint to keep. After ErrTooLarge the cluster counts as saved until it changes again.
func (c *Cluster) Save(keep func(checkpoint []byte) error) error {
	c.mu.Lock()
	current, head := c.revision(), header{checkpointFormat, c.facts}
	head.Facts.Removed = slices.Clone(head.Facts.Removed)
	c.mu.Unlock()

	checkpoint, err := encode(head, c.Store.Export())
	if err == nil {
		err = keep(checkpoint)
	}
	if err == nil || errors.Is(err, ErrTooLarge) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.saved = &current
	}
	return err
}

func encode(head header, objects []store.Object) ([]byte, error) {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	encoder := json.NewEncoder(compressor)
	err := encoder.Encode(head)
	for i := 0; i < len(objects) && err == nil && packed.Len() <= MaxCheckpointBytes; i++ {
		err = encoder.Encode(objects[i])
	}
	if err := errors.Join(err, compressor.Close()); err != nil {
		return nil, err
	}
	if packed.Len() > MaxCheckpointBytes {
		return nil, ErrTooLarge
	}
	return packed.Bytes(), nil
}

// Load reads a checkpoint into a new cluster. Run the machines next, and then call Settle.
func (c *Cluster) Load(checkpoint []byte) error {
	unpacked, err := gzip.NewReader(bytes.NewReader(checkpoint))
	if err != nil {
		return err
	}
	values := json.NewDecoder(io.LimitReader(unpacked, 4*store.MaxBytes))
	var head header
	if err := values.Decode(&head); err != nil {
		return err
	}
	if head.Format != checkpointFormat {
		return fmt.Errorf("it has format %d, and this release reads %d", head.Format, checkpointFormat)
	}
	for err == nil {
		err = c.loadObject(values)
	}
	if err != io.EOF { //nolint:errorlint // only the bare value means a clean end
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.facts = head.Facts
	c.watchPods() // each kubelet looks at its pods when it starts
	c.saved = new(c.revision())
	return nil
}

var deserializer = serializer.NewCodecFactory(store.Scheme).UniversalDeserializer()

func (c *Cluster) loadObject(values *json.Decoder) error {
	var value json.RawMessage
	if err := values.Decode(&value); err != nil {
		return err
	}
	obj, kind, err := deserializer.Decode(value, nil, nil)
	if err != nil {
		return err
	}
	if store.KindOf(obj) == nil {
		return fmt.Errorf("it holds a %s, which is not served", kind.Kind)
	}
	c.Admit(obj.(store.Object)) // an earlier release filled in less
	return c.Store.Import(obj.(store.Object))
}

// Settle removes the Nodes and reports of machines that have gone since the checkpoint was made.
func (c *Cluster) Settle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, obj := range c.Store.List(store.Selection{Kind: store.Nodes}) {
		if node := obj.(*corev1.Node); c.machines[node.Name] == nil && strings.HasPrefix(node.Spec.ProviderID, infrav1.ProviderIDPrefix) {
			c.deleteNode(node.Name)
		}
	}
	for _, topology := range c.Store.List(store.Selection{Kind: store.Topologies}) {
		if c.machines[topology.GetName()] == nil {
			c.deleteNode(topology.GetName())
		}
	}
}
