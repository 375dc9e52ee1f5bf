package workload

import (
	"cmp"
	"fmt"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const exclusiveJobAnnotation = "alpha.jobset.sigs.k8s.io/exclusive-topology"

// jobSet is a JobSet, or the template for one in a training runtime.
type jobSet struct {
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              struct {
		Suspend        *bool           `json:"suspend,omitempty"`
		ReplicatedJobs []replicatedJob `json:"replicatedJobs,omitempty"`
	} `json:"spec"`
}

type replicatedJob struct {
	Name      string `json:"name"`
	Replicas  *int32 `json:"replicas,omitempty"`
	DependsOn []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"dependsOn,omitempty"`
	Template batchv1.JobTemplateSpec `json:"template"`
}

func readJobSet(s *source) {
	var set jobSet
	if s.decode(&set, inTemplates) {
		s.suspended(set.Spec.Suspend)
		s.addJobSet(&set, func(i int) string { return fmt.Sprintf("spec.replicatedJobs[%d]", i) })
	}
}

func (s *source) addJobSet(set *jobSet, pathOf func(job int) string) {
	jobs := set.Spec.ReplicatedJobs
	if len(jobs) == 0 || len(jobs) > MaxTemplates {
		s.fail("there are %d replicatedJobs; give from 1 to %d", len(jobs), MaxTemplates)
		return
	}
	first, last := spans(jobs)
	for i := range jobs {
		for step := first[i]; step <= last[i]; step++ {
			s.addReplicatedJob(set, &jobs[i], pathOf(i), step)
		}
	}
}

// spans gives the first and last step of each job. A job lasts until the start of one that awaits its completion.
func spans(jobs []replicatedJob) (first, last []int) {
	first, last = make([]int, len(jobs)), make([]int, len(jobs))
	position, awaited, final := map[string]int{}, map[int]int{}, 0
	for i, job := range jobs {
		var completed []int
		for _, dependency := range job.DependsOn {
			switch earlier, known := position[dependency.Name]; {
			case known && dependency.Status == "Complete":
				first[i], completed = max(first[i], first[earlier]+1), append(completed, earlier)
			case known:
				first[i] = max(first[i], first[earlier])
			}
		}
		for _, earlier := range completed {
			awaited[earlier] = max(awaited[earlier], first[i])
		}
		position[job.Name], final = i, max(final, first[i])
	}
	for i := range jobs {
		last[i] = cmp.Or(awaited[i], final+1) - 1
	}
	return first, last
}

func (s *source) addReplicatedJob(set *jobSet, job *replicatedJob, path string, step int) {
	spec := &job.Template.Spec
	jobs, pods := s.count(path+".replicas", job.Replicas, 1), s.parallelism(path+".template.spec", spec)
	t := Template{
		Name: job.Name, Path: path + ".template.spec.template", Step: step, Replicas: jobs * pods, Pod: podOf(&spec.Template),
		RunsOnce: int(ptr.Deref(spec.Completions, 0)) <= pods, Estimated: s.Kind != "JobSet",
	}
	labels := map[string]string{"jobset.sigs.k8s.io/jobset-name": s.Name, "jobset.sigs.k8s.io/replicatedjob-name": job.Name}
	topology := cmp.Or(job.Template.Annotations[exclusiveJobAnnotation], set.Annotations[exclusiveJobAnnotation])
	if !s.keepsApart(topology, jobs) {
		s.add(t, labels)
		return
	}
	for i := range jobs {
		one := t
		one.Name, one.Replicas = fmt.Sprintf("%s-%d", job.Name, i), pods
		own := s.exclusive(&one, topology, "jobset.sigs.k8s.io/job-key", s.Name+"-"+one.Name)
		s.add(one, overlay(labels, own, map[string]string{"jobset.sigs.k8s.io/job-index": strconv.Itoa(i)}))
	}
}
