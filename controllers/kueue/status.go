package kueue

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/nearside-operator/nearside/internal/module/kueue"
	api "github.com/nearside-operator/nearside/internal/module/kueue/v1beta2"
	"github.com/nearside-operator/nearside/internal/text"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

// A Workload that does not fit is tried again after a delay that doubles between these bounds.
const firstDelaySeconds, longestDelaySeconds int32 = 5, 60

// maxMessage is the most that an event may say.
const maxMessage = 1000

// eventReasons are for the answers whose message Kueue soon replaces.
var eventReasons = map[api.CheckState]string{api.Retry: "NoRoomInZones", api.Rejected: "NeverFitsZones"}

var answers = prometheus.NewCounterVec(prometheus.CounterOpts{
	Name: "nearside_kueue_answers_total", Help: "Answers that the admission check has given to Workloads.",
}, []string{"state"})

func init() {
	metrics.Registry.MustRegister(answers)
	for _, state := range []api.CheckState{api.Ready, api.Retry, api.Rejected, api.Pending} {
		answers.WithLabelValues(string(state))
	}
}

// write gives the answer to each of our checks on the Workload that does not have it.
func (r *reconciler) write(ctx context.Context, batch *kueue.Batch, answer kueue.Answer) error {
	w := answer.Workload
	answer.Message = text.Cut(answer.Message, maxMessage)
	var changes []jsonpatch.Operation
	for i, check := range w.Status.AdmissionChecks {
		if batch.IsOurs(check) && check.State == api.Pending && (answer.State != api.Pending || check.Message != answer.Message) {
			changes = append(changes, replaceCheck(i, answered(check, answer)))
		}
	}
	if len(changes) == 0 {
		return nil
	}
	stored, err := r.patch(ctx, w, changes)
	if stored {
		answers.WithLabelValues(string(answer.State)).Inc()
		r.announce(answer)
	}
	return err
}

func answered(before api.Check, answer kueue.Answer) api.Check {
	check := api.Check{Name: before.Name, State: answer.State, Message: answer.Message, LastTransitionTime: metav1.Now(), RetryCount: before.RetryCount}
	switch w := answer.Workload; {
	case answer.State == api.Pending:
		check.LastTransitionTime = before.LastTransitionTime
	case answer.State == api.Retry:
		check.RequeueAfterSeconds = min(firstDelaySeconds<<min(max(before.RetryCount, 0), 10), longestDelaySeconds)
	case answer.State == api.Ready && !meta.IsStatusConditionTrue(w.Status.Conditions, api.ConditionAdmitted):
		// Bound pods are told from promised ones by this annotation. Kueue sets it only with topology-aware scheduling on.
		for _, set := range w.Spec.PodSets {
			check.PodSetUpdates = append(check.PodSetUpdates, api.PodSetUpdate{Name: set.Name, Annotations: map[string]string{api.WorkloadAnnotation: w.Name}})
		}
	}
	return check
}

// announce tells the job too, since that is what its author looks at.
func (r *reconciler) announce(answer kueue.Answer) {
	w, reason := answer.Workload, eventReasons[answer.State]
	if reason == "" {
		return
	}
	r.recorder.Event(w, corev1.EventTypeWarning, reason, answer.Message)
	if len(w.OwnerReferences) > 0 {
		owner := w.OwnerReferences[0]
		job := &corev1.ObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: w.Namespace, Name: owner.Name, UID: owner.UID}
		r.recorder.Event(job, corev1.EventTypeWarning, reason, answer.Message)
	}
}

// evict gives back the quota of a Workload that we have told to retry later. Kueue 0.17 would evict it only when
// the delay is over, and reserve the same quota for it again at once. This writes what that eviction does, but earlier.
func (r *reconciler) evict(ctx context.Context, batch *kueue.Batch, w *api.Workload) error {
	evicted := metav1.Condition{
		Type: api.ConditionEvicted, Status: metav1.ConditionTrue, Reason: api.ReasonAdmissionCheck,
		ObservedGeneration: w.Generation, LastTransitionTime: metav1.Now(),
	}
	var changes []jsonpatch.Operation
	for i, check := range w.Status.AdmissionChecks {
		if check.State == api.Pending {
			continue
		}
		reset := api.Check{Name: check.Name, State: api.Pending, LastTransitionTime: evicted.LastTransitionTime, Message: "Reset after an eviction"}
		if check.State == api.Retry {
			reset.RetryCount, reset.Message = check.RetryCount+1, check.Message
		}
		if check.State == api.Retry && batch.IsOurs(check) {
			evicted.Message = check.Message
		}
		changes = append(changes, replaceCheck(i, reset))
	}
	change := jsonpatch.NewOperation("add", "/status/conditions/-", evicted)
	if i := slices.IndexFunc(w.Status.Conditions, func(c metav1.Condition) bool { return c.Type == evicted.Type }); i >= 0 {
		change = jsonpatch.NewOperation("replace", "/status/conditions/"+strconv.Itoa(i), evicted)
	}
	_, err := r.patch(ctx, w, append(changes, change))
	return err
}

func replaceCheck(i int, check api.Check) jsonpatch.Operation {
	return jsonpatch.NewOperation("replace", "/status/admissionChecks/"+strconv.Itoa(i), check)
}

// patch changes only the version of the Workload that was judged. Stored is false with no error if it has changed or gone meanwhile.
func (r *reconciler) patch(ctx context.Context, w *api.Workload, changes []jsonpatch.Operation) (stored bool, err error) {
	body, err := json.Marshal(append(changes, jsonpatch.NewOperation("replace", "/metadata/resourceVersion", w.ResourceVersion)))
	if err != nil {
		return false, err
	}
	key, after := client.ObjectKeyFromObject(w), &api.Workload{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}}
	err = r.client.Status().Patch(ctx, after, client.RawPatch(types.JSONPatchType, body), client.FieldOwner(wellknown.ManagedBy))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) { // the newer object wakes us
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("writing the status of Workload %s: %w", key, err)
	}
	if after.ResourceVersion != w.ResourceVersion {
		r.replaced[key] = w.ResourceVersion
	}
	return true, nil
}
