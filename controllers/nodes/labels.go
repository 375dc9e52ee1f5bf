package nodes

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// labeller keeps on each Node the labels that follow from its instance.
type labeller struct {
	base
	identifier Identifier
	derive     func(context.Context, *Identity) (map[string]string, error)

	mu     sync.Mutex
	cached map[string]cachedLabels
}

// cachedLabels are the labels of one Node, kept so that repairing them needs no cloud call.
// They are tied to the UID, so a Node that takes over a name or an instance is looked up afresh.
type cachedLabels struct {
	uid     types.UID
	labels  map[string]string
	expires time.Time
}

func newLabeller(mgr ctrl.Manager, identifier Identifier, options Options, derive func(context.Context, *Identity) (map[string]string, error)) *labeller {
	return &labeller{base: newBase(mgr, options), identifier: identifier, derive: derive, cached: map[string]cachedLabels{}}
}

func (l *labeller) converge(ctx context.Context, node *corev1.Node) (ctrl.Result, error) {
	l.mu.Lock()
	known := l.cached[node.Name]
	l.mu.Unlock()
	if known.uid != node.UID || !time.Now().Before(known.expires) {
		// All entries expire together, so that a refresh fills its batches.
		known = cachedLabels{uid: node.UID, expires: time.Now().Truncate(l.RefreshPeriod).Add(l.RefreshPeriod)}
		var err error
		if known.labels, err = l.lookUp(ctx, node); err != nil {
			return ctrl.Result{}, err
		}
		l.mu.Lock()
		l.cached[node.Name] = known
		l.mu.Unlock()
		// The look-up may have taken seconds.
		if err := l.client.Get(ctx, client.ObjectKeyFromObject(node), node); err != nil || node.UID != known.uid {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
	}
	err := l.apply(ctx, node, known.labels)
	return ctrl.Result{RequeueAfter: max(time.Until(known.expires), time.Millisecond)}, err
}

func (l *labeller) forget(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.cached, name)
}

func (l *labeller) lookUp(ctx context.Context, node *corev1.Node) (map[string]string, error) {
	if node.Spec.ProviderID == "" {
		return nil, errNoProviderID
	}
	identity, err := l.identifier.Identify(ctx, node)
	if err != nil {
		return nil, err
	}
	derived, err := l.derive(ctx, identity)
	if err != nil {
		return nil, err
	}
	labels := map[string]string{}
	maps.Copy(labels, derived)
	if identity.Lifecycle != "" {
		labels[cloud.RolePrefix+identity.Lifecycle+"-worker"] = "true"
	}
	if invalid := dropInvalid(labels); len(invalid) > 0 {
		l.report(ctx, node, condition.Blocked(ReasonInvalidLabel,
			"left out %s; "+
				"correct the tag or group file: a label's name and value have at most 63 letters, digits, '-', '_' and '.', and begin and end with a letter or digit",
			condition.Names(invalid)))
	}
	return labels, nil
}

// dropInvalid removes and lists the labels for which the API server would refuse all.
func dropInvalid(labels map[string]string) (invalid []string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(labels[key])) > 0 {
			invalid = append(invalid, fmt.Sprintf("%.100q", key+"="+labels[key]))
			delete(labels, key)
		}
	}
	return invalid
}

// apply leaves the record of which labels are ours to the API server. It removes one that we
// no longer send, unless someone else has set it too.
func (l *labeller) apply(ctx context.Context, node *corev1.Node, want map[string]string) error {
	stale := slices.ContainsFunc(ownedLabels(node), func(key string) bool { _, wanted := want[key]; return !wanted })
	if !stale && len(changedLabels(node.Labels, want)) == 0 {
		return nil
	}
	// With the UID, the write cannot reach another Node of this name, or create one.
	applied := corev1ac.Node(node.Name).WithUID(node.UID).WithLabels(want)
	if err := l.write(ctx, "the labels", func(ctx context.Context) error { return l.client.Apply(ctx, applied, client.ForceOwnership) }); err != nil {
		return err
	}
	changes := changedLabels(node.Labels, want)
	for _, key := range ownedLabels(node) {
		if _, kept := applied.Labels[key]; !kept {
			changes = append(changes, key+"-")
		}
	}
	if len(changes) > 0 {
		l.announce(ctx, node, ReasonLabelled, fmt.Sprintf("labels %.4000s", strings.Join(changes, " ")))
	}
	return nil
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

func isOurApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == component && entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil
}

// ownedLabels lists the keys that we last applied.
func ownedLabels(node *corev1.Node) (keys []string) {
	var fields struct {
		Metadata struct {
			Labels map[string]struct{} `json:"f:labels"`
		} `json:"f:metadata"`
	}
	i := slices.IndexFunc(node.ManagedFields, isOurApply)
	if i < 0 || json.Unmarshal(node.ManagedFields[i].FieldsV1.GetRawBytes(), &fields) != nil {
		return nil
	}
	for field := range fields.Metadata.Labels {
		if key, isKey := strings.CutPrefix(field, "f:"); isKey {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
