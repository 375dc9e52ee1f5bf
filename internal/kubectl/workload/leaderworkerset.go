package workload

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

const leaderWorkerPrefix = "leaderworkerset.sigs.k8s.io/"

type leaderWorkerSet struct {
	Spec struct {
		Replicas *int32 `json:"replicas"`
		Group    struct {
			Size   *int32                         `json:"size"`
			Leader *corev1.PodTemplateSpec        `json:"leaderTemplate"`
			Worker corev1.PodTemplateSpec         `json:"workerTemplate"`
			Claims []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
		} `json:"leaderWorkerTemplate"`
	} `json:"spec"`
}

func readLeaderWorkerSet(s *source) {
	var set leaderWorkerSet
	if !s.decode(&set, inTemplates) {
		return
	}
	groups, size := s.count("spec.replicas", set.Spec.Replicas, 1), s.count("spec.leaderWorkerTemplate.size", set.Spec.Group.Size, 1)
	if size == 0 {
		s.fail("spec.leaderWorkerTemplate.size is 0; give 1 or more, since it counts the leader")
	}
	annotations := s.object.GetAnnotations()
	if topology := annotations[leaderWorkerPrefix+"subgroup-exclusive-topology"]; topology != "" {
		s.note("not checked: that each subgroup has a %.100s to itself", topology)
	}
	topology := annotations[leaderWorkerPrefix+"exclusive-topology"]
	if !s.keepsApart(topology, groups) {
		for _, t := range set.templates(groups, size) {
			s.addGroupRole(t, set.Spec.Group.Leader != nil, nil)
		}
		return
	}
	for i := range groups {
		for _, t := range set.templates(1, size) {
			key := s.exclusive(&t, topology, leaderWorkerPrefix+"group-key", fmt.Sprintf("%s-%d", s.Name, i))
			s.addGroupRole(t, set.Spec.Group.Leader != nil, key)
		}
	}
}

// templates makes the leaders from the workers' template if they have none of their own.
func (set *leaderWorkerSet) templates(groups, size int) []Template {
	const path = "spec.leaderWorkerTemplate."
	group := &set.Spec.Group
	all := []Template{{Name: "worker", Path: path + "workerTemplate", Replicas: groups * size, Pod: podOf(&group.Worker)}}
	if group.Leader != nil {
		all[0].Replicas -= groups
		all = append([]Template{{Name: "leader", Path: path + "leaderTemplate", Replicas: groups, Pod: podOf(group.Leader)}}, all...)
	}
	for _, t := range all {
		addClaims(t.Pod, group.Claims)
	}
	return all
}

func (s *source) addGroupRole(t Template, hasLeaders bool, group map[string]string) {
	const index = leaderWorkerPrefix + "worker-index"
	labels, leads := overlay(group, map[string]string{leaderWorkerPrefix + "name": s.Name}), t.Name == "leader"
	t.owns = func(pod *corev1.Pod) bool {
		return hasLabels(pod.Labels, labels) && (!hasLeaders || leads == (pod.Labels[index] == "0"))
	}
	s.add(t, labels)
}
