package disks

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/module/disks/volumestats"
	"github.com/nearside-operator/nearside/internal/module/guard"
)

type volumeSamples = map[volumestats.Volume]disks.Sample

// mountedClaim is a claim, and the pod through which it is measured.
type mountedClaim struct {
	pod     *corev1.Pod
	claim   string
	reading *reading
}

// MonitorVolumes measures and grows the mounted claims, until the channel of SetupWithManager stops it.
// In each interval it sends one request to each node that has such a claim, and waits for none of them.
func (r *PVCReconciler) MonitorVolumes() {
	defer diskStates.Reset()
	var polls sync.WaitGroup
	defer polls.Wait()
	// One node's answer must not stop the module, so a panic in a poll is only logged.
	ctx, cancel := context.WithCancel(guard.WithStop(context.Background(), func(error) {}))
	defer cancel()
	guard.Go(ctx, func() {
		<-r.stop
		cancel()
	})
	for guard.Sleep(ctx, r.interval) {
		byAddress, err := r.mountedClaims(ctx)
		if err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Could not list the mounted claims")
		}
		hostnames := r.NodeCache.GetNodesByIP()
		for address, claims := range byAddress {
			if _, busy := r.InProgress.LoadOrStore(address, true); busy {
				continue
			}
			polls.Go(guard.Func(ctx, func() {
				defer r.InProgress.Delete(address)
				r.pollNode(ctx, address, hostnames[address], claims)
			}))
		}
	}
}

// mountedClaims groups the claims to measure by the address of their node. A shared claim goes to its oldest pod.
func (r *PVCReconciler) mountedClaims(ctx context.Context) (map[string][]mountedClaim, error) {
	all, err := podsWith(ctx, r, "", anyClaim)
	if err != nil {
		return nil, err
	}
	var pods []*corev1.Pod
	for i := range all {
		if inUse(&all[i]) {
			pods = append(pods, &all[i])
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	byAddress, current := map[string][]mountedClaim{}, map[types.UID]*reading{}
	for _, pod := range pods {
		for _, name := range claimsOf(pod) {
			config, claim := r.monitored(ctx, pod.Namespace, name)
			if claim == nil || current[claim.UID] != nil {
				continue
			}
			key := request(config.Namespace, config.Name)
			known := r.readings.of(claim.UID)
			if known == nil || known.config != key {
				known = &reading{config: key}
			}
			current[claim.UID] = known
			byAddress[pod.Status.HostIP] = append(byAddress[pod.Status.HostIP], mountedClaim{pod, name, known})
		}
	}
	r.readings.replace(current)
	return byAddress, nil
}

// monitored returns a claim and its DiskConfig, or nil if it is not to be measured. They must not be changed.
func (r *PVCReconciler) monitored(ctx context.Context, namespace, name string) (*v1.DiskConfig, *corev1.PersistentVolumeClaim) {
	claim := &corev1.PersistentVolumeClaim{}
	if r.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, claim, client.UnsafeDisableDeepCopy) != nil || claim.DeletionTimestamp != nil {
		return nil, nil
	}
	configs, _ := configsIn(ctx, r, namespace) // a synced cache cannot fail
	config := disks.GrowerOf(claim, configs)
	if config == nil || config.Spec.Policy.Pause {
		return nil, nil
	}
	return config, claim
}

// pollNode asks one kubelet for its samples, and syncs its claims.
func (r *PVCReconciler) pollNode(ctx context.Context, address, hostname string, claims []mountedClaim) {
	// Each node has its own moment in the first half of the interval, so that the answers do not all come at once.
	if !guard.Sleep(ctx, r.interval/2048*time.Duration(crc32.ChecksumIEEE([]byte(address))%1024)) {
		return
	}
	samples, failure := r.NodeCache.readSamples(ctx, claims[0].pod.Spec.NodeName, address, hostname)
	for _, m := range claims {
		if ctx.Err() == nil {
			r.syncClaim(ctx, m, samples, failure)
		}
	}
}
