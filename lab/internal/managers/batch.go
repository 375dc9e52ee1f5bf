package managers

import (
	"fmt"
	"reflect"

	"k8s.io/kubernetes/pkg/kubelet/checkpointmanager"
)

// BatchWrites has each state file written once at the end of a call, where the
// managers would write it several times on the way. That about halves the cost
// of an admission, and suits a caller that reads the files only between calls.
// It lasts until the next Restart or Reboot.
func (k *Kubelet) BatchWrites() error {
	m, done := k.change()
	defer done()
	if m.batches != nil {
		return nil
	}
	for _, owner := range []any{m.cpu.State(), m.memory.State(), m.devices} {
		// The managers offer no way to choose their store.
		field := reflect.ValueOf(owner).Elem().FieldByName("checkpointManager")
		if !field.IsValid() || field.Type() != reflect.TypeFor[checkpointmanager.CheckpointManager]() {
			return fmt.Errorf("%T no longer has a checkpointManager", owner)
		}
		store := (*checkpointmanager.CheckpointManager)(field.Addr().UnsafePointer())
		b := &batch{CheckpointManager: *store}
		*store, m.batches = b, append(m.batches, b)
	}
	return nil
}

// batch keeps back all but the last of one manager's checkpoints.
type batch struct {
	checkpointmanager.CheckpointManager
	name    string
	pending checkpointmanager.Checkpoint
}

func (b *batch) CreateCheckpoint(name string, checkpoint checkpointmanager.Checkpoint) error {
	b.name, b.pending = name, checkpoint
	return nil
}

func (b *batch) flush() {
	if b.pending != nil {
		_ = b.CheckpointManager.CreateCheckpoint(b.name, b.pending) // the managers, too, carry on after a failed write
		b.pending = nil
	}
}
