package scheduling_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/numa"
	"github.com/nearside-operator/nearside/lab/internal/cluster"
	"github.com/nearside-operator/nearside/lab/internal/fleet"
	"github.com/nearside-operator/nearside/lab/internal/node"
)

// holdReports freezes a node's exporter, which stays Ready, until release is called or the spec ends.
func holdReports(name string) (release func()) {
	GinkgoHelper()
	processes := lab.Node(name).Processes(node.Exporter)
	Expect(processes).NotTo(BeEmpty())
	signal := func(s syscall.Signal) {
		for _, p := range processes {
			Expect(syscall.Kill(p.PID(), s)).To(Succeed())
		}
	}
	signal(syscall.SIGSTOP)
	return once(func() { signal(syscall.SIGCONT) })
}

// once returns a function that calls undo once, and at the latest when the spec ends.
func once(undo func()) func() {
	undo = sync.OnceFunc(undo)
	DeferCleanup(undo)
	return undo
}

func reportOf(ctx context.Context, name string) (*numa.Report, error) {
	var nrt v1alpha2.NodeResourceTopology
	if err := lab.Client.Get(ctx, client.ObjectKey{Name: name}, &nrt); err != nil {
		return nil, err
	}
	return numa.Decode(&nrt)
}

func reportedAllocatable(ctx context.Context, name string, resource corev1.ResourceName, zone int) (int64, error) {
	report, err := reportOf(ctx, name)
	if err != nil {
		return 0, err
	}
	state, err := numa.NewNode(report)
	if err != nil {
		return 0, err
	}
	return state.Allocatable(resource, zone), nil
}

func reportedPods(ctx context.Context, name string) (uids []types.UID, err error) {
	report, err := reportOf(ctx, name)
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	for _, pod := range report.Pods {
		uids = append(uids, pod.UID)
	}
	return uids, nil
}

// pinnedOn lists the pods that have exclusive CPUs from a node's kubelet.
func pinnedOn(name string) (uids []types.UID) {
	kubelet := lab.Node(name).Kubelet
	for _, pod := range kubelet.Pods() {
		for _, placement := range kubelet.Placement(pod.UID) {
			if !placement.CPUs.IsEmpty() {
				uids = append(uids, pod.UID)
				break
			}
		}
	}
	return uids
}

func awaitReported(ctx context.Context, name string, pod *corev1.Pod) {
	GinkgoHelper()
	Eventually(func() ([]types.UID, error) { return reportedPods(ctx, name) }).Should(ContainElement(pod.UID))
}

// join adds a node for one spec.
func join(ctx context.Context, name string, group fleet.Group, prepare ...func(*node.Node)) {
	GinkgoHelper()
	_, err := lab.AddNode(ctx, name, group, prepare...)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx context.Context) error { return lab.RemoveNode(ctx, name) })
}

// joinUncovered adds a node that is in no node group.
func joinUncovered(ctx context.Context, name string) {
	group := twoByEight("single-numa-node")
	group.Pool = "uncovered"
	join(ctx, name, group)
}

func interceptBindings(ctx context.Context, intercept func(context.Context, *corev1.Binding) error) {
	GinkgoHelper()
	stop, err := lab.InterceptBindings(ctx, intercept)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(stop)
}

// holdBind keeps a pod's bind calls in the API server until release is called. Arrived is closed at the first.
func holdBind(ctx context.Context, pod string) (arrived <-chan struct{}, release func()) {
	entered, released := make(chan struct{}), make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	interceptBindings(ctx, func(ctx context.Context, binding *corev1.Binding) error {
		if binding.Name != pod {
			return nil
		}
		enter()
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return entered, once(func() { close(released) })
}

func schedulerPods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := lab.Client.List(ctx, &pods, client.InNamespace(cluster.Namespace), client.MatchingLabels{"app": "secondary-scheduler"})
	return pods.Items, err
}

// metricsToken returns a token with the role that we ship for scrapers.
func metricsToken(ctx context.Context) string {
	GinkgoHelper()
	Expect(client.IgnoreAlreadyExists(lab.Client.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "scraper"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "numaresources-metrics-reader"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: "default"}},
	}))).To(Succeed())
	request, err := lab.Clientset.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	Expect(err).NotTo(HaveOccurred())
	return request.Status.Token
}

// scrape returns the value of a series in one scheduler pod, or 0 if it has none.
func scrape(ctx context.Context, pod *corev1.Pod, token, series string) (float64, error) {
	scraper, err := rest.HTTPClientFor(&rest.Config{BearerToken: token, Proxy: lab.Config.Proxy, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	if err != nil {
		return 0, err
	}
	defer scraper.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+net.JoinHostPort(pod.Status.PodIP, "10259")+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	response, err := scraper.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("scraping %s: %s: %w", pod.Name, response.Status, err)
	}
	for line := range strings.Lines(string(body)) {
		if value, found := strings.CutPrefix(line, series+" "); found {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, nil
}

// leader returns the scheduler pod that says it leads.
func leader(ctx context.Context, token string) (*corev1.Pod, error) {
	pods, err := schedulerPods(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(pods, func(pod corev1.Pod) bool {
		leads, _ := scrape(ctx, &pod, token, `leader_election_master_status{name="kube-scheduler"}`) // one that is down does not lead
		return leads == 1
	})
	if i < 0 {
		return nil, fmt.Errorf("none of %d scheduler pods leads", len(pods))
	}
	return &pods[i], nil
}

// metric returns a function that reads one of the leader's series.
func metric(ctx context.Context, series string) func() (float64, error) {
	token := metricsToken(ctx)
	return func() (float64, error) {
		pod, err := leader(ctx, token)
		if err != nil {
			return 0, err
		}
		return scrape(ctx, pod, token, "nearside_scheduler_"+series)
	}
}
