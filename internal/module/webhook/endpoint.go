package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/nearside-operator/nearside/internal/module"
)

// Pod is the manager's own.
type Pod struct {
	Name string
	IP   netip.Addr
}

// ReadPod reads the manager's environment.
func ReadPod(getenv func(string) string) (Pod, error) {
	address, err := netip.ParseAddr(getenv("POD_IP"))
	if err != nil {
		return Pod{}, fmt.Errorf("the manager's POD_IP is %q; set it to the pod's address", getenv("POD_IP"))
	}
	name := getenv("PODNAME")
	if name == "" && !address.IsLoopback() {
		return Pod{}, fmt.Errorf("the manager's PODNAME is %q; set it to the pod's name", name)
	}
	return Pod{Name: name, IP: address}, nil
}

// Endpoint is one module's part of the server. It is reached through Service nearside-MODULE.
// A manager on a loopback address, which no Service can lead to, is called directly.
type Endpoint struct {
	server *Server
	module string
	pod    Pod
}

// Endpoint returns that of a module.
func (s *Server) Endpoint(module string, pod Pod) *Endpoint {
	return &Endpoint{server: s, module: module, pod: pod}
}

func (e *Endpoint) serviceName() string { return module.Module{Name: e.module}.WebhookService() }

// Serve answers until ctx ends. The handlers are by path, and no two modules may have the same one.
func (e *Endpoint) Serve(ctx context.Context, handlers map[string]admission.HandlerFunc) error {
	hooks := map[string]http.Handler{}
	for path, handler := range handlers {
		hook, err := admission.StandaloneWebhook(&admission.Webhook{Handler: handler}, admission.StandaloneOptions{MetricsPath: path})
		if err != nil {
			return err
		}
		hooks[path] = hook
	}
	defer e.server.certificates.forget(e.module)
	if err := e.server.add(ctx, e.pod.IP, hooks); err != nil {
		return err
	}
	<-ctx.Done()
	unused := e.server.remove(hooks)
	if unused == nil {
		return nil
	}
	return shutDown(ctx, unused)
}

// Publish has register give the API servers the bundle to trust. It also renews the certificate, so it must be called regularly.
func (e *Endpoint) Publish(register func(bundle []byte) error) error {
	host := "*." + e.server.namespace + ".svc"
	if e.pod.IP.IsLoopback() {
		host = e.pod.IP.String()
	}
	return e.server.certificates.renew(time.Now(), e.module, host, register)
}

// ClientConfig tells an API server how to call the handler of a path.
func (e *Endpoint) ClientConfig(path string, bundle []byte) registrationv1.WebhookClientConfig {
	config := registrationv1.WebhookClientConfig{CABundle: bundle}
	if e.pod.IP.IsLoopback() {
		config.URL = new("https://" + netip.AddrPortFrom(e.pod.IP, e.server.port).String() + path)
	} else {
		config.Service = &registrationv1.ServiceReference{Namespace: e.server.namespace, Name: e.serviceName(), Path: &path}
	}
	return config
}

// RouteToLeader installs a Service that leads to this pod alone, since a standby does not serve webhooks.
func (e *Endpoint) RouteToLeader(ctx context.Context, live client.Client, install func(context.Context, ...client.Object) error) error {
	if e.pod.IP.IsLoopback() {
		return nil
	}
	var pod corev1.Pod
	if err := live.Get(ctx, client.ObjectKey{Namespace: e.server.namespace, Name: e.pod.Name}, &pod); err != nil {
		return err
	}
	label := "nearside.dev/" + e.module + "-webhook"
	if pod.Labels[label] != string(pod.UID) {
		before := pod.DeepCopy()
		metav1.SetMetaDataLabel(&pod.ObjectMeta, label, string(pod.UID))
		if err := live.Patch(ctx, &pod, client.MergeFrom(before)); err != nil {
			return fmt.Errorf("labelling the manager's pod for the webhook's Service: %w", err)
		}
	}
	return install(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: e.server.namespace, Name: e.serviceName()},
		Spec: corev1.ServiceSpec{
			Selector: map[string]string{label: string(pod.UID)},
			Ports:    []corev1.ServicePort{{Name: "https", Protocol: corev1.ProtocolTCP, Port: 443, TargetPort: intstr.FromInt32(int32(e.server.port))}},
		},
	})
}

// Rules matches operations on one resource.
func Rules(resource schema.GroupVersionResource, operations ...registrationv1.OperationType) []registrationv1.RuleWithOperations {
	return []registrationv1.RuleWithOperations{{Operations: operations, Rule: registrationv1.Rule{
		APIGroups: []string{resource.Group}, APIVersions: []string{resource.Version}, Resources: []string{resource.Resource},
	}}}
}

// PatchPod admits a pod with changes. Both sides go through our types, so that the patch leaves alone the fields of a newer Kubernetes.
func PatchPod(pod, changed *corev1.Pod) admission.Response {
	before, err := json.Marshal(pod)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	after, err := json.Marshal(changed)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return admission.PatchResponseFromRaw(before, after)
}
