package workload

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/nearside-operator/nearside/internal/placement/gang"
)

type volcanoJob struct {
	Spec struct {
		SchedulerName     string `json:"schedulerName"`
		PriorityClassName string `json:"priorityClassName"`
		MinAvailable      int32  `json:"minAvailable"`
		Tasks             []struct {
			Name     string                 `json:"name"`
			Replicas *int32                 `json:"replicas"`
			Template corev1.PodTemplateSpec `json:"template"`
		} `json:"tasks"`
	} `json:"spec"`
}

func readVolcanoJob(s *source) {
	var job volcanoJob
	if !s.decode(&job, inTemplates) {
		return
	}
	if len(job.Spec.Tasks) == 0 {
		s.fail("spec.tasks is missing; check its spelling and indentation")
	}
	s.Scheduler = "volcano"
	for i, task := range job.Spec.Tasks {
		name, path, pod := cmp.Or(task.Name, fmt.Sprint("default", i)), fmt.Sprintf("spec.tasks[%d]", i), podOf(&task.Template)
		pod.Spec.SchedulerName = cmp.Or(pod.Spec.SchedulerName, job.Spec.SchedulerName, s.Scheduler)
		pod.Spec.PriorityClassName = cmp.Or(pod.Spec.PriorityClassName, job.Spec.PriorityClassName)
		t := Template{Name: name, Path: path + ".template", Replicas: s.count(path+".replicas", task.Replicas, 0), Pod: pod, RunsOnce: true}
		s.add(t, map[string]string{"volcano.sh/job-name": s.Name, gang.TaskAnnotation: name})
	}
	if least, all := int(job.Spec.MinAvailable), s.mostPods(); least > 0 && least < all {
		s.note("it starts once %d of its %d pods have room, by its minAvailable", least, all)
	}
}
