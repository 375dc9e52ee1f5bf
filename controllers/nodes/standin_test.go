package nodes

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/module/nodes/cloud"
	"github.com/nearside-operator/nearside/internal/module/nodes/cloud/cloudtest"
)

// kopsStandIn stands in for kops-controller's labeller. It has one worker, and asks its source on every event of a Node.
// It patches in what differs, whoever set it, and prunes three role labels. It removes no other label.
type kopsStandIn struct {
	source kopsSource
	// cacheTime is how long it keeps an answer. Nothing invalidates one sooner.
	cacheTime time.Duration

	client  client.Client
	answers map[string]keptAnswer
	// passes counts the reconciles that have ended.
	passes atomic.Int64
}

type kopsSource func(context.Context, *corev1.Node) (map[string]string, error)

type keptAnswer struct {
	labels  map[string]string
	expires time.Time
}

func (k *kopsStandIn) Reconcile(ctx context.Context, req ctrl.Request) (_ ctrl.Result, err error) {
	defer k.passes.Add(1)
	node := &corev1.Node{}
	if err := k.client.Get(ctx, req.NamespacedName, node); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	answer := k.answers[node.Spec.ProviderID]
	if !time.Now().Before(answer.expires) {
		answer.expires = time.Now().Add(k.cacheTime)
		if answer.labels, err = k.source(ctx, node); err != nil {
			return ctrl.Result{}, err
		}
		k.answers[node.Spec.ProviderID] = answer
	}
	changes := map[string]*string{}
	for _, role := range []string{"api-server", "node", "control-plane"} {
		_, wanted := answer.labels[cloud.RolePrefix+role]
		if _, present := node.Labels[cloud.RolePrefix+role]; present && !wanted {
			changes[cloud.RolePrefix+role] = nil
		}
	}
	for key, value := range answer.labels {
		if have, present := node.Labels[key]; !present || have != value {
			changes[key] = &value
		}
	}
	if len(changes) == 0 {
		return ctrl.Result{}, nil
	}
	patch, err := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"labels": changes}})
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, k.client.Patch(ctx, node, client.RawPatch(types.StrategicMergePatchType, patch), client.FieldOwner("kops-controller"))
}

// run starts the stand-in for the rest of the spec, and returns once it has been over a Node.
func (k *kopsStandIn) run() {
	GinkgoHelper()
	ctx, cancel := context.WithCancel(context.Background())
	mgr, err := ctrl.NewManager(cluster.Config, managerOptions(ctx, GinkgoLogr))
	Expect(err).NotTo(HaveOccurred())
	k.client, k.answers = mgr.GetClient(), map[string]keptAnswer{}
	Expect(ctrl.NewControllerManagedBy(mgr).For(&corev1.Node{}).Complete(k)).To(Succeed())
	ended := make(chan error)
	go func() { ended <- mgr.Start(ctx) }()
	DeferCleanup(func() {
		cancel()
		Expect(<-ended).To(Succeed())
	})
	Eventually(k.passes.Load).ShouldNot(BeZero())
}

// instanceTags is kops-controller's source on AWS: one call for one instance.
func instanceTags(standIn *cloudtest.EC2) kopsSource {
	api := ec2.New(ec2.Options{
		Region: cloudtest.Region, BaseEndpoint: &standIn.URL,
		Credentials: credentials.NewStaticCredentialsProvider(cloudtest.AccessKeyID, cloudtest.SecretAccessKey, ""),
	})
	return func(ctx context.Context, node *corev1.Node) (map[string]string, error) {
		reply, err := api.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{path.Base(node.Spec.ProviderID)}})
		if err != nil {
			return nil, err
		}
		labels := map[string]string{}
		for _, tag := range reply.Reservations[0].Instances[0].Tags {
			if key, isLabel := strings.CutPrefix(*tag.Key, cloudtest.LabelTag); isLabel {
				labels[key] = *tag.Value
			}
		}
		return labels, nil
	}
}

func always(labels map[string]string) kopsSource {
	return func(context.Context, *corev1.Node) (map[string]string, error) { return labels, nil }
}

// absent is the value of a label that a Node lacks.
const absent = "(absent)"

// historyOf gives the values that a label takes from now on, with the present one first.
func historyOf(ctx context.Context, node *corev1.Node, key string) func() []string {
	GinkgoHelper()
	var mu sync.Mutex
	var values []string
	note := func(node *corev1.Node) {
		value, present := node.Labels[key]
		if !present {
			value = absent
		}
		mu.Lock()
		defer mu.Unlock()
		values = slices.Compact(append(values, value))
	}
	node = current(ctx, node)
	note(node)
	watcher, err := client.NewWithWatch(cluster.Config, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	since := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: node.ResourceVersion}}
	changes, err := watcher.Watch(ctx, &corev1.NodeList{}, since, client.MatchingFields{metav1.ObjectNameField: node.Name})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(changes.Stop)
	go func() {
		for change := range changes.ResultChan() {
			if node, ok := change.Object.(*corev1.Node); ok {
				note(node)
			}
		}
	}()
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(values)
	}
}

// reportStatus updates a Node's status, as its kubelet does every few minutes.
func reportStatus(ctx context.Context, node *corev1.Node) {
	GinkgoHelper()
	patch := `{"status":{"nodeInfo":{"bootID":"` + time.Now().String() + `"}}}`
	Expect(admin.Status().Patch(ctx, node.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
}
