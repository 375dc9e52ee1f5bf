package nodes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// awaitCache is the result of a reconcile that has seen an outdated Node.
var awaitCache = ctrl.Result{RequeueAfter: 200 * time.Millisecond}

// labeller keeps on each Node the labels that follow from its instance. It runs beside kops-controller,
// which overwrites whatever differs from its own answer, so it is the labeller that gives way.
type labeller struct {
	base
	source labelSource

	mu      sync.Mutex
	records map[string]*nodeRecord
}

func newLabeller(mgr ctrl.Manager, source labelSource, options Options) *labeller {
	return &labeller{base: newBase(mgr, options, "labels"), source: source, records: map[string]*nodeRecord{}}
}

func (l *labeller) recordOf(node *corev1.Node) *nodeRecord {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.records[node.Name]; r == nil || r.uid != node.UID {
		l.records[node.Name] = newNodeRecord(node.UID)
	}
	return l.records[node.Name]
}

func (l *labeller) forget(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.records, name)
}

func (l *labeller) converge(ctx context.Context, node *corev1.Node) (ctrl.Result, error) {
	r := l.recordOf(node)
	// A Node from before our write would look as if another writer had undone it.
	if order, err := resourceversion.CompareResourceVersion(node.ResourceVersion, r.written); err == nil && order < 0 {
		return awaitCache, nil
	}
	r.noticeChanges(node.Labels, time.Now())
	if asked := time.Now(); !asked.Before(r.nextLookUp()) {
		fresh, err := l.source.lookUp(ctx, node)
		if err != nil {
			return ctrl.Result{}, err
		}
		r.learn(fresh, asked, time.Now(), l.RefreshPeriod)
		// The look-up may have taken seconds.
		if err := l.client.Get(ctx, client.ObjectKeyFromObject(node), node); err != nil || node.UID != r.uid {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		r.noticeChanges(node.Labels, time.Now())
	}
	clear(r.inPlace)
	r.noteInPlace(node.Labels)

	plan := planLabels(node, r.labels, r.invalidKeys, r.mayAdd)
	later := ctrl.Result{RequeueAfter: max(time.Until(r.nextLookUp()), time.Millisecond)}
	l.reportLeftOut(ctx, node, r, plan)
	if plan.isDone(node) {
		return later, nil
	}
	if wait := l.kopsLag(node, r, plan); wait > 0 {
		l.reportOnce(ctx, node, r, condition.Waiting(ReasonLabelsDeferred,
			"kops-controller may undo a change from its cache, so the labels stay as they are until %s", r.since.Add(kopsCacheTime).UTC().Format(time.RFC3339)))
		return ctrl.Result{RequeueAfter: min(wait, later.RequeueAfter)}, nil
	}
	applied, err := l.apply(ctx, node, r, plan)
	if !applied {
		return awaitCache, err
	}
	return later, nil
}

// kopsLag is how much longer kops-controller can have an answer from before the source last changed.
func (l *labeller) kopsLag(node *corev1.Node, r *nodeRecord, plan labelPlan) time.Duration {
	// It has not cached an instance that it has not labelled yet, but one cached file serves a whole group.
	isNew := !hasRole(node.Labels) && plan.owned.Len() == 0
	if r.kopsCachesStore || (l.KopsCachesInstances && !isNew) {
		return time.Until(r.since.Add(kopsCacheTime))
	}
	return 0
}

// apply uses no force, so it cannot take a label that another writer has set since the Node was read.
func (l *labeller) apply(ctx context.Context, node *corev1.Node, r *nodeRecord, plan labelPlan) (applied bool, err error) {
	// With the UID, the write cannot reach another Node of this name, or create one.
	result := corev1ac.Node(node.Name).WithUID(node.UID).WithLabels(plan.apply)
	err = l.write(ctx, "the labels", func(ctx context.Context) error {
		err := l.client.Apply(ctx, result)
		applied = err == nil
		if apierrors.IsConflict(err) {
			return nil
		}
		return err
	})
	if !applied {
		return false, err
	}
	if !l.DryRun {
		r.written = *result.ResourceVersion
		r.noteInPlace(plan.apply)
	}
	changes := changedLabels(node.Labels, plan.apply)
	for _, key := range sets.List(plan.owned) {
		if _, kept := result.Labels[key]; !kept {
			changes = append(changes, key+"-")
		}
	}
	if len(changes) > 0 {
		l.announce(ctx, node, ReasonLabelled, fmt.Sprintf("labels %.4000s", strings.Join(changes, " ")))
	}
	return true, nil
}

// reportLeftOut says which of the source's labels the Node will not get.
func (l *labeller) reportLeftOut(ctx context.Context, node *corev1.Node, r *nodeRecord, plan labelPlan) {
	report := func(labels []string, reason, format string) {
		if len(labels) > 0 {
			l.reportOnce(ctx, node, r, condition.Blocked(reason, format, condition.Names(labels)))
		}
	}
	report(r.invalid, ReasonInvalidLabel, "left out %s; "+
		"correct the tag or group file: a label's name and value have at most 63 letters, digits, '-', '_' and '.', and begin and end with a letter or digit")
	var extra, contested []string
	for _, key := range plan.missing {
		if slices.Contains(r.extraRoles, key) {
			extra = append(extra, key)
		} else if r.disputes[key].pause > 0 {
			contested = append(contested, key)
		}
	}
	// The answer may be outdated for a paused label.
	foreign := slices.DeleteFunc(plan.foreign, func(label string) bool { key, _, _ := strings.Cut(label, "="); return r.isPaused(key) })
	report(foreign, ReasonLabelConflict,
		"left out %s, since another writer has set another value; remove the label from the Node to have it set, or correct the tag or group file")
	report(extra, ReasonLabelConflict,
		"left out %s, since kops-controller removes a role that the cloud does not give the instance; use another key in the group file")
	report(contested, ReasonLabelConflict,
		"another writer keeps removing %s, so it is put back after longer and longer pauses; stop that writer, or correct the tag or group file")
}

func (l *labeller) reportOnce(ctx context.Context, node *corev1.Node, r *nodeRecord, err error) {
	if r.isNews(err.Error(), time.Now()) {
		l.report(ctx, node, err)
	}
}
