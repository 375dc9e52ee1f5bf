package disks

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

// Selects reports whether config gives disks to a new pod of its namespace.
func Selects(config *v1.DiskConfig, pod *corev1.Pod) bool {
	_, holder := pod.Labels[HolderLabel]
	if config.DeletionTimestamp != nil || OnlyGrows(config) || holder || podinfo.IsMirror(pod) {
		return false
	}
	return labels.ValidatedSetSelector(config.Spec.PodSelector).Matches(labels.Set(pod.Labels))
}

// Mounts reports whether a claim is among a pod's volumes.
func Mounts(pod *corev1.Pod, claim string) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim
	})
}

// Anchored reports whether a pod was prepared to take config's disks while it runs.
func Anchored(pod *corev1.Pod, config *v1.DiskConfig) bool {
	name := AnchorName(config)
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == name && v.DownwardAPI != nil })
}

// Inject gives a new pod the disks of a family. Doing it again changes nothing.
func Inject(pod *corev1.Pod, config *v1.DiskConfig, first string, added []*corev1.PersistentVolumeClaim) error {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, ConfigLabel+"/"+shortHash(string(config.UID)), config.Name)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, FamilyPrefix+config.Name, first)
	requireNodes(pod, config.Spec.NodeSelector)

	var faults []error
	if config.Spec.Policy.HotAdd {
		faults = append(faults, anchor(pod, config))
	}
	faults = append(faults, mountClaim(pod, first, MountPath(config, 0)))
	for _, claim := range added {
		faults = append(faults, mountClaim(pod, claim.Name, MountPath(config, IndexOf(claim))))
	}
	return errors.Join(faults...)
}

func mountClaim(pod *corev1.Pod, claim, at string) error {
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
	return mount(pod, corev1.Volume{Name: claim, VolumeSource: source}, corev1.VolumeMount{Name: claim, MountPath: at})
}

// anchor covers the disks' parent directory with a volume that follows mounts on the node.
//
// It is a downward API volume without files, which the kubelet makes as an emptyDir in memory.
// The kubelet unmounts such a volume before it removes anything, and the kernel refuses that while
// a disk is mounted beneath it: so no clean-up can descend into a disk. Unlike a plain emptyDir it
// is read-only, so a write to a disk that is not there fails rather than lands in memory.
func anchor(pod *corev1.Pod, config *v1.DiskConfig) error {
	name := AnchorName(config)
	return mount(pod,
		corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{}}},
		corev1.VolumeMount{Name: name, MountPath: anchorPath(config), ReadOnly: true, MountPropagation: new(corev1.MountPropagationHostToContainer)})
}

func mount(pod *corev1.Pod, volume corev1.Volume, wanted corev1.VolumeMount) error {
	if !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume.Name }) {
		pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
	}
	for i := range pod.Spec.Containers {
		if err := mountIn(&pod.Spec.Containers[i], wanted); err != nil {
			return err
		}
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; podinfo.IsSidecar(c) {
			_ = mountIn(c, wanted) // a sidecar that has a volume of its own at the path keeps it
		}
	}
	return nil
}

func mountIn(c *corev1.Container, wanted corev1.VolumeMount) error {
	at := slices.IndexFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Join("/", m.MountPath) == wanted.MountPath })
	switch {
	case at < 0:
		c.VolumeMounts = append(c.VolumeMounts, wanted)
	case c.VolumeMounts[at].Name != wanted.Name:
		return fmt.Errorf("container %s already has volume %s at %s; move that, or choose another mountPointPattern",
			c.Name, c.VolumeMounts[at].Name, wanted.MountPath)
	}
	return nil
}

// requireNodes narrows every alternative of the pod's required node affinity.
func requireNodes(pod *corev1.Pod, selector *metav1.LabelSelector) {
	wanted := nodeRequirements(selector)
	if len(wanted) == 0 {
		return
	}
	required := ensure(&ensure(&ensure(&pod.Spec.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution)
	if len(required.NodeSelectorTerms) == 0 {
		required.NodeSelectorTerms = []corev1.NodeSelectorTerm{{MatchExpressions: wanted}}
	}
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		if len(term.MatchExpressions)+len(term.MatchFields) == 0 {
			continue // it matches no node, and must not begin to
		}
		for _, r := range wanted {
			if !slices.ContainsFunc(term.MatchExpressions, func(has corev1.NodeSelectorRequirement) bool { return equality.Semantic.DeepEqual(has, r) }) {
				term.MatchExpressions = append(term.MatchExpressions, r)
			}
		}
	}
}

func nodeRequirements(selector *metav1.LabelSelector) []corev1.NodeSelectorRequirement {
	if selector == nil {
		return nil
	}
	var all []corev1.NodeSelectorRequirement
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		all = append(all, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{selector.MatchLabels[key]}})
	}
	for _, e := range selector.MatchExpressions {
		all = append(all, corev1.NodeSelectorRequirement{Key: e.Key, Operator: corev1.NodeSelectorOperator(e.Operator), Values: e.Values})
	}
	return all
}

func ensure[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}
