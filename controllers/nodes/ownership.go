package nodes

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	kubeletapis "k8s.io/kubelet/pkg/apis"
)

// kubeletLabels are the host name, zone and the like. They are the kubelet's, whoever wrote them last.
var kubeletLabels = sets.New(kubeletapis.KubeletLabels()...)

// labelPlan is one server-side apply. The API server removes a label of ours that it leaves out, unless another writer has set that too.
type labelPlan struct {
	apply map[string]string
	// owned are the keys of the last apply that are still ours.
	owned sets.Set[string]
	// foreign are the wanted labels for which another writer has set another value.
	foreign []string
	// missing are the keys of wanted labels that are absent, and may not be added.
	missing []string
}

// planLabels brings a Node as near to want as it can without touching what others have set.
// A label whose value is mistyped keeps its last one, since losing a label can take a node out of its group.
func planLabels(node *corev1.Node, want map[string]string, mistyped []string, mayAdd func(key string) bool) labelPlan {
	ours, theirs := labelOwners(node)
	plan := labelPlan{apply: map[string]string{}, owned: ours}
	for key, value := range node.Labels {
		if ours.Has(key) && (kubeletLabels.Has(key) || slices.Contains(mistyped, key)) {
			plan.apply[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(want)) {
		have, present := node.Labels[key]
		switch {
		case !present && !mayAdd(key):
			plan.missing = append(plan.missing, key)
		case !present, ours.Has(key) && (have == want[key] || (!theirs.Has(key) && !kubeletLabels.Has(key))):
			plan.apply[key] = want[key]
		case have != want[key]:
			plan.foreign = append(plan.foreign, key+"="+want[key])
		}
	}
	return plan
}

func (p labelPlan) isDone(node *corev1.Node) bool {
	return p.owned.Equal(sets.KeySet(p.apply)) && len(changedLabels(node.Labels, p.apply)) == 0
}

// changedLabels lists the wanted labels that are absent or differ, as kubectl label takes them.
func changedLabels(have, want map[string]string) (changes []string) {
	for key, value := range want {
		if old, present := have[key]; !present || old != value {
			changes = append(changes, key+"="+value)
		}
	}
	slices.Sort(changes)
	return changes
}

// labelFields is the part of an entry of managedFields that is about labels.
type labelFields struct {
	Metadata struct {
		Labels map[string]struct{} `json:"f:labels"`
	} `json:"f:metadata"`
}

func labelFieldsOf(entry *metav1.ManagedFieldsEntry) (fields labelFields) {
	if entry.FieldsV1 != nil {
		_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) // the API server wrote it
	}
	return fields
}

// labelOwners returns the keys that we have applied, and those that others have written. A key can be in both, or in neither.
func labelOwners(node *corev1.Node) (ours, theirs sets.Set[string]) {
	ours, theirs = sets.New[string](), sets.New[string]()
	for _, entry := range node.ManagedFields {
		owner := theirs
		if entry.Manager == component && entry.Operation == metav1.ManagedFieldsOperationApply {
			owner = ours
		}
		for field := range labelFieldsOf(&entry).Metadata.Labels {
			if key, isKey := strings.CutPrefix(field, "f:"); isKey {
				owner.Insert(key)
			}
		}
	}
	return ours, theirs
}

// labelEntries cuts managedFields down to what labelOwners reads.
func labelEntries(entries []metav1.ManagedFieldsEntry) (cut []metav1.ManagedFieldsEntry) {
	for _, entry := range entries {
		if fields := labelFieldsOf(&entry); len(fields.Metadata.Labels) > 0 {
			raw, _ := json.Marshal(fields) // it has only strings
			cut = append(cut, metav1.ManagedFieldsEntry{Manager: entry.Manager, Operation: entry.Operation, FieldsV1: metav1.NewFieldsV1(string(raw))})
		}
	}
	return cut
}
