package disks

import (
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
)

// CommonPath returns a path at which two DiskConfigs would mount different volumes, or "".
func CommonPath(a, b *v1.DiskConfig) string {
	pathsA, pathsB := diskPaths(a), diskPaths(b)
	common := pathsA.Intersection(pathsB)
	if a.Spec.Policy.HotAdd && pathsB.Has(anchorPath(a)) {
		common.Insert(anchorPath(a))
	}
	if b.Spec.Policy.HotAdd && pathsA.Has(anchorPath(b)) {
		common.Insert(anchorPath(b))
	}
	if common.Len() == 0 {
		return ""
	}
	return sets.List(common)[0]
}

func diskPaths(config *v1.DiskConfig) sets.Set[string] {
	paths := sets.New[string]()
	for index := range max(1, int(config.Spec.Policy.MaximumNumberOfDisks)) {
		paths.Insert(MountPath(config, index))
	}
	return paths
}

// Nested reports whether one of two DiskConfigs selects every pod that the other does.
func Nested(a, b *v1.DiskConfig) bool {
	covers := func(wide, narrow labels.Set) bool { return labels.ValidatedSetSelector(wide).Matches(narrow) }
	return covers(a.Spec.PodSelector, b.Spec.PodSelector) || covers(b.Spec.PodSelector, a.Spec.PodSelector)
}
