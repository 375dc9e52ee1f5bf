package disks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/netip"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/module/disks/volumestats"
	"github.com/nearside-operator/nearside/internal/module/guard"
)

var errUnknownNode = errors.New("no Node has the pod's host address")

// mounted is a claim, and the pod through which it is measured.
type mounted struct {
	pod     *corev1.Pod
	claim   string
	reading *reading
}

// MonitorVolumes measures and grows the mounted claims, pass after pass, until it is stopped.
// A pass sends one request to each node that has such a claim, and waits for none of them.
func (r *PVCReconciler) MonitorVolumes() {
	var visits sync.WaitGroup
	defer visits.Wait()
	// The first pass waits too, for the node table to fill.
	_ = wait.PollUntilContextCancel(r.monitoring, r.interval, false, func(ctx context.Context) (bool, error) { // ends with the context
		byAddress, err := r.survey(ctx)
		if err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Could not list the mounted claims")
		}
		r.kubelets.keep(r.NodeCache.uids().Has)
		hostnames := r.NodeCache.GetNodesByIP()
		for address, claims := range byAddress {
			if _, busy := r.InProgress.LoadOrStore(address, true); !busy {
				// One node's answer must not stop the module, so a panic is only logged.
				visits.Go(guard.Func(guard.WithStop(ctx, func(error) {}), func() {
					defer r.InProgress.Delete(address)
					r.visit(ctx, address, hostnames[address], claims)
				}))
			}
		}
		return false, nil
	})
}

// survey groups the claims to measure by the address of their node. A shared claim goes to its oldest pod.
func (r *PVCReconciler) survey(ctx context.Context) (map[string][]mounted, error) {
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
	byAddress, current := map[string][]mounted{}, map[types.UID]*reading{}
	for _, pod := range pods {
		for _, name := range claimsOf(pod) {
			config, claim := r.monitored(ctx, pod.Namespace, name)
			if claim == nil || current[claim.UID] != nil {
				continue
			}
			key := request(config.Namespace, config.Name)
			current[claim.UID] = r.readings.of(claim.UID)
			if known := current[claim.UID]; known == nil || known.config != key {
				current[claim.UID] = &reading{config: key}
			}
			byAddress[pod.Status.HostIP] = append(byAddress[pod.Status.HostIP], mounted{pod, name, current[claim.UID]})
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

// visit asks one kubelet, and tends its claims.
func (r *PVCReconciler) visit(ctx context.Context, address, hostname string, claims []mounted) {
	// Each node has its own moment in the first half of a pass, so that the answers do not all come at once.
	if !guard.Sleep(ctx, r.interval/2048*time.Duration(crc32.ChecksumIEEE([]byte(address))%1024)) {
		return
	}
	samples, failure := r.ask(ctx, claims[0].pod.Spec.NodeName, address, hostname)
	for _, m := range claims {
		if ctx.Err() == nil {
			r.tend(ctx, m, samples, failure)
		}
	}
}

func (r *PVCReconciler) ask(ctx context.Context, node, address, hostname string) (samples map[volumestats.Volume]disks.Sample, err error) {
	entry := r.NodeCache.entry(node)
	if ip, invalid := netip.ParseAddr(address); invalid != nil || hostname == "" || entry.uid == "" {
		err = errUnknownNode
	} else {
		samples, err = r.kubelets.read(ctx, entry, volumestats.Kubelet{Address: netip.AddrPortFrom(ip, entry.port), Hostname: hostname})
	}
	if err != nil {
		countError("Node", "measure")
		return nil, fmt.Errorf("the kubelet of %s: %w", node, err)
	}
	return samples, nil
}
