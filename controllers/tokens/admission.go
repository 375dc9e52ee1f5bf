package tokens

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/internal/module/tokens"
	"github.com/nearside-operator/nearside/internal/module/webhook"
	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/internal/numa/dra"
)

const (
	// objectName names the webhook's configuration, and begins the names of the agents' DaemonSets.
	objectName = "nearside-tokens"
	podPath    = "/tokens-v1-pod"
	// podTimeout bounds the work for one pod, whose selectors are a user's own programs.
	podTimeout = 3 * time.Second

	// mayHaveDevices spares the webhook the pods that it would leave as they are.
	mayHaveDevices = `object.spec.?schedulerName.orValue('default-scheduler') != 'default-scheduler' && (
  size(object.spec.?resourceClaims.orValue([])) > 0 ||
  (object.spec.?initContainers.orValue([]) + object.spec.containers).exists(c, c.?resources.?limits.orValue({}).exists(name, name.contains('/'))))`
)

// podWebhook gives tokens to new pods. It never refuses one.
type podWebhook struct {
	*installation
	inventory *inventory
	endpoint  *webhook.Endpoint
}

func (w *podWebhook) serve(ctx context.Context) error {
	return w.endpoint.Serve(ctx, map[string]admission.HandlerFunc{podPath: w.admit})
}

// register waits until every node is known, since one that is not could be a reason against tokens.
func (w *podWebhook) register(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var nodes corev1.NodeList
		err := w.cached.List(ctx, &nodes)
		return len(w.inventory.all()) >= len(nodes.Items), err
	})
	if err != nil {
		return err
	}
	if err := w.endpoint.RouteToLeader(ctx, w.live, w.install); err != nil {
		return err
	}
	return w.endpoint.Publish(func(bundle []byte) error { return w.install(ctx, w.configuration(bundle)) })
}

// configuration fails open, so that pods are still created while the module does not answer.
func (w *podWebhook) configuration(bundle []byte) *registrationv1.MutatingWebhookConfiguration {
	notOurs := metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{w.Namespace}}
	notOptedOut := metav1.LabelSelectorRequirement{Key: tokens.OptOutLabel, Operator: metav1.LabelSelectorOpNotIn, Values: []string{tokens.OptOut}}
	return &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: objectName},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name:              "pods.tokens.nearside.dev",
			ClientConfig:      w.endpoint.ClientConfig(podPath, bundle),
			Rules:             webhook.Rules(corev1.SchemeGroupVersion.WithResource("pods"), registrationv1.Create),
			NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{notOurs, notOptedOut}},
			MatchConditions:   []registrationv1.MatchCondition{{Name: "may-have-devices", Expression: mayHaveDevices}},
			// A later webhook may add a container, which changes what the kubelet pins.
			ReinvocationPolicy: new(registrationv1.IfNeededReinvocationPolicy),
			FailurePolicy:      new(registrationv1.Ignore), TimeoutSeconds: new(int32(podTimeout.Seconds()) + 2),
			SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		}},
	}
}

func (w *podWebhook) admit(ctx context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if err := admission.NewDecoder(w.live.Scheme()).Decode(request, &pod); err != nil {
		return allowDespite(err)
	}
	ctx, cancel := context.WithTimeout(ctx, podTimeout)
	defer cancel()
	// A panic that reached the server would refuse the pod.
	var admitted *corev1.Pod
	err := guard.Task(func() (err error) {
		admitted, err = w.assign(ctx, request.Namespace, &pod)
		return err
	})()
	if err := errors.Join(err, ctx.Err()); err != nil {
		return allowDespite(err)
	}
	given, reason := tokens.Carried(admitted) != nil, admitted.Annotations[tokens.ReasonAnnotation]
	if !ptr.Deref(request.DryRun, false) && (given || reason != "") {
		admissions.WithLabelValues(strconv.FormatBool(given)).Inc()
	}
	return webhook.PatchPod(&pod, admitted)
}

func allowDespite(err error) admission.Response {
	return admission.Allowed("").WithWarnings(fmt.Sprintf("Nearside gives the pod no tokens, so its DRA devices may not be aligned: %.150v", err))
}

func (w *podWebhook) assign(ctx context.Context, namespace string, pod *corev1.Pod) (*corev1.Pod, error) {
	scheduler, err := w.SchedulerName(ctx)
	if err != nil {
		return nil, err
	}
	if pod.Spec.SchedulerName != scheduler || !numa.NewPod(pod).WantsExclusiveCPUs() {
		return tokens.Without(pod), nil
	}
	claims, err := w.claimsOf(ctx, namespace, pod)
	if err != nil {
		return nil, err
	}
	var quotas corev1.ResourceQuotaList
	if err := w.cached.List(ctx, &quotas, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	cluster := &tokens.Cluster{Nodes: w.inventory.all(), Quotas: quotas.Items}
	if cluster.Classes, err = w.classes(ctx); err != nil {
		return nil, err
	}
	if cluster.Attached, err = w.slices(ctx, byNode, ""); err != nil {
		return nil, err
	}
	return tokens.Assign(ctx, pod, claims, cluster), nil
}

// claimsOf reads from the server, since a cache may not yet have what was applied together with the pod.
func (w *podWebhook) claimsOf(ctx context.Context, namespace string, pod *corev1.Pod) ([]dra.Claim, error) {
	get := func(name *string, into client.Object) error {
		if name == nil || len(validation.IsDNS1123Subdomain(*name)) > 0 {
			return nil // the API server refuses the pod itself
		}
		return w.live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: *name}, into)
	}
	var claims []dra.Claim
	for _, ref := range pod.Spec.ResourceClaims {
		var template resourcev1.ResourceClaimTemplate
		if err := get(ref.ResourceClaimTemplateName, &template); err != nil {
			return nil, err
		}
		claim := &resourcev1.ResourceClaim{Spec: template.Spec.Spec}
		if err := get(ref.ResourceClaimName, claim); err != nil {
			return nil, err
		}
		claims = append(claims, dra.Claim{Ref: ref.Name, ResourceClaim: claim})
	}
	return claims, nil
}
