package inmemorytest

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/nearside-operator/nearside/api/infrastructure/v1alpha1"
)

// Version is that of the stand-in's machines.
const Version = "v1.36.0"

// CRDs serve Cluster and Machine, with no schema and no status subresource.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	return SchemalessCRDs(clusterv1.GroupVersion, "Cluster", "Machine")
}

// SchemalessCRDs serve namespaced kinds whose objects may hold anything.
func SchemalessCRDs(version schema.GroupVersion, kinds ...string) []*apiextensionsv1.CustomResourceDefinition {
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, kind := range kinds {
		plural := strings.ToLower(kind) + "s"
		crds = append(crds, &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: plural + "." + version.Group},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: version.Group, Scope: apiextensionsv1.NamespaceScoped,
				Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: version.Version, Served: true, Storage: true,
					Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}},
				}},
			},
		})
	}
	return crds
}

// Cluster is a Cluster and its InMemoryCluster.
type Cluster struct {
	Owner     *clusterv1.Cluster
	Infra     *infrav1.InMemoryCluster
	Authority *Authority
}

// NewCluster returns objects that are yet to be created.
func NewCluster(namespace, name string) *Cluster {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
	return &Cluster{
		Owner: &clusterv1.Cluster{ObjectMeta: meta, Spec: clusterv1.ClusterSpec{InfrastructureRef: referTo("InMemoryCluster", name)}},
		Infra: &infrav1.InMemoryCluster{ObjectMeta: meta}, Authority: NewAuthority(nil),
	}
}

func referTo(kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: infrav1.GroupVersion.Group, Kind: kind, Name: name}
}

func createOwned(ctx context.Context, c client.Client, kind string, owner, obj client.Object) error {
	if err := c.Create(ctx, owner); err != nil {
		return err
	}
	obj.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID()}})
	return c.Create(ctx, obj)
}

// Create creates both objects.
func (c *Cluster) Create(ctx context.Context, management client.Client) error {
	return createOwned(ctx, management, "Cluster", c.Owner, c.Infra)
}

// Initialize waits for the endpoint, and does what the core and control-plane managers then do.
func (c *Cluster) Initialize(ctx context.Context, management client.Client) error {
	if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 2*time.Minute, false, func(ctx context.Context) (bool, error) {
		err := management.Get(ctx, client.ObjectKeyFromObject(c.Infra), c.Infra)
		return c.Infra.Status.Initialization.Provisioned, err
	}); err != nil {
		return err
	}
	before := c.Owner.DeepCopy()
	c.Owner.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint(c.Infra.Spec.ControlPlaneEndpoint)
	c.Owner.Status.Initialization.InfrastructureProvisioned = new(true)
	kubeconfig, err := clientcmd.Write(c.Authority.Kubeconfig(c.Address()))
	return errors.Join(err, management.Patch(ctx, c.Owner, client.MergeFrom(before)),
		management.Create(ctx, c.Secret("ca", map[string][]byte{corev1.TLSCertKey: c.Authority.Cert, corev1.TLSPrivateKeyKey: c.Authority.Key})),
		management.Create(ctx, c.Secret("kubeconfig", map[string][]byte{"value": kubeconfig})))
}

// Secret returns one of the cluster's Secrets.
func (c *Cluster) Secret(purpose string, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.Owner.Namespace, Name: c.Owner.Name + "-" + purpose}, Data: data}
}

// Address is the endpoint in Infra.
func (c *Cluster) Address() string {
	return clusterv1.APIEndpoint(c.Infra.Spec.ControlPlaneEndpoint).String()
}

// Config is that of the workload cluster's administrator.
func (c *Cluster) Config() *rest.Config { return c.Authority.Config(c.Address()) }

// Machine is a Machine and its InMemoryMachine.
type Machine struct {
	Owner *clusterv1.Machine
	Infra *infrav1.InMemoryMachine
}

// NewMachine returns the objects of a machine that has its bootstrap data. They are yet to be created.
func (c *Cluster) NewMachine(suffix string, controlPlane bool) *Machine {
	meta := metav1.ObjectMeta{Namespace: c.Owner.Namespace, Name: c.Owner.Name + "-" + suffix, Labels: map[string]string{clusterv1.ClusterNameLabel: c.Owner.Name}}
	if controlPlane {
		meta.Labels[clusterv1.MachineControlPlaneLabel] = ""
	}
	return &Machine{Infra: &infrav1.InMemoryMachine{ObjectMeta: *meta.DeepCopy()}, Owner: &clusterv1.Machine{ObjectMeta: meta, Spec: clusterv1.MachineSpec{
		ClusterName: c.Owner.Name, Version: Version, InfrastructureRef: referTo("InMemoryMachine", meta.Name),
		Bootstrap: clusterv1.Bootstrap{DataSecretName: new("unread")},
	}}}
}

// Create creates both objects.
func (m *Machine) Create(ctx context.Context, management client.Client) error {
	return createOwned(ctx, management, "Machine", m.Owner, m.Infra)
}
