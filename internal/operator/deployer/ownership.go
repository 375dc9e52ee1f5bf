package deployer

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// predecessor is the field manager of the operator that Nearside replaces.
const predecessor = "numaresources-operator"

// amendmentOwner is the field manager of [Helper.Amend].
const amendmentOwner = "nearside-amendment"

// fieldSet is one level of a managedFields entry.
type fieldSet map[string]json.RawMessage

// takeOver makes us the owner of what others wrote into the parts of obj that we define. An apply
// removes only what it owns, so a predecessor's container or a rule added by hand would linger.
func (h *Helper) takeOver(ctx context.Context, obj client.Object, intent *unstructured.Unstructured) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live := blank(obj)
		if err := h.server.Get(ctx, client.ObjectKeyFromObject(obj), live); err != nil {
			return client.IgnoreNotFound(err)
		}
		before := blank(obj)
		overwrite(before, live)
		if changed, err := reassign(live, intent); err != nil || !changed {
			return err
		}
		return h.client.Patch(ctx, live, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
}

// reassign rewrites the managedFields of live. When we first meet an object, every writer gives
// way; after that, only people and the predecessor do, so that we never fight a controller.
// Labels, annotations and finalizers stay with whoever set them.
func reassign(live client.Object, intent *unstructured.Unstructured) (changed bool, err error) {
	const yielded = "nearside-takeover"
	adopting := !slices.ContainsFunc(live.GetManagedFields(), isOurs)
	var entries []metav1.ManagedFieldsEntry
	var taken []metav1.ManagedFieldsEntry
	for _, entry := range live.GetManagedFields() {
		if isOurs(entry) || entry.Subresource != "" || (!adopting && !yields(live, entry)) {
			entries = append(entries, entry)
			continue
		}
		ours, theirs, err := split(entry, intent)
		if err != nil {
			return false, err
		}
		if len(ours) > 0 {
			taken = append(taken, metav1.ManagedFieldsEntry{
				Manager: yielded, Operation: metav1.ManagedFieldsOperationUpdate,
				APIVersion: intent.GetAPIVersion(), FieldsType: entry.FieldsType, FieldsV1: ours.encode(),
			})
		}
		if len(theirs) > 0 {
			entry.FieldsV1 = theirs.encode()
			entries = append(entries, entry)
		}
	}
	if len(taken) == 0 {
		return false, nil
	}
	live.SetManagedFields(entries)
	for _, entry := range taken {
		live.SetManagedFields(append(live.GetManagedFields(), entry))
		if err := csaupgrade.UpgradeManagedFields(live, sets.New(yielded), FieldOwner); err != nil {
			return false, err
		}
	}
	return true, nil
}

// split separates the fields of an entry that are ours to decide from the rest.
func split(entry metav1.ManagedFieldsEntry, intent *unstructured.Unstructured) (ours, theirs fieldSet, err error) {
	if entry.FieldsV1 == nil {
		return nil, nil, nil
	}
	if err := json.NewDecoder(entry.FieldsV1.GetRawReader()).Decode(&theirs); err != nil {
		return nil, nil, err
	}
	ours = fieldSet{}
	for name, fields := range theirs {
		if _, defined := intent.Object[strings.TrimPrefix(name, "f:")]; defined && name != "f:metadata" {
			ours[name] = fields
			delete(theirs, name)
		}
	}
	// An object has one controller, so whoever wrote its content also gives up its owners.
	const owners = "f:ownerReferences"
	var metadata fieldSet
	if json.Unmarshal(theirs["f:metadata"], &metadata) == nil && metadata[owners] != nil && len(ours) > 0 {
		ours["f:metadata"] = fieldSet{owners: metadata[owners]}.marshal()
		delete(metadata, owners)
		theirs["f:metadata"] = metadata.marshal()
		if len(metadata) == 0 {
			delete(theirs, "f:metadata")
		}
	}
	return ours, theirs, nil
}

func (s fieldSet) marshal() []byte {
	encoded, _ := json.Marshal(s) // the values were just parsed as JSON
	return encoded
}

func (s fieldSet) encode() *metav1.FieldsV1 { return metav1.NewFieldsV1(string(s.marshal())) }

func isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == FieldOwner && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

// yields reports whether we take back what an entry added to an object. We do so from people and from
// the predecessor, and in a ConfigMap from anyone, since no controller fills one of ours in.
func yields(obj client.Object, entry metav1.ManagedFieldsEntry) bool {
	_, isConfigMap := obj.(*corev1.ConfigMap)
	return isConfigMap || isPersons(entry) || entry.Manager == predecessor || entry.Manager == amendmentOwner
}

// isPersons reports whether an entry is a person's edit. Restarting a rollout is no edit.
func isPersons(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == "oc" || strings.HasPrefix(entry.Manager, "kubectl") && entry.Manager != "kubectl-rollout"
}

// KeptByAnother reports whether an object's spec is another tool's: we have never applied it,
// or a tool that does not yield to us, such as Helm, has written it since.
func KeptByAnother(obj client.Object) bool {
	writesSpec := func(entry metav1.ManagedFieldsEntry) bool {
		var fields fieldSet
		return !isOurs(entry) && !yields(obj, entry) && entry.FieldsV1 != nil &&
			json.NewDecoder(entry.FieldsV1.GetRawReader()).Decode(&fields) == nil && fields["f:spec"] != nil
	}
	return !slices.ContainsFunc(obj.GetManagedFields(), isOurs) || slices.ContainsFunc(obj.GetManagedFields(), writesSpec)
}

// sameOwnership reports whether we, and those who yield to us, own the same fields in a and b.
func sameOwnership(a, b client.Object) bool {
	claims := func(obj client.Object) map[string]*metav1.FieldsV1 {
		fields := map[string]*metav1.FieldsV1{}
		for _, entry := range obj.GetManagedFields() {
			if isOurs(entry) || (yields(obj, entry) && entry.Subresource == "") {
				fields[entry.Manager+"/"+string(entry.Operation)] = entry.FieldsV1
			}
		}
		return fields
	}
	return equality.Semantic.DeepEqual(claims(a), claims(b))
}
