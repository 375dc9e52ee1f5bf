// Package openshift makes a lab look like OpenShift to Nearside. The CRDs are
// OpenShift's own. The Machine Config Operator and the service CA are small
// stand-ins, and nothing enforces SELinux or security context constraints.
package openshift

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	configv1 "github.com/openshift/api/config/v1"
	mcov1 "github.com/openshift/api/machineconfiguration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	described "github.com/nearside-operator/nearside/internal/machine"
	"github.com/nearside-operator/nearside/internal/testcluster/install"
	"github.com/nearside-operator/nearside/lab/internal/assets"
)

// Names that OpenShift fixes.
const (
	KubeletConfigFile = "/etc/kubernetes/kubelet.conf"
	RoleLabelPrefix   = described.RoleLabelPrefix
	PoolLabelPrefix   = "pools.operator.machineconfiguration.openshift.io/"
	NodePoolLabel     = "hypershift.openshift.io/nodePool"
	Master            = "master"
	Worker            = "worker"

	configRoleLabel  = "machineconfiguration.openshift.io/role"
	managedNamespace = "openshift-config-managed"
)

// release is the one that the pinned openshift/api describes.
const release = "4.22.0"

// CRDFiles lists the manifests of the APIs that Nearside uses.
func CRDFiles(ctx context.Context, hosted bool) ([]string, error) {
	dir, err := assets.ModuleDir(ctx, ".", "github.com/openshift/api")
	if err != nil {
		return nil, err
	}
	return install.OpenShiftCRDs(dir, hosted)
}

// Identify creates the objects by which a program knows OpenShift, or HyperShift if hosted.
// The authority is the one that signs the kubelets' certificates.
func Identify(ctx context.Context, c client.Client, hosted bool, authority []byte) error {
	infrastructure := &configv1.Infrastructure{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}}
	server := &configv1.ClusterOperator{ObjectMeta: metav1.ObjectMeta{Name: "openshift-apiserver"}}
	for _, object := range []client.Object{
		infrastructure, server,
		&configv1.ClusterVersion{
			ObjectMeta: metav1.ObjectMeta{Name: "version"}, Spec: configv1.ClusterVersionSpec{ClusterID: configv1.ClusterID(uuid.NewUUID())},
		},
		&configv1.APIServer{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: managedNamespace}},
		&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: managedNamespace, Name: "kubelet-serving-ca"},
			Data:       map[string]string{"ca-bundle.crt": string(authority)},
		},
	} {
		if err := c.Create(ctx, object); err != nil {
			return fmt.Errorf("creating %T %s: %w", object, object.GetName(), err)
		}
	}
	server.Status.Versions = []configv1.OperandVersion{{Name: "operator", Version: release}}
	infrastructure.Status.InfrastructureTopology = configv1.HighlyAvailableTopologyMode
	infrastructure.Status.ControlPlaneTopology = configv1.HighlyAvailableTopologyMode
	if hosted {
		infrastructure.Status.ControlPlaneTopology = configv1.ExternalTopologyMode
	}
	return errors.Join(c.Status().Update(ctx, server), c.Status().Update(ctx, infrastructure))
}

// Pool returns a MachineConfigPool as the installer makes it, or a custom one
// as the manual advises, and the MachineConfig that it starts with.
func Pool(name string) (*mcov1.MachineConfigPool, *mcov1.MachineConfig) {
	pool := &mcov1.MachineConfigPool{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{PoolLabelPrefix + name: ""}},
		Spec:       mcov1.MachineConfigPoolSpec{NodeSelector: &metav1.LabelSelector{MatchLabels: map[string]string{RoleLabelPrefix + name: ""}}},
	}
	if name == Master || name == Worker {
		pool.Labels["machineconfiguration.openshift.io/mco-built-in"] = ""
		pool.Spec.MachineConfigSelector = &metav1.LabelSelector{MatchLabels: map[string]string{configRoleLabel: name}}
	} else {
		pool.Labels[configRoleLabel] = name
		pool.Spec.MachineConfigSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: configRoleLabel, Operator: metav1.LabelSelectorOpIn, Values: []string{Worker, name}},
		}}
	}
	return pool, &mcov1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: "00-" + name, Labels: map[string]string{configRoleLabel: name}}}
}

// FeatureGatesConfig returns the MachineConfig in which the operator gives a pool the cluster's
// feature gates. It holds a whole kubelet file, so a custom pool that has it does not get worker's.
func FeatureGatesConfig(pool string) *mcov1.MachineConfig {
	return &mcov1.MachineConfig{ObjectMeta: metav1.ObjectMeta{Name: "98-" + pool + generatedKubelet, Labels: map[string]string{configRoleLabel: pool}}}
}

// KubeletConfig returns the object that gives a pool this configuration.
func KubeletConfig(pool string, config *v1beta1.KubeletConfiguration) (*mcov1.KubeletConfig, error) {
	fields, err := described.FieldsSetIn(config)
	if err != nil {
		return nil, err
	}
	payload, err := json.Marshal(fields)
	return &mcov1.KubeletConfig{
		TypeMeta:   metav1.TypeMeta{APIVersion: mcov1.GroupVersion.String(), Kind: "KubeletConfig"},
		ObjectMeta: metav1.ObjectMeta{Name: pool},
		Spec: mcov1.KubeletConfigSpec{
			MachineConfigPoolSelector: &metav1.LabelSelector{MatchLabels: map[string]string{PoolLabelPrefix + pool: ""}},
			KubeletConfig:             &runtime.RawExtension{Raw: payload},
		},
	}, err
}

// HostedKubeletConfig returns the ConfigMap in which HyperShift shows a NodePool's configuration.
func HostedKubeletConfig(pool string, config *v1beta1.KubeletConfiguration) (*corev1.ConfigMap, error) {
	object, err := KubeletConfig(pool, config)
	if err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(object)
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: managedNamespace, Name: "kubeletconfig-" + pool, Labels: map[string]string{
			"hypershift.openshift.io/kubeletconfig-config": "true", NodePoolLabel: pool,
		}},
		Data: map[string]string{"config": string(text)},
	}, err
}
