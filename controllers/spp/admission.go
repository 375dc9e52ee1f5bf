package spp

import (
	"context"
	"errors"
	"net/http"
	"os"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "github.com/nearside-operator/nearside/api/spp/v1"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/module/spp"
	"github.com/nearside-operator/nearside/internal/module/webhook"
	"github.com/nearside-operator/nearside/internal/operator/deployer"
)

const (
	webhookName = "nearside-spp"
	webhookPath = "/validate-spp-spp-v1-spp"
)

// validator refuses an Spp with faults that it did not have before.
type validator struct {
	live     client.Client
	install  host.Install
	endpoint *webhook.Endpoint
	settings spp.Settings
}

func addWebhook(mgr manager.Manager, env host.Env, settings spp.Settings) error {
	pod, podErr := webhook.ReadPod(os.Getenv)
	live, clientErr := host.UncachedClient(mgr, mgr.GetScheme())
	if err := errors.Join(podErr, clientErr); err != nil {
		return err
	}
	install := host.Installer(live, deployer.NewHelper(live, live, mgr.GetScheme()), thisModule)
	v := &validator{live: live, install: install, endpoint: env.Webhooks.Endpoint(thisModule.Name, pod), settings: settings}
	return errors.Join(mgr.Add(manager.RunnableFunc(v.serve)), mgr.Add(host.Upkeep(v.register)))
}

func (v *validator) serve(ctx context.Context) error {
	return v.endpoint.Serve(ctx, map[string]admission.HandlerFunc{webhookPath: v.admit})
}

func (v *validator) register(ctx context.Context) error {
	if err := v.endpoint.RouteToLeader(ctx, v.live, v.install); err != nil {
		return err
	}
	return v.endpoint.Publish(func(bundle []byte) error { return v.install(ctx, v.configuration(bundle)) })
}

// configuration fails open, since the reconciler holds back what the webhook would have refused.
func (v *validator) configuration(bundle []byte) *registrationv1.ValidatingWebhookConfiguration {
	return &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: webhookName},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name:          "spps.spp.nearside.dev",
			ClientConfig:  v.endpoint.ClientConfig(webhookPath, bundle),
			Rules:         webhook.Rules(v1.GroupVersion.WithResource("spps"), registrationv1.Create, registrationv1.Update),
			FailurePolicy: new(registrationv1.Ignore), SideEffects: new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
}

func (v *validator) admit(_ context.Context, request admission.Request) admission.Response {
	var object, old v1.Spp
	decoder := admission.NewDecoder(v.live.Scheme())
	if err := decoder.Decode(request, &object); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	faults := spp.Check(&object, v.settings)
	added := faults
	if request.Operation == admissionv1.Update {
		if err := decoder.DecodeRaw(request.OldObject, &old); err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		added = faults.Beyond(spp.Check(&old, v.settings))
		// An edit can always be taken back to the spec that the switch follows.
		if old.Status.Applied != nil {
			added = added.Beyond(spp.Check(withSpec(&old, old.Status.Applied), v.settings))
		}
	}
	switch {
	case len(added) > 0:
		return admission.Denied(added.String())
	case len(faults) > 0:
		return admission.Allowed("").WithWarnings(faults.String())
	}
	return admission.Allowed("")
}
