package workload

import (
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
)

// kind is a kind of object that makes pods.
type kind struct {
	group, name string
	read        func(*source)
	traits      traits
}

type traits int

const (
	// ends marks a kind whose status can say that it has run.
	ends traits = 1 << iota
	// whole marks a kind whose pods are of use only together.
	whole
)

const (
	kubeflowGroup = "kubeflow.org"
	trainerGroup  = "trainer.kubeflow.org"
	kserveGroup   = "serving.kserve.io"
	argoGroup     = "argoproj.io"
	kubevirtGroup = "kubevirt.io"
)

// kinds are all whose rules are known. Kubernetes' own are read in version v1, and the others in any version.
func kinds() []kind {
	return []kind{
		{"", "Pod", readPod, 0},
		{"", "PodTemplate", readPodTemplate, 0},
		{"", "ReplicationController", readReplicationController, 0},
		{"apps", "Deployment", readDeployment, 0},
		{"apps", "ReplicaSet", readReplicaSet, 0},
		{"apps", "StatefulSet", readStatefulSet, 0},
		{"apps", "DaemonSet", readDaemonSet, 0},
		{"batch", "Job", readJob, ends},
		{"batch", "CronJob", readCronJob, 0},

		{kubeflowGroup, "PyTorchJob", readKubeflowJob, ends | whole},
		{kubeflowGroup, "TFJob", readKubeflowJob, ends | whole},
		{kubeflowGroup, "JAXJob", readKubeflowJob, ends | whole},
		{kubeflowGroup, "XGBoostJob", readKubeflowJob, ends | whole},
		{kubeflowGroup, "PaddleJob", readKubeflowJob, ends | whole},
		{kubeflowGroup, "MXJob", readKubeflowJob, ends | whole},
		{kubeflowGroup, "MPIJob", readKubeflowJob, ends | whole},
		{trainerGroup, "TrainJob", readTrainJob, ends | whole},
		{"jobset.x-k8s.io", "JobSet", readJobSet, ends | whole},
		{"leaderworkerset.x-k8s.io", "LeaderWorkerSet", readLeaderWorkerSet, whole},
		{"ray.io", "RayCluster", readRayCluster, whole},
		{"ray.io", "RayJob", readRayJob, ends | whole},
		{"ray.io", "RayService", readRayService, whole},
		{"batch.volcano.sh", "Job", readVolcanoJob, ends | whole},
		{kserveGroup, "InferenceService", readInferenceService, 0},
		{kserveGroup, "LLMInferenceService", readLLMInferenceService, 0},
		{argoGroup, "Workflow", readWorkflow, ends},
		{argoGroup, "CronWorkflow", readWorkflow, 0},
		{argoGroup, workflowTemplateKind, readWorkflow, 0},
		{argoGroup, clusterWorkflowTemplateKind, readWorkflow, 0},
		{"apps.openshift.io", "DeploymentConfig", readDeploymentConfig, 0},
		{kubevirtGroup, "VirtualMachine", readVirtualMachine, 0},
		{kubevirtGroup, "VirtualMachineInstance", readVirtualMachineInstance, ends},
		{kubevirtGroup, "VirtualMachineInstanceReplicaSet", readInstanceReplicaSet, 0},
		{"pool.kubevirt.io", "VirtualMachinePool", readVirtualMachinePool, 0},
	}
}

// builtIn reports whether Kubernetes defines the kind. The group of a custom resource has a dot in it.
func (k kind) builtIn() bool { return !strings.Contains(k.group, ".") }

func (k kind) apiVersion() string { return metav1.GroupVersion{Group: k.group, Version: "v1"}.String() }

// openShiftGroups has the group of each kind that OpenShift's templates may still give as plain v1.
var openShiftGroups = map[string]string{
	"DeploymentConfig": "apps.openshift.io", "Template": templateGroup, "Route": "route.openshift.io",
	"BuildConfig": "build.openshift.io", "ImageStream": "image.openshift.io", "RoleBinding": "authorization.openshift.io",
}

func groupOf(object Object) string {
	if group, legacy := openShiftGroups[object.GetKind()]; legacy && object.GetAPIVersion() == "v1" {
		return group
	}
	return object.GroupVersionKind().Group
}

// kindOf returns nil for a kind whose rules are not known.
func kindOf(object Object) *kind {
	group, name := groupOf(object), object.GetKind()
	for _, k := range kinds() {
		if k.group == group && k.name == name {
			return &k
		}
	}
	return nil
}

func (s *source) read() {
	group := groupOf(s.object)
	if err := checkKind(metav1.TypeMeta{APIVersion: s.object.GetAPIVersion(), Kind: s.Kind}, group); err != nil {
		s.err = fmt.Errorf("%s: %w", s.Where, err)
		return
	}
	k := kindOf(s.object)
	if k == nil {
		if !makesNoPods(group, s.Kind) {
			readUnknown(s)
		}
		return
	}
	s.Whole, s.Ended = k.traits&whole != 0, k.traits&ends != 0 && s.finished()
	k.read(s)
	if len(s.object.unset) > 0 {
		s.note("%s", describeUnset(s.object.unset))
	}
}

// makesNoPods is true of the rest of Kubernetes' and OpenShift's own kinds, and of definitions.
func makesNoPods(group, name string) bool {
	switch group {
	case "apiextensions.k8s.io", "apiregistration.k8s.io", "autoscaling.k8s.io", "gateway.networking.k8s.io", "snapshot.storage.k8s.io",
		"route.openshift.io", "image.openshift.io", "authorization.openshift.io", "security.openshift.io":
		return true
	}
	// The suffix k8s.io proves nothing: Spark's operator has it too.
	return scheme.Scheme.IsGroupRegistered(group) || definitionKindOf(group, name) != nil
}

// checkKind refuses a mistyped kind, which would otherwise be passed over like a Service.
func checkKind(header metav1.TypeMeta, group string) error {
	if header.APIVersion == "" {
		return errors.New("apiVersion is missing; check its spelling")
	}
	custom := strings.Contains(group, ".")
	for _, k := range append(kinds(), kind{group: templateGroup, name: "Template"}) {
		switch {
		case !strings.EqualFold(k.name, strings.TrimSpace(header.Kind)):
		case custom && k.group == group && k.name != header.Kind:
			return fmt.Errorf("there is no kind %.60q in %.60q; write kind: %s", header.Kind, header.APIVersion, k.name)
		case !custom && k.builtIn() && header != (metav1.TypeMeta{APIVersion: k.apiVersion(), Kind: k.name}):
			return fmt.Errorf("there is no kind %.60q in %.60q; write apiVersion: %s and kind: %s", header.Kind, header.APIVersion, k.apiVersion(), k.name)
		}
	}
	malformed := len(validation.IsDNS1035Label(strings.ToLower(header.Kind))) > 0
	if malformed || !custom && !scheme.Scheme.Recognizes(header.GroupVersionKind()) {
		return errNoKind(header)
	}
	return nil
}
