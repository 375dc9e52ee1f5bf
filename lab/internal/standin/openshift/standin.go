package openshift

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/lab/internal/controlplane"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// StandIn does the work of OpenShift's own operators, as far as Nearside depends on it.
type StandIn struct {
	Cluster *controlplane.ControlPlane
	Client  client.Client
	// Node finds a lab node by name, or returns nil.
	Node func(name string) *node.Node
	// Hosted leaves machine configuration out.
	Hosted bool

	wake    chan struct{}
	updates sync.WaitGroup

	mu       sync.Mutex
	machines map[*node.Node]*machine
}

// Run reconciles on every change until the context ends.
func (s *StandIn) Run(ctx context.Context) error {
	s.wake, s.machines = make(chan struct{}, 1), map[*node.Node]*machine{}
	watches, err := s.watch(ctx)
	if err != nil {
		return err
	}
	log, err := os.Create(s.Cluster.LogFile("openshift-stand-in"))
	if err != nil {
		return err
	}
	defer log.Close()
	defer s.updates.Wait()
	s.updates.Go(func() { _ = watches.Start(ctx) }) // fails only on a second call
	for {
		var retry <-chan time.Time
		if err := s.reconcile(ctx); err != nil {
			fmt.Fprintln(log, time.Now().Format(time.TimeOnly), "will try again:", err)
			retry = time.After(time.Second)
		}
		select {
		case <-s.wake:
		case <-retry:
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *StandIn) poke() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// watch serves only to wake the loop, which reads the API server directly and so never acts on stale objects.
func (s *StandIn) watch(ctx context.Context) (cache.Cache, error) {
	watches, err := cache.New(s.Cluster.Config, cache.Options{Scheme: s.Client.Scheme(), Mapper: s.Client.RESTMapper()})
	if err != nil {
		return nil, err
	}
	kinds := []client.Object{&corev1.Service{}}
	if !s.Hosted {
		kinds = append(kinds, &corev1.Node{}, &mcov1.MachineConfigPool{}, &mcov1.MachineConfig{}, &mcov1.KubeletConfig{})
	}
	for _, kind := range kinds {
		informer, err := watches.GetInformer(ctx, kind)
		if err != nil {
			return nil, err
		}
		if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc: func(any) { s.poke() }, UpdateFunc: func(any, any) { s.poke() }, DeleteFunc: func(any) { s.poke() },
		}); err != nil {
			return nil, err
		}
	}
	return watches, nil
}

func (s *StandIn) reconcile(ctx context.Context) error {
	if s.Hosted {
		return s.issueCertificates(ctx)
	}
	return errors.Join(s.issueCertificates(ctx), s.reconcilePools(ctx))
}

const servingCertAnnotation = "service.beta.openshift.io/serving-cert-secret-name"

// issueCertificates gives each Service that asks for one a serving certificate, as the service CA does.
func (s *StandIn) issueCertificates(ctx context.Context) error {
	var services corev1.ServiceList
	if err := s.Client.List(ctx, &services); err != nil {
		return err
	}
	for _, service := range services.Items {
		name := service.Annotations[servingCertAnnotation]
		if name == "" || s.Client.Get(ctx, client.ObjectKey{Namespace: service.Namespace, Name: name}, &corev1.Secret{}) == nil {
			continue
		}
		host := fmt.Sprintf("%s.%s.svc", service.Name, service.Namespace)
		pair, err := s.Cluster.Authority.Issue(pkix.Name{CommonName: host}, host, host+".cluster.local")
		if err != nil {
			return err
		}
		if err := s.Client.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID},
			}},
			Type: corev1.SecretTypeTLS, Data: map[string][]byte{corev1.TLSCertKey: pair.Cert, corev1.TLSPrivateKeyKey: pair.Key},
		}); err != nil {
			return err
		}
	}
	return nil
}
