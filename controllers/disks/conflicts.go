package disks

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/operator/condition"
)

// overlapMemory is longer than a controller waits before it tries a refused pod again.
const overlapMemory = 20 * time.Minute

type configVersion struct {
	uid        types.UID
	generation int64
}

func pairOf(a, b *v1.DiskConfig) [2]configVersion {
	return [2]configVersion{{a.UID, a.Generation}, {b.UID, b.Generation}}
}

// conflicts finds DiskConfigs that would mount two volumes at one path of one pod, or grow one claim.
type conflicts struct {
	cached   client.Reader
	readings *readings

	mu sync.Mutex
	// overlaps has the pairs that both selected a refused pod. Such a pod is never stored, so nothing else shows the conflict.
	overlaps map[[2]configVersion]time.Time
}

// refused notes that these DiskConfigs have all selected a pod that was refused.
func (c *conflicts) refused(configs []*v1.DiskConfig) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.overlaps, func(_ [2]configVersion, seen time.Time) bool { return time.Since(seen) > overlapMemory })
	for _, a := range configs {
		for _, b := range configs {
			if a != b {
				c.overlaps[pairOf(a, b)] = time.Now()
				c.readings.wake(request(a.Namespace, a.Name))
			}
		}
	}
}

func (c *conflicts) overlapped(a, b *v1.DiskConfig) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.overlaps[pairOf(a, b)]) < overlapMemory
}

// check names the other DiskConfigs that want one of config's paths or claims. Selected are the stored pods that config selects.
func (c *conflicts) check(ctx context.Context, config *v1.DiskConfig, selected []corev1.Pod) error {
	others, err := configsIn(ctx, c.cached, config.Namespace)
	if err != nil {
		return err
	}
	slices.SortFunc(others, func(a, b v1.DiskConfig) int { return strings.Compare(a.Name, b.Name) })
	var found []error
	for i := range others {
		other := &others[i]
		switch {
		case other.Name == config.Name || other.DeletionTimestamp != nil || disks.OnlyGrows(config) != disks.OnlyGrows(other):
		case disks.OnlyGrows(config):
			found = append(found, c.overClaim(ctx, config, other))
		default:
			found = append(found, c.overPath(config, other, selected))
		}
	}
	return errors.Join(found...)
}

func (c *conflicts) overPath(config, other *v1.DiskConfig, selected []corev1.Pod) error {
	path := disks.CommonPath(config, other)
	selectsToo := func(pod corev1.Pod) bool { return disks.Selects(other, &pod) }
	if path != "" && (disks.Nested(config, other) || c.overlapped(config, other) || slices.ContainsFunc(selected, selectsToo)) {
		return condition.Blocked(v1.ReasonMountPathConflict,
			"DiskConfig %s also mounts a volume at %s, so a pod that both select is refused; delete one of the two, "+
				"and create it with another podSelector or mountPointPattern", other.Name, path)
	}
	return nil
}

func (c *conflicts) overClaim(ctx context.Context, config, other *v1.DiskConfig) error {
	claims, err := wantedClaims(ctx, c.cached, config)
	var common []string
	for i := range claims {
		if disks.Wants(other, &claims[i]) {
			common = append(common, claims[i].Name)
		}
	}
	if err != nil || len(common) == 0 {
		return err
	}
	slices.Sort(common)
	return condition.Blocked(v1.ReasonClaimConflict,
		"DiskConfig %s also selects %s, and only the older of the two has effect there; narrow a claimSelector", other.Name, condition.Names(common))
}
