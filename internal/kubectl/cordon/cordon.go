// Package cordon sets and lifts the cordons of `kubectl numa defrag --apply`, and tells them from all others.
//
// A cordon is written together with an annotation that names its run. The run renews that while it lives.
package cordon

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
)

const (
	// Annotation has the name of a run and the time at which it was last alive, with a space between them.
	Annotation = "nearside.dev/defrag-cordon"
	// RenewEvery is how often a run renews its marks.
	RenewEvery = 3 * time.Second
	// ExpiresAfter is the time without a renewal after which a run is taken for dead.
	ExpiresAfter = 10 * time.Second

	fieldManager = "kubectl-numa-defrag"
)

// Mark is what a run has written on a node that it cordoned.
type Mark struct {
	Run     string
	Renewed time.Time
}

// Expired reports whether the run is taken for dead.
func (m Mark) Expired(now time.Time) bool { return now.Sub(m.Renewed) > ExpiresAfter }

// MarkOf returns the mark of a node that a run has cordoned. Somebody who uncordons the node and cordons
// it again leaves the annotation behind, but becomes the field's manager, and the cordon is then theirs.
func MarkOf(node *corev1.Node) (mark Mark, ours bool) {
	theirs := slices.ContainsFunc(node.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != fieldManager && entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:unschedulable"`)
	})
	mark = annotationOf(node)
	return mark, mark.Run != "" && node.Spec.Unschedulable && !theirs
}

func annotationOf(node *corev1.Node) Mark {
	run, renewed, _ := strings.Cut(node.Annotations[Annotation], " ")
	at, _ := time.Parse(time.RFC3339Nano, renewed) // a time that cannot be read has expired
	return Mark{Run: run, Renewed: at}
}

// Holder writes the cordons of one run.
type Holder struct {
	Nodes corev1client.NodeInterface
	Run   string
	Now   func() time.Time
}

// Set cordons the node. It returns false, and changes nothing, if the node is cordoned already.
func (h Holder) Set(ctx context.Context, name string, dryRun bool) (set bool, err error) {
	err = h.change(ctx, name, dryRun, func(node *corev1.Node) *nodePatch {
		mark, ours := MarkOf(node)
		set = !node.Spec.Unschedulable || ours && mark.Run == h.Run
		if !set {
			return nil
		}
		return newPatch(h.mark(), new(true))
	})
	return set, err
}

// Renew shows that the run is alive, if the cordon is still its own.
func (h Holder) Renew(ctx context.Context, name string) error {
	return h.change(ctx, name, false, func(node *corev1.Node) *nodePatch {
		if mark, ours := MarkOf(node); !ours || mark.Run != h.Run {
			return nil
		}
		return newPatch(h.mark(), nil)
	})
}

// Lift removes the run's mark, and uncordons the node if the cordon is still the run's own.
func (h Holder) Lift(ctx context.Context, name string) (lifted bool, err error) {
	err = h.change(ctx, name, false, func(node *corev1.Node) *nodePatch {
		switch mark, ours := MarkOf(node); {
		case mark.Run != h.Run:
			return nil
		case ours:
			lifted = true
			return newPatch(nil, new(false))
		}
		lifted = false
		return newPatch(nil, nil)
	})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return lifted, err
}

func (h Holder) mark() *string { return new(h.Run + " " + h.Now().UTC().Format(time.RFC3339Nano)) }

// nodePatch is a JSON merge patch.
type nodePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		Unschedulable *bool `json:"unschedulable,omitempty"`
	} `json:"spec"`
}

// newPatch removes the annotation if mark is nil, and leaves the cordon as it is if unschedulable is.
func newPatch(mark *string, unschedulable *bool) *nodePatch {
	patch := &nodePatch{}
	patch.Metadata.Annotations, patch.Spec.Unschedulable = map[string]*string{Annotation: mark}, unschedulable
	return patch
}

// attempts last about 13 seconds, which outlasts the restart of one API server.
var attempts = wait.Backoff{Steps: 9, Duration: 50 * time.Millisecond, Factor: 2}

// change writes what decide returns, unless that is nil, on the condition that the node has not changed since decide saw it.
func (h Holder) change(ctx context.Context, name string, dryRun bool, decide func(*corev1.Node) *nodePatch) error {
	options := metav1.PatchOptions{FieldManager: fieldManager}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	mayPass := func(err error) bool {
		return ctx.Err() == nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err)
	}
	return retry.OnError(attempts, mayPass, func() error { return h.changeOnce(ctx, name, options, decide) })
}

func (h Holder) changeOnce(ctx context.Context, name string, options metav1.PatchOptions, decide func(*corev1.Node) *nodePatch) error {
	node, err := h.Nodes.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	patch := decide(node)
	if patch == nil {
		return nil
	}
	patch.Metadata.ResourceVersion = node.ResourceVersion
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = h.Nodes.Patch(ctx, name, types.MergePatchType, body, options)
	return err
}
