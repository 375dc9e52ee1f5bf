// Package manifests holds the objects that the operator installs, and pure functions that render
// them: no client and no clock, and the embedded templates are never changed.
package manifests

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/podinfo"
	"github.com/nearside-operator/nearside/internal/wellknown"
)

//go:embed yaml
var files embed.FS

// configHash is the pod annotation that restarts a workload when its ConfigMap changes.
const configHash = "configmap.hash"

var decoder = func() runtime.Decoder {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, securityv1.Install)
	utilruntime.Must(builder.AddToScheme(scheme))
	return serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
}()

// Image is a container image and when to pull it.
type Image = wellknown.Image

// read returns an embedded file. Like load, it panics on a fault in the build, which no input can cause.
func read(name string) []byte {
	data, err := files.ReadFile("yaml/" + name)
	utilruntime.Must(err)
	return data
}

func load[T client.Object](name string) []T {
	var objects []T
	for document := range bytes.SplitSeq(bytes.TrimPrefix(read(name), []byte("---\n")), []byte("\n---\n")) {
		decoded, _, err := decoder.Decode(document, nil, nil)
		obj, ok := decoded.(T)
		if err != nil || !ok {
			panic(fmt.Sprintf("embedded manifest %s holds %T: %v", name, decoded, err))
		}
		objects = append(objects, obj)
	}
	return objects
}

// instantiate copies templates into a namespace, and narrows their egress to ports if any are given.
func instantiate(templates []client.Object, namespace string, ports []int32) []client.Object {
	objects := make([]client.Object, len(templates))
	for i, template := range templates {
		objects[i], _ = template.DeepCopyObject().(client.Object)
		switch obj := objects[i].(type) {
		case *rbacv1.ClusterRole, *securityv1.SecurityContextConstraints,
			*admissionv1.ValidatingAdmissionPolicy, *admissionv1.ValidatingAdmissionPolicyBinding,
			*admissionv1.MutatingAdmissionPolicy, *admissionv1.MutatingAdmissionPolicyBinding:
		case *rbacv1.ClusterRoleBinding:
			obj.Subjects[0].Namespace = namespace
		case *rbacv1.RoleBinding:
			obj.Namespace, obj.Subjects[0].Namespace = namespace, namespace
		case *networkingv1.NetworkPolicy:
			obj.Namespace = namespace
			if len(obj.Spec.Egress) > 0 && len(ports) > 0 {
				obj.Spec.Egress[0].Ports = tcpPorts(ports)
			}
		default:
			obj.SetNamespace(namespace)
		}
	}
	return objects
}

func tcpPorts(numbers []int32) []networkingv1.NetworkPolicyPort {
	var ports []networkingv1.NetworkPolicyPort
	for _, number := range slices.Compact(slices.Sorted(slices.Values(numbers))) {
		ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt32(number))})
	}
	return ports
}

// dropUnmountedVolumes lets a template declare every volume that some setting may call for.
func dropUnmountedVolumes(pod *corev1.PodSpec) {
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(volume corev1.Volume) bool {
		return !slices.ContainsFunc(slices.Collect(podinfo.Containers(pod)), func(c *corev1.Container) bool {
			return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name })
		})
	})
}

// mountReadOnly gives a container a volume, and a flag that points into it.
func mountReadOnly(c *corev1.Container, volume, path string, flags ...string) {
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: path, ReadOnly: true})
	c.Args = append(c.Args, flags...)
}

func dumpFingerprints(c *corev1.Container, volume string) {
	const dir = "/run/pfpstatus"
	c.Env = append(c.Env, corev1.EnvVar{Name: "PFP_STATUS_DUMP", Value: dir})
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: dir})
}

func hashOf(config *corev1.ConfigMap) string {
	data, _ := json.Marshal(config.Data) // a map of strings always encodes
	return fmt.Sprintf("SHA256:%x", sha256.Sum256(data))
}

// API is the NodeResourceTopology API.
type API struct {
	crd *apiextensionsv1.CustomResourceDefinition
}

// NRTDefinitionName is the name of the NodeResourceTopology CRD.
const NRTDefinitionName = "noderesourcetopologies.topology.node.k8s.io"

// LoadAPI reads the embedded CRD, which is generated from the API's own Go types.
func LoadAPI() API {
	crd := load[*apiextensionsv1.CustomResourceDefinition]("topology.node.k8s.io_noderesourcetopologies.yaml")[0]
	// The API server takes a k8s.io group only with a link to its approval.
	crd.ObjectMeta = metav1.ObjectMeta{Name: crd.Name, Annotations: map[string]string{
		apiextensionsv1.KubeAPIApprovedAnnotation: "https://github.com/kubernetes/enhancements/pull/1870",
	}}
	return API{crd}
}

// Definition renders the CRD.
func (m API) Definition() *apiextensionsv1.CustomResourceDefinition { return m.crd.DeepCopy() }
