package bench

import (
	"context"
	"encoding/json"
	"path"
	"strconv"

	"github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	etcd "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
)

// Validating and recording a write costs the API server several times as much as serving it to a watch.
// So outside the timed seconds, the bed stores copies of objects that the API server has made straight in its etcd.

var podCodec = scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)

func storageKey(parts ...string) string { return "/registry/" + path.Join(parts...) }

// template has the API server complete a pod, which is then removed again.
func (b *bed) template(ctx context.Context, pod podBuilder) error {
	if err := b.create(ctx, pod.Pod); err != nil {
		return err
	}
	return b.Clientset.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
}

// copyOf returns a new pod that is like one from the API server in all but its name and UID.
func (b *bed) copyOf(original podBuilder) podBuilder {
	pod := podBuilder{original.DeepCopy()}
	pod.Name, pod.UID, pod.ResourceVersion = b.nextName(), uuid.NewUUID(), ""
	return pod
}

// storePods takes copies from copyOf. It stores them in one transaction, and so under one resource version.
func (b *bed) storePods(ctx context.Context, pods ...podBuilder) error {
	var puts []etcd.Op
	for _, pod := range pods {
		data, err := runtime.Encode(podCodec, pod.Pod)
		if err != nil {
			return err
		}
		puts = append(puts, etcd.OpPut(storageKey("pods", pod.Namespace, pod.Name), string(data)))
	}
	_, err := b.storage.Txn(ctx).Then(puts...).Commit()
	return err
}

// erase removes a workload pod at once, and its claim, whose finalizer no controller would take off.
func (b *bed) erase(ctx context.Context, pod string) error {
	_, err := b.storage.Delete(ctx, storageKey("pods", workloadNamespace, pod))
	if err == nil && b.claiming {
		_, err = b.storage.Delete(ctx, storageKey("resourceclaims", workloadNamespace, pod))
	}
	return err
}

// storeReport gives the report the metadata that the API server has given to another, managed fields included.
func (n *lightNode) storeReport(ctx context.Context, nrt *v1alpha2.NodeResourceTopology, like *metav1.ObjectMeta) error {
	if n.uid == "" {
		n.uid = uuid.NewUUID()
	}
	nrt.ObjectMeta = *like
	nrt.Name, nrt.UID, nrt.ResourceVersion = n.name, n.uid, ""
	data, err := json.Marshal(nrt)
	if err != nil {
		return err
	}
	stored, err := n.bed.storage.Put(ctx, storageKey(v1alpha2.SchemeGroupVersion.Group, "noderesourcetopologies", n.name), string(data))
	if err == nil {
		n.version = strconv.FormatInt(stored.Header.Revision, 10)
	}
	return err
}

// awaitServed waits until the API server's cache of pods is current, which a consistent list makes it be.
func (b *bed) awaitServed(ctx context.Context) error {
	return persist(ctx, func() error {
		_, err := b.Clientset.CoreV1().Pods(workloadNamespace).List(ctx, metav1.ListOptions{})
		return err
	})
}
