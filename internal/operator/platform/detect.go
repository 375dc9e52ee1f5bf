package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/nearside-operator/nearside/internal/module/guard"
)

// +kubebuilder:rbac:groups=config.openshift.io,resources=clusterversions,resourceNames=version,verbs=get
// +kubebuilder:rbac:groups=config.openshift.io,resources=apiservers;infrastructures,resourceNames=cluster,verbs=get
// +kubebuilder:rbac:groups=config.openshift.io,resources=clusteroperators,resourceNames=openshift-apiserver,verbs=get

// ErrChanged means that the cluster is no longer the one that the manager was set up for.
var ErrChanged = errors.New("the cluster's platform, version, APIs or TLS profile changed")

// Detector asks an API server about its cluster.
type Detector struct {
	// Platform and Version, when set, are taken instead of the cluster's answer.
	Platform Platform
	Version  string

	discovery *discovery.DiscoveryClient
	reader    client.Reader
	port      int32
}

// NewDetector returns a Detector for the API server of config.
func NewDetector(config *rest.Config) (*Detector, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 30 * time.Second
	scheme := runtime.NewScheme()
	if err := configv1.Install(scheme); err != nil {
		return nil, err
	}
	reader, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	disco, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(cmp.Or(server.Port(), "443"), 10, 16)
	return &Detector{discovery: disco, reader: reader, port: int32(port)}, err
}

// Detect describes the cluster as it is now.
func (d *Detector) Detect(ctx context.Context) (Cluster, error) {
	cluster := Cluster{Platform: d.Platform, Version: d.Version, APIPort: d.port}
	for _, step := range []func(context.Context, *Cluster) error{d.platform, d.openShift, d.kubernetes, d.optionalAPIs} {
		if err := step(ctx, &cluster); err != nil {
			return Cluster{}, fmt.Errorf("inspecting the cluster: %w", err)
		}
	}
	return cluster, nil
}

// Watch returns ErrChanged once the cluster differs from known, or nil when ctx ends.
// It polls, because a server's version and APIs cannot be watched.
func (d *Detector) Watch(ctx context.Context, known Cluster, interval time.Duration) error {
	for guard.Sleep(ctx, interval) {
		if now, err := d.Detect(ctx); err != nil {
			log.FromContext(ctx).V(2).Info("Could not check the cluster for changes", "err", err)
		} else if now != known {
			return fmt.Errorf("%w: from %+v to %+v", ErrChanged, known, now)
		}
	}
	return nil
}

func (d *Detector) platform(ctx context.Context, cluster *Cluster) error {
	if cluster.Platform != "" {
		return nil
	}
	cluster.Platform = Kubernetes
	if found, err := d.get(ctx, "version", &configv1.ClusterVersion{}); !found {
		return err
	}
	var infrastructure configv1.Infrastructure
	_, err := d.get(ctx, "cluster", &infrastructure)
	cluster.Platform = OpenShift
	if infrastructure.Status.ControlPlaneTopology == configv1.ExternalTopologyMode {
		cluster.Platform = HyperShift
	}
	return err
}

func (d *Detector) openShift(ctx context.Context, cluster *Cluster) error {
	if !cluster.Platform.IsOpenShiftFamily() {
		return nil
	}
	var operator configv1.ClusterOperator
	if _, err := d.get(ctx, "openshift-apiserver", &operator); err != nil {
		return err
	}
	if versions := operator.Status.Versions; len(versions) > 0 {
		cluster.Version = cmp.Or(cluster.Version, versions[0].Version)
	}
	var server configv1.APIServer
	_, err := d.get(ctx, "cluster", &server)
	cluster.TLS = tlsProfileOf(server.Spec.TLSSecurityProfile)
	return err
}

func (d *Detector) kubernetes(_ context.Context, cluster *Cluster) error {
	info, err := d.discovery.ServerVersion()
	if err != nil {
		return err
	}
	// Some providers write "34+".
	minor, err := strconv.ParseUint(strings.TrimSuffix(cmp.Or(info.EmulationMinor, info.Minor), "+"), 10, 16)
	if err != nil {
		return fmt.Errorf("reading the minor version of API server %s: %w", info.GitVersion, err)
	}
	cluster.Minor = uint(minor)
	if cluster.Platform == Kubernetes {
		cluster.Version = cmp.Or(cluster.Version, info.GitVersion)
	}
	return nil
}

func (d *Detector) optionalAPIs(_ context.Context, cluster *Cluster) error {
	admission, admissionErr := d.kinds("admissionregistration.k8s.io/v1")
	monitoring, monitoringErr := d.kinds("monitoring.coreos.com/v1")
	cluster.ValidatingPolicies = admission("ValidatingAdmissionPolicy")
	cluster.MutatingPolicies = admission("MutatingAdmissionPolicy")
	cluster.Monitoring = monitoring("ServiceMonitor") && monitoring("PrometheusRule")
	return errors.Join(admissionErr, monitoringErr)
}

// kinds returns a test for whether the server has a kind in groupVersion.
func (d *Detector) kinds(groupVersion string) (func(kind string) bool, error) {
	list, err := d.discovery.ServerResourcesForGroupVersion(groupVersion)
	if err != nil {
		return func(string) bool { return false }, client.IgnoreNotFound(err)
	}
	return func(kind string) bool {
		return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind })
	}, nil
}

// get reads an object that may be missing, as may its kind.
func (d *Detector) get(ctx context.Context, name string, into client.Object) (found bool, err error) {
	err = d.reader.Get(ctx, client.ObjectKey{Name: name}, into)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return false, nil
	}
	return err == nil, err
}
