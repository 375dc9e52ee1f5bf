package disks

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/module/webhook"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// webhooks is what the two admission handlers share.
type webhooks struct {
	*registry
	conflicts *conflicts
	decoder   admission.Decoder
}

func (w webhooks) serve(mgr ctrl.Manager) error {
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		return w.endpoint.Serve(ctx, map[string]admission.HandlerFunc{podPath: w.admitPod, configPath: w.admitConfig})
	}))
}

// admitPod puts claims into new pods. It creates nothing, so a dry run or a refusal leaves nothing behind.
func (w webhooks) admitPod(ctx context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if err := w.decoder.Decode(request, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	// The cache may not yet have a DiskConfig that was applied together with the pod.
	var configs v1.DiskConfigList
	if err := w.live.List(ctx, &configs, client.InNamespace(request.Namespace)); err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	var selecting []*v1.DiskConfig
	for i := range configs.Items {
		if config := &configs.Items[i]; disks.Selects(config, &pod) && w.serves(config) {
			selecting = append(selecting, config)
		}
	}
	changed := pod.DeepCopy()
	var warnings []string
	for _, config := range selecting {
		more, err := w.inject(ctx, changed, config, string(request.UID))
		if err != nil {
			countError(w.live.Scheme(), &pod, "inject")
			if !ptr.Deref(request.DryRun, false) {
				w.conflicts.refused(selecting)
			}
			return admission.Denied(fmt.Sprintf("DiskConfig %s: %v", config.Name, err))
		}
		warnings = append(warnings, more...)
	}
	return webhook.PatchPod(&pod, changed).WithWarnings(warnings...)
}

func (w webhooks) inject(ctx context.Context, pod *corev1.Pod, config *v1.DiskConfig, unique string) (warnings []string, err error) {
	first, err := w.family(ctx, config, pod, unique)
	if err != nil {
		return nil, err
	}
	added, surplus, err := addedClaims(ctx, w.cached, config.Namespace, first)
	if err != nil {
		return nil, err
	}
	for _, claim := range surplus {
		warnings = append(warnings, fmt.Sprintf("claim %s is not mounted; give its label %s a free index", claim.Name, disks.IndexLabel))
	}
	return warnings, disks.Inject(pod, config, first, added)
}

// admitConfig refuses what the CRD's own rules cannot see.
func (w webhooks) admitConfig(ctx context.Context, request admission.Request) admission.Response {
	var config, old v1.DiskConfig
	if err := w.decoder.Decode(request, &config); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if err := check(ctx, w.live, &config, w.Namespace); err != nil {
		// An object that was already at fault can still be edited and deleted.
		wasAtFault := w.decoder.DecodeRaw(request.OldObject, &old) == nil && check(ctx, w.live, &old, w.Namespace) != nil
		if wasAtFault || len(condition.Faults(err)) > 0 {
			return admission.Allowed("").WithWarnings(err.Error())
		}
		return admission.Denied(err.Error())
	}
	if !w.serves(&config) {
		return admission.Allowed("").WithWarnings(w.warnings(ctx, &config)...)
	}
	// After a failure to read, the reconciler and the pods' webhook still find the fault.
	if err := checkMode(ctx, w.cached, &config); request.Operation == admissionv1.Create && err != nil && len(condition.Faults(err)) == 0 {
		return admission.Denied(err.Error())
	}
	if !ptr.Deref(request.DryRun, false) {
		// After any other failure the reconciler tries again.
		if err := w.coverAdmitted(ctx, &config); errors.Is(err, errTooManySelectors) {
			return admission.Denied(err.Error())
		}
	}
	return admission.Allowed("").WithWarnings(w.warnings(ctx, &config)...)
}

func (w webhooks) warnings(ctx context.Context, config *v1.DiskConfig) (warnings []string) {
	if spec := &config.Spec; spec.AvailabilityMode == v1.ReadWriteOnce && spec.Policy.MaximumNumberOfDisks > 1 && !spec.Policy.HotAdd {
		warnings = append(warnings, "in mode ReadWriteOnce a pod's successor starts afresh, so no disk is added without policy.hotAdd")
	}
	if err := w.conflicts.check(ctx, config, nil); err != nil {
		warnings = append(warnings, strings.Split(err.Error(), "\n")...)
	}
	return warnings
}
