// Package gangs schedules the pods of a gang together: it binds them only if the gang's minimum fits.
//
// kube-scheduler has a cycle for pod groups, but its feature gate does not exist in Kubernetes 1.34, and it
// tries a waiting group again by timer. So members are kept out of the scheduler's queue, and a gang that
// is worth trying is represented there by a ticket. When the ticket is popped, the members go through the
// plugins of their profile as they would in the stock cycle:
//
//	too few pods ─► ticket ─► trial ─► reserve ─► PreBind all ─► check all ─► Bind
//	                  ▲         │                      │             │          │
//	                  │         ▼ undone               ▼ withdrawn   ▼          ▼ a member is lost
//	                  └──── waiting, until an event could let in the member that found no node
//
// A waiting gang holds nothing, unless it has evicted pods, has lost a member, or has been overtaken. See [room].
package gangs

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	stockcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	stockqueue "k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/nearside-operator/nearside/internal/placement/gang"
	"github.com/nearside-operator/nearside/scheduler/internal/plugin"
)

// Coordinator schedules the gangs of all profiles that have the Nearside plugin.
type Coordinator struct {
	replica *plugin.Replica
	sched   *scheduler.Scheduler
	logger  klog.Logger
	// queue is the scheduler's own, which never has a member.
	queue stockqueue.SchedulingQueue
	// profile is any of ours, for what all profiles share.
	profile  framework.Framework
	snapshot *stockcache.Snapshot
	// hints is by the name of the profile.
	hints     map[string][]hint
	podGroups *podGroups
	synced    toolscache.InformerSynced

	// dirty has the gangs that are to be looked at, and unpublished those whose pods may have an outdated status.
	dirty, unpublished workqueue.TypedDelayingInterface[gang.Key]
	rewrites           flowcontrol.RateLimiter

	mu sync.Mutex
	// leading is set once this replica schedules. A standby only keeps track of the members.
	leading bool
	gangs   map[gang.Key]*record
	// blocked has the gangs that wait for an event.
	blocked map[*record]bool
	tickets map[types.UID]*record
	issued  int
	retries retries
	// trying is the gang whose trial is under way, and missed has the events since that began.
	trying *record
	missed []event
}

// New returns a coordinator that does nothing until it is attached.
func New(replica *plugin.Replica) *Coordinator {
	c := &Coordinator{
		replica:     replica,
		hints:       map[string][]hint{},
		dirty:       workqueue.NewTypedDelayingQueue[gang.Key](),
		unpublished: workqueue.NewTypedDelayingQueue[gang.Key](),
		rewrites:    flowcontrol.NewTokenBucketRateLimiter(rewritesPerSecond, rewriteBurst),
		gangs:       map[gang.Key]*record{},
		blocked:     map[*record]bool{},
		tickets:     map[types.UID]*record{},
		retries:     retries{due: map[*record]bool{}},
	}
	replica.RunningGang = c.running
	return c
}

// Attach puts the coordinator between a scheduler and its queue. Call it before the scheduler's informers start.
func (c *Coordinator) Attach(ctx context.Context, sched *scheduler.Scheduler) (err error) {
	c.sched, c.queue, c.logger = sched, sched.SchedulingQueue, klog.FromContext(ctx)
	for name, profile := range sched.Profiles {
		if c.replica.Plugin(name) == nil {
			continue
		}
		if c.hints[name], err = hintsOf(ctx, profile); err != nil {
			return fmt.Errorf("reading the queueing hints of profile %s: %w", name, err)
		}
		c.profile = profile
		profile.SetPodActivator(queue{c.queue, c})
	}
	if c.profile == nil {
		return nil
	}
	c.snapshot = c.profile.MutableSnapshotSharedLister().(*stockcache.Snapshot)
	c.podGroups = newPodGroups(ctx, c.profile.KubeConfig(), c.podGroupsChanged)
	pods, err := c.profile.SharedInformerFactory().Core().V1().Pods().Informer().AddEventHandler(podHandler{c})
	if err != nil {
		return fmt.Errorf("watching the members of gangs: %w", err)
	}
	c.synced = pods.HasSynced
	sched.SchedulingQueue = queue{c.queue, c}
	sched.NextEntity = c.intercept(ctx, sched.NextEntity)
	return nil
}

type nextFunc = func(klog.Logger) (framework.QueuedEntityInfo, error)

// intercept tries a gang when its ticket is popped, and then gives the scheduler nothing to do.
func (c *Coordinator) intercept(ctx context.Context, next nextFunc) nextFunc {
	lead := sync.OnceValue(func() error { return c.lead(ctx) })
	return func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		if err := lead(); err != nil {
			return nil, err
		}
		entity, err := next(logger)
		info, isPod := entity.(*framework.QueuedPodInfo)
		if err != nil || !isPod || !isTicket(info.Pod) && !c.owns(info.Pod) {
			return entity, err
		}
		// A member gets here only if it joined its gang during a cycle of its own.
		c.queue.Done(info.Pod.UID)
		if isTicket(info.Pod) {
			c.redeem(ctx, info.Pod.UID)
		}
		return nil, nil
	}
}

// lead looks at every gang before the first pod is popped, so that those which the last leader left partly bound go first.
func (c *Coordinator) lead(ctx context.Context) error {
	if err := c.replica.AwaitTurn(ctx); err != nil {
		return err
	}
	if !toolscache.WaitForCacheSync(ctx.Done(), c.synced) {
		return context.Cause(ctx)
	}
	c.awaitPodGroups(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leading = true
	for _, g := range slices.SortedFunc(maps.Values(c.gangs), byRank) {
		c.advance(g)
	}
	go work(ctx, c.dirty, c.sync)
	go work(ctx, c.unpublished, c.publish)
	return nil
}

// awaitPodGroups gives the watches that the known pods need a moment to sync. One that may not list must not stop the scheduler.
func (c *Coordinator) awaitPodGroups(ctx context.Context) {
	c.mu.Lock()
	for _, g := range c.gangs {
		c.assess(g)
	}
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	toolscache.WaitForCacheSync(ctx.Done(), c.podGroups.synced)
}

// work handles the keys of a queue until ctx ends.
func work(ctx context.Context, keys workqueue.TypedInterface[gang.Key], handle func(context.Context, gang.Key)) {
	context.AfterFunc(ctx, keys.ShutDown)
	for key, closed := keys.Get(); !closed; key, closed = keys.Get() {
		handle(ctx, key)
		keys.Done(key)
	}
}

// owns reports whether the pod is a member that names one of our profiles.
func (c *Coordinator) owns(pod *corev1.Pod) bool {
	_, member := gang.Of(pod)
	return member && c.replica.Plugin(pod.Spec.SchedulerName) != nil
}
