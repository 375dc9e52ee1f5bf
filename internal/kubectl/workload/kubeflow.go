package workload

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// roles are the replica specs of a job of Kubeflow's training operator or MPI operator, by name.
type roles map[string]struct {
	Replicas *int32                 `json:"replicas"`
	Template corev1.PodTemplateSpec `json:"template"`
}

type kubeflowJob struct {
	Spec struct {
		PyTorch roles `json:"pytorchReplicaSpecs"`
		TF      roles `json:"tfReplicaSpecs"`
		JAX     roles `json:"jaxReplicaSpecs"`
		XGBoost roles `json:"xgbReplicaSpecs"`
		Paddle  roles `json:"paddleReplicaSpecs"`
		MX      roles `json:"mxReplicaSpecs"`
		MPI     roles `json:"mpiReplicaSpecs"`

		RunPolicy struct {
			Suspend *bool `json:"suspend"`
		} `json:"runPolicy"`
		ElasticPolicy struct {
			MaxReplicas int32 `json:"maxReplicas"`
		} `json:"elasticPolicy"`
	} `json:"spec"`
}

func (j *kubeflowJob) roles(kind string) (field string, all roles) {
	switch kind {
	case "PyTorchJob":
		return "pytorchReplicaSpecs", j.Spec.PyTorch
	case "TFJob":
		return "tfReplicaSpecs", j.Spec.TF
	case "JAXJob":
		return "jaxReplicaSpecs", j.Spec.JAX
	case "XGBoostJob":
		return "xgbReplicaSpecs", j.Spec.XGBoost
	case "PaddleJob":
		return "paddleReplicaSpecs", j.Spec.Paddle
	case "MXJob":
		return "mxReplicaSpecs", j.Spec.MX
	}
	return "mpiReplicaSpecs", j.Spec.MPI
}

func readKubeflowJob(s *source) {
	var job kubeflowJob
	if !s.decode(&job, inTemplates) {
		return
	}
	field, all := job.roles(s.Kind)
	if len(all) == 0 {
		s.fail("spec.%s is missing; check its spelling and indentation", field)
	}
	s.suspended(job.Spec.RunPolicy.Suspend)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		role, path, lower := all[name], "spec."+field+"."+name, strings.ToLower(name)
		labels, byDefault := map[string]string{"training.kubeflow.org/job-name": s.Name, "training.kubeflow.org/replica-type": lower}, 1
		if s.Kind == "MPIJob" && lower == "worker" {
			byDefault = 0
		}
		// The MPI operator names the role in another label than the training operator does.
		if s.Kind == "MPIJob" && s.object.GroupVersionKind().Version != "v1" {
			labels = map[string]string{"training.kubeflow.org/job-name": s.Name, "training.kubeflow.org/job-role": lower}
		}
		t := Template{Name: name, Path: path + ".template", Replicas: s.count(path+".replicas", role.Replicas, byDefault), Pod: podOf(&role.Template), RunsOnce: true}
		t.ReplicasField = path + ".replicas"
		if most := int(job.Spec.ElasticPolicy.MaxReplicas); lower == "worker" && most > t.Replicas {
			t.Elastic = true
			s.note("its elastic policy allows %d workers, and %d are counted", most, t.Replicas)
		}
		s.add(t, labels)
	}
}
