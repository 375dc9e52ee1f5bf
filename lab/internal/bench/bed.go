package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	etcd "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/nearside-operator/nearside/internal/module/guard"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/controlplane"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/manifests"
)

const (
	// workloadNamespace has the pods that the light nodes watch, and residentNamespace those that only take up room.
	workloadNamespace, residentNamespace = metav1.NamespaceDefault, "resident"
	// clients is the number of concurrent API calls of each kind.
	clients = 16
	// patience is how long a run may go without progress.
	patience = 3 * time.Minute
	// gcPercent is the GOGC of etcd, the API server and this process, which leaves more of the shared cores to the schedulers.
	gcPercent = 400
)

// memoryLimit is the heap at which each of those three collects its garbage sooner.
func (r *run) memoryLimit() int64 { return int64(max(r.Scale, 1) * (5 << 30)) }

// bed is an API server with light nodes.
type bed struct {
	*controlplane.ControlPlane
	storage *etcd.Client
	nodes   []*lightNode
	byName  map[string]*lightNode
	census  census
	// claiming gives each new pod a ResourceClaim of its own.
	claiming bool
	// warm is set once the API server has served a burst.
	warm bool
	// reportsToAPI is set while the clock runs. At other times reports go to etcd, with the metadata in firstReport.
	reportsToAPI atomic.Bool
	firstReport  atomic.Pointer[metav1.ObjectMeta]
	// silenced holds back reports and drops pods' statuses, until the workload is cleared.
	silenced atomic.Bool
	// keepsFailed leaves refused pods in the API, as a ReplicaSet does.
	keepsFailed atomic.Bool

	// admissions and reports have the nodes with work to do, and busy counts the work that is not done.
	admissions, reports workqueue.TypedInterface[*lightNode]
	busy                atomic.Int64
	serial              atomic.Int64
}

// withBed runs use on a fresh cluster.
func (r *run) withBed(ctx context.Context, nodes fleet.Fleet, stateFiles bool, use func(context.Context, *bed) error) error {
	cp, err := controlplane.Start(ctx, controlplane.Options{
		NoControllers: true, NoScheduler: true, Log: r.Log, Env: []string{fmt.Sprint("GOGC=", gcPercent), fmt.Sprint("GOMEMLIMIT=", r.memoryLimit())},
		// Past this many calls, a scheduler with no rate limit makes a TLS handshake for each further one, by the hundred.
		APIServerFlags: []string{"--http2-max-streams-per-connection=4000"},
	})
	if err != nil {
		return err
	}
	storage, err := etcd.New(etcd.Config{Endpoints: []string{cp.EtcdEndpoint()}})
	if err != nil {
		return errors.Join(err, cp.Stop())
	}
	b := &bed{
		ControlPlane: cp, storage: storage, byName: map[string]*lightNode{},
		admissions: workqueue.NewTyped[*lightNode](), reports: workqueue.NewTyped[*lightNode](),
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var workers sync.WaitGroup
	for range clients {
		workers.Go(func() { b.work(ctx, b.admissions, (*lightNode).admit, cancel) })
		workers.Go(func() { b.work(ctx, b.reports, (*lightNode).publish, cancel) })
	}
	if err = b.setUp(ctx, nodes, stateFiles); err == nil {
		err = use(ctx, b)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	cancel(nil)
	b.admissions.ShutDown()
	b.reports.ShutDown()
	workers.Wait()
	return errors.Join(err, storage.Close(), cp.Stop())
}

func (b *bed) work(ctx context.Context, queue workqueue.TypedInterface[*lightNode], do func(*lightNode, context.Context) error, fail func(error)) {
	for {
		n, closed := queue.Get()
		if closed {
			return
		}
		if err := do(n, ctx); err != nil {
			fail(fmt.Errorf("node %s: %w", n.name, err))
		}
		queue.Done(n)
	}
}

func (b *bed) setUp(ctx context.Context, nodes fleet.Fleet, stateFiles bool) error {
	if err := b.install(ctx); err != nil {
		return err
	}
	for i := range nodes {
		kind, err := newNodeKind(&nodes[i], b.Dir, stateFiles)
		if err != nil {
			return err
		}
		for _, name := range nodes[i].NodeNames() {
			n := &lightNode{name: name, nodeKind: kind, bed: b}
			b.nodes, b.byName[name] = append(b.nodes, n), n
		}
	}
	if err := each(ctx, len(b.nodes), func(ctx context.Context, i int) error { return b.nodes[i].start(ctx) }); err != nil {
		return err
	}
	if err := b.watchPods(ctx); err != nil {
		return err
	}
	return b.settle(ctx)
}

func (b *bed) install(ctx context.Context) error {
	for _, name := range []string{cluster.Namespace, residentNamespace} {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if _, err := b.Clientset.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return b.InstallCRDs(manifests.LoadAPI().Definition())
}

// settle waits until every node has judged its pods and published its report.
func (b *bed) settle(ctx context.Context) error {
	return until(ctx, "the nodes to settle", func() int { return int(b.busy.Load()) })
}

// nextName names pods in an order that a list keeps.
func (b *bed) nextName() string { return fmt.Sprintf("pod-%07d", b.serial.Add(1)) }

// create also names the pod.
func (b *bed) create(ctx context.Context, pod *corev1.Pod) error {
	pod.Name = b.nextName()
	if err := b.addClaim(ctx, pod); err != nil {
		return err
	}
	return persist(ctx, func() error {
		created, err := b.Clientset.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		if err == nil {
			*pod = *created
		}
		return err
	})
}

func (b *bed) delete(ctx context.Context, name string, grace int64) error {
	return persist(ctx, func() error {
		return b.Clientset.CoreV1().Pods(workloadNamespace).Delete(ctx, name, *metav1.NewDeleteOptions(grace))
	})
}

// clear removes the workload. Each node then reports once, if its last report is not that of the emptied node.
func (b *bed) clear(ctx context.Context) error {
	b.silenced.Store(true)
	names := b.census.names()
	if err := each(ctx, len(names), func(ctx context.Context, i int) error { return b.erase(ctx, names[i]) }); err != nil {
		return err
	}
	if err := until(ctx, "the pods to go", b.census.size); err != nil {
		return err
	}
	b.silenced.Store(false)
	for _, n := range b.nodes {
		b.reports.Add(n)
	}
	return b.settle(ctx)
}

// each calls do for 0 to n-1, several at a time.
func each(ctx context.Context, n int, do func(context.Context, int) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(clients)
	for i := 0; i < n && inner.Err() == nil; i++ {
		group.Go(func() error { return do(inner, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// until waits for left to fall to zero, for as long as it keeps changing.
func until(ctx context.Context, what string, left func() int) error {
	last, since := 0, time.Now()
	for now := left(); now > 0; now = left() {
		if now != last {
			last, since = now, time.Now()
		}
		if time.Since(since) > patience {
			return fmt.Errorf("waiting for %s: %d left, and no progress for %s", what, now, patience)
		}
		if !guard.Sleep(ctx, time.Duration(min(now, 20))*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
	return nil
}

// persist repeats a call while the API server is away. An object that is gone,
// or that an earlier try has made, counts as success.
func persist(ctx context.Context, call func() error) error {
	for start := time.Now(); ; {
		err := call()
		switch {
		case err == nil, apierrors.IsNotFound(err), apierrors.IsAlreadyExists(err):
			return nil
		case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), time.Since(start) > patience, !guard.Sleep(ctx, 200*time.Millisecond):
			return err
		}
	}
}
