package exporter

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/k8stopologyawareschedwg/podfingerprint"
	"gomodules.xyz/jsonpatch/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

const (
	annotationTrigger  = "k8stopoawareschedwg/rte-update"
	annotationSlept    = "k8stopoawareschedwg/sleep-duration"
	annotationInterval = "k8stopoawareschedwg/update-interval"
)

// wakeup is why the daemon woke, and after how long.
type wakeup struct {
	trigger string
	slept   time.Duration
}

// The values of wakeup.trigger.
const (
	periodic = "periodic"
	reactive = "reactive"
)

// publisher makes the node's topology object match a reading.
type publisher struct {
	options *Options
	client  rest.Interface
	cache   *watched[*topology, topology]
	metrics *metrics

	// written is the answer to the last write. It is used while the cache still has the version in replaced.
	written  *topology
	replaced string
	// matched is the reading that the object is known to match at matchedVersion.
	matched        *reading
	matchedVersion string

	sequence int64
	patches  int
}

// current returns the object, or nil if there is none. Only a fresh one is sure to be the latest.
func (p *publisher) current(ctx context.Context, fresh bool) (*topology, error) {
	if cached := p.cache.get("", p.options.Node); cached != nil && !fresh {
		if cached.ResourceVersion == p.replaced {
			return p.written, nil
		}
		p.written, p.replaced = nil, ""
		return cached, nil
	}
	live := &topology{}
	err := p.client.Get().Resource(topologies).Name(p.options.Node).Timeout(apiTimeout).Do(ctx).Into(live)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	live.ManagedFields = nil
	return live, err
}

// publish writes only if the object differs from the reading.
func (p *publisher) publish(ctx context.Context, r *reading, why wakeup) error {
	err := p.converge(ctx, r, why, false)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		err = p.converge(ctx, r, why, true)
	}
	if err != nil {
		return fmt.Errorf("writing NodeResourceTopology %s: %w", p.options.Node, err)
	}
	return nil
}

func (p *publisher) converge(ctx context.Context, r *reading, why wakeup, fresh bool) error {
	current, err := p.current(ctx, fresh)
	if err != nil {
		return err
	}
	if same, err := p.matches(current, r); same || err != nil {
		return err
	}
	if p.sequence == 0 {
		// The clock gives a number above any that a deleted object can have had.
		p.sequence = time.Now().UnixMilli()
	}

	desired, err := p.render(current, r, p.sequence+1)
	if err != nil {
		return err
	}
	desired.Annotations[annotationTrigger] = why.trigger
	if p.options.ExposeTiming {
		desired.Annotations[annotationSlept] = why.slept.Round(time.Millisecond).String()
	}
	start := time.Now()
	if err := p.write(ctx, current, desired, why.trigger); err != nil {
		return err
	}
	p.sequence++
	p.matched, p.matchedVersion = r, p.written.ResourceVersion
	p.metrics.took(operationUpdate, why.trigger, start)
	klog.FromContext(ctx).V(2).Info("Published", "sequence", p.sequence, "pods", len(r.report.Pods), "trigger", why.trigger)
	return nil
}

// matches reports whether the object already says what the reading does, and takes up its sequence number.
func (p *publisher) matches(current *topology, r *reading) (bool, error) {
	if current != nil && current.ResourceVersion == p.matchedVersion && r == p.matched {
		return true, nil
	}
	published := decodeOwn(current)
	if published == nil {
		return false, nil
	}
	p.sequence = max(p.sequence, published.Sequence)
	desired, err := p.render(current, r, published.Sequence)
	if err != nil || !equality.Semantic.DeepEqual(current, desired) {
		return false, err
	}
	p.matched, p.matchedVersion = r, current.ResourceVersion
	return true, nil
}

// decodeOwn returns nil for an object that is absent, damaged or another exporter's.
func decodeOwn(object *topology) *numa.Report {
	if object == nil {
		return nil
	}
	if report, err := object.Report(); err == nil && !report.Foreign {
		return report
	}
	return nil
}

// render returns the object for a reading, with whatever others have put in the current one's metadata.
func (p *publisher) render(current *topology, r *reading, sequence int64) (*topology, error) {
	object, err := r.encode(sequence)
	if err != nil {
		return nil, err
	}
	if current != nil {
		object.TypeMeta, object.ObjectMeta = current.TypeMeta, *current.ObjectMeta.DeepCopy()
	}
	metav1.SetMetaDataLabel(&object.ObjectMeta, wellknown.ManagedByLabel, wellknown.ManagedBy)

	metav1.SetMetaDataAnnotation(&object.ObjectMeta, podfingerprint.Annotation, r.report.Fingerprint)
	object.Annotations[annotationInterval] = p.options.SleepInterval.String()
	maps.DeleteFunc(object.Annotations, func(key, value string) bool {
		return key == podfingerprint.Annotation && value == "" ||
			(key == annotationInterval || key == annotationSlept) && !p.options.ExposeTiming
	})

	// On OpenShift, changing the owners of an existing object takes the right to delete it.
	if current == nil && p.options.AddOwner {
		object.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: p.options.Node, UID: r.nodeUID}}
	}
	return object, nil
}

func (p *publisher) write(ctx context.Context, current, desired *topology, trigger string) error {
	if current == nil {
		return p.send(ctx, p.client.Post().Body(desired), "", writeCreate, trigger)
	}
	if o := p.options; o.PatchMode && (o.PatchResync == 0 || p.patches < o.PatchResync) {
		err := p.patch(ctx, current, desired, trigger)
		if err == nil {
			p.patches++
			return nil
		}
		p.metrics.patchFailures.WithLabelValues(trigger).Inc()
		klog.FromContext(ctx).V(2).Info("Patch failed; sending the whole object", "err", err)
	}
	p.patches = 0
	return p.send(ctx, p.client.Put().Name(desired.Name).Body(desired), current.ResourceVersion, writeUpdate, trigger)
}

func (p *publisher) patch(ctx context.Context, current, desired *topology, trigger string) error {
	before, err := json.Marshal(current)
	if err != nil {
		return err
	}
	after, err := json.Marshal(desired)
	if err != nil {
		return err
	}
	operations, err := jsonpatch.CreatePatch(before, after)
	if err != nil {
		return err
	}
	// The operations name list positions, so they are right only for this version.
	patch, err := json.Marshal(append(operations, jsonpatch.NewOperation("replace", "/metadata/resourceVersion", current.ResourceVersion)))
	if err != nil {
		return err
	}
	p.metrics.patchRatio.Observe(float64(len(patch)) / float64(len(after)))
	return p.send(ctx, p.client.Patch(types.JSONPatchType).Name(desired.Name).Body(patch), current.ResourceVersion, writeUpdate, trigger)
}

func (p *publisher) send(ctx context.Context, request *rest.Request, replaces, operation, trigger string) error {
	written := &topology{}
	if err := request.Resource(topologies).Timeout(apiTimeout).Do(ctx).Into(written); err != nil {
		return err
	}
	written.ManagedFields = nil
	p.written, p.replaced = written, replaces
	p.metrics.writes.WithLabelValues(operation, trigger).Inc()
	return nil
}
