package disks_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"

	v1 "github.com/nearside-operator/nearside/api/discoblocks/v1"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/lab/internal/controlplane"
	"github.com/nearside-operator/nearside/lab/internal/standin/storage"
)

const (
	fleetNodes, fleetClaims, fleetConfigs = 500, 5000, 50
	fleetInterval                         = 3 * time.Second
	fleetPasses                           = 10
	// hungNodes is more than any pool of workers could absorb.
	hungNodes = 100
)

// BenchmarkFleet counts what the module does for a fleet at rest, and then with a fifth of its kubelets hung.
func BenchmarkFleet(b *testing.B) {
	check := func(err error) {
		if err != nil {
			b.Helper()
			b.Fatal(err)
		}
	}
	ctrl.SetLogger(logr.Discard())
	ctx := b.Context()
	r, err := startRig(ctx, controlplane.Options{NoControllers: true, NoScheduler: true}, fleetInterval)
	check(err)
	defer func() { check(r.stop()) }()
	fleet, err := r.populate(ctx)
	check(errors.Join(err, r.startModule(ctx), r.awaitMeasured(ctx)))

	healthy, hung := fleet[:fleetNodes-hungNodes], fleet[fleetNodes-hungNodes:]
	time.Sleep(2 * fleetInterval)
	writes := len(r.requests.Writes())
	atRest := observePasses(fleet)
	writes = len(r.requests.Writes()) - writes
	for _, n := range hung {
		n.Hung.Store(true)
	}
	beside := observePasses(healthy)

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(atRest.requestsPerPass, "requests/node/pass")
	b.ReportMetric(float64(writes), "writes-at-rest")
	b.ReportMetric(beside.requestsPerPass, "requests/node/pass-beside-hung")
	b.ReportMetric(beside.longestGap.Seconds()/atRest.longestGap.Seconds(), "longest-gap-beside-hung/at-rest")
	if writes > 0 || atRest.most > fleetPasses+1 || beside.fewest < fleetPasses-1 {
		b.Errorf("in %d passes: %d writes, up to %d requests to a node, and as few as %d beside hung kubelets", fleetPasses, writes, atRest.most, beside.fewest)
	}
}

type observation struct {
	requestsPerPass float64
	fewest, most    int64
	// longestGap is the longest that any node went without a request.
	longestGap time.Duration
}

func observePasses(fleet []*storage.Node) (o observation) {
	start := time.Now()
	first, seen, seenAt := make([]int64, len(fleet)), make([]int64, len(fleet)), slices.Repeat([]time.Time{start}, len(fleet))
	for i, n := range fleet {
		first[i] = n.Requests.Load()
		seen[i] = first[i]
	}
	for ; time.Since(start) < fleetPasses*fleetInterval; time.Sleep(5 * time.Millisecond) {
		now := time.Now()
		for i, n := range fleet {
			o.longestGap = max(o.longestGap, now.Sub(seenAt[i]))
			if count := n.Requests.Load(); count > seen[i] {
				seen[i], seenAt[i] = count, now
			}
		}
	}
	for i := range seen {
		seen[i] -= first[i]
		o.requestsPerPass += float64(seen[i]) / fleetPasses / float64(len(fleet))
	}
	o.fewest, o.most = slices.Min(seen), slices.Max(seen)
	return o
}

// populate stores the fleet as the module and the binder would have left it, with every disk half full.
func (r *rig) populate(ctx context.Context) (fleet []*storage.Node, err error) {
	for i := range fleetNodes {
		n, err := r.storage.AddNode(ctx, fmt.Sprint("node-", i), nil)
		if err != nil {
			return nil, err
		}
		fleet = append(fleet, n)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range fleetConfigs {
		w := newWorkload(mode(v1.ReadWriteOnce))
		group.Go(func() error {
			err := errors.Join(r.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: w.pod.Namespace}}), r.Create(ctx, w.config))
			for j := i; j < fleetClaims && err == nil; j += fleetConfigs {
				pod := w.pod.DeepCopy()
				pod.Name, pod.Spec.NodeName = fmt.Sprint("db-", j), fleet[j*fleetNodes/fleetClaims].Name
				err = r.seed(ctx, w.config, pod)
			}
			return err
		})
	}
	return fleet, group.Wait()
}

func (r *rig) seed(ctx context.Context, config *v1.DiskConfig, pod *corev1.Pod) error {
	name, err := disks.FamilyFor(config, pod, pod.Name)
	if err != nil {
		return err
	}
	if err := disks.Inject(pod, config, name, nil); err != nil {
		return err
	}
	claim := disks.FirstClaim(config, name)
	claim.Spec.VolumeName = name
	disks.Record(claim, config, []corev1.Pod{*pod})
	if err := errors.Join(r.Create(ctx, claim), r.Create(ctx, pod)); err != nil {
		return err
	}
	claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: claim.Spec.Resources.Requests}
	r.storage.Change(claim, func(v *storage.Volume) { v.Used = storage.Space(claim) / 2 })
	return r.Status().Update(ctx, claim)
}

func (r *rig) awaitMeasured(ctx context.Context) error {
	return r.Await(ctx, "every disk to be measured", func(ctx context.Context) error {
		time.Sleep(fleetInterval)
		var configs v1.DiskConfigList
		err, ready := r.List(ctx, &configs), 0
		for _, config := range configs.Items {
			ready += len(slices.DeleteFunc(config.Status.Disks, func(disk v1.Disk) bool { return disk.State != v1.DiskReady }))
		}
		if ready < fleetClaims {
			return errors.Join(err, fmt.Errorf("%d are", ready))
		}
		return nil
	})
}
