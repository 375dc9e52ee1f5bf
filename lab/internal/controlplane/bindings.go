package controlplane

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// InterceptBindings has the API server call intercept, concurrently, before it
// stores each binding. Blocking delays the bind, for up to 30 seconds; an error
// fails it. It returns once the webhook is in force, which lasts until stop is called.
func (cp *ControlPlane) InterceptBindings(ctx context.Context, intercept func(context.Context, *corev1.Binding) error) (stop func(), err error) {
	var probed atomic.Bool
	review := func(ctx context.Context, request admission.Request) admission.Response {
		var binding corev1.Binding
		if err := json.Unmarshal(request.Object.Raw, &binding); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		if ptr.Deref(request.DryRun, false) {
			probed.Store(true)
		} else if err := intercept(ctx, &binding); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		return admission.Allowed("")
	}
	address := cp.NewAddress()
	port, stopServing, err := cp.ServeTLS(ctx, address, &admission.Webhook{Handler: admission.HandlerFunc(review)})
	if err != nil {
		return nil, err
	}
	webhooks := cp.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	created, err := webhooks.Create(ctx, bindingWebhook(fmt.Sprintf("https://%s:%d", address, port), cp.Authority.PEM), metav1.CreateOptions{})
	if err != nil {
		stopServing()
		return nil, err
	}
	stop = func() {
		stopServing()
		// One that stays behind does no harm: the API server skips a webhook that it cannot reach.
		_ = webhooks.Delete(context.WithoutCancel(ctx), created.Name, metav1.DeleteOptions{})
	}
	if err := cp.Await(ctx, "the binding webhook", func(ctx context.Context) error {
		probe := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "webhook-probe"}, Target: corev1.ObjectReference{Name: "none"}}
		err := cp.Clientset.CoreV1().Pods(metav1.NamespaceDefault).Bind(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if probed.Load() {
			return nil
		}
		return errors.Join(errors.New("not yet called"), err)
	}); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

func bindingWebhook(url string, authority []byte) *registrationv1.ValidatingWebhookConfiguration {
	return &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "lab-bindings-"},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name:         "bindings.lab.nearside.dev",
			ClientConfig: registrationv1.WebhookClientConfig{URL: &url, CABundle: authority},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/binding", "bindings"}},
			}},
			AdmissionReviewVersions: []string{"v1"},
			FailurePolicy:           new(registrationv1.Ignore),
			SideEffects:             new(registrationv1.SideEffectClassNone),
			TimeoutSeconds:          new(int32(30)),
		}},
	}
}
