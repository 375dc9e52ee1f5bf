package disks

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nearside-operator/nearside/internal/certs"
	"github.com/nearside-operator/nearside/internal/module/disks"
	"github.com/nearside-operator/nearside/internal/module/disks/kubeletcert"
	"github.com/nearside-operator/nearside/internal/module/disks/volumestats"
	"github.com/nearside-operator/nearside/internal/module/host"
	"github.com/nearside-operator/nearside/internal/podinfo"
)

const (
	// maxFetches bounds the certificate pods that exist at once.
	maxFetches = 50
	// fetchTimeout leaves time to pull the image.
	fetchTimeout = 3 * time.Minute
	// maxFetchPause is the longest wait after a fetch that did not help.
	maxFetchPause = 30 * time.Minute
)

// pin is what is known of one node's certificate.
type pin struct {
	node types.UID
	// certificate is in DER.
	certificate []byte
	// failure is why the last fetch did not help. No fetch is made before retryAt.
	failure  error
	failures int
	retryAt  time.Time
}

// pinner asks kubelets for statistics. For one whose certificate no authority has signed, it has a pod
// on that node read the certificate from the disk, and accepts exactly that one from then on.
type pinner struct {
	*installation
	kubelets *volumestats.Client
	slots    chan struct{}

	mu sync.Mutex
	// pins are by the node's name.
	pins map[string]pin
}

func newPinner(own *installation, kubelets *volumestats.Client) *pinner {
	return &pinner{installation: own, kubelets: kubelets, slots: make(chan struct{}, maxFetches), pins: map[string]pin{}}
}

// track records which Node has a name, so that a replaced node inherits no pin. The UID is empty if none has.
func (p *pinner) track(name string, node types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if node == "" {
		delete(p.pins, name)
	} else if p.pins[name].node != node {
		p.pins[name] = pin{node: node}
	}
}

func (p *pinner) read(ctx context.Context, node *corev1.Node, kubelet volumestats.Kubelet) (volumeSamples, error) {
	p.mu.Lock()
	known := p.pins[node.Name]
	p.mu.Unlock()
	if known.node != node.UID { // the reconciler has yet to see this Node
		return nil, disks.ErrNoSampleYet
	}
	kubelet.Pinned = known.certificate
	samples, err := p.kubelets.Read(ctx, kubelet)
	if !errors.Is(err, volumestats.ErrUntrusted) {
		return samples, err
	}
	if time.Now().Before(known.retryAt) {
		return nil, known.failure
	}

	var cause error
	kubelet.Pinned, cause = p.fetch(ctx, node.Name)
	if cause == nil {
		samples, err = p.kubelets.Read(ctx, kubelet)
		cause = errors.New("that file has another")
	}
	next := pin{node: node.UID, certificate: kubelet.Pinned}
	if errors.Is(err, volumestats.ErrUntrusted) {
		err = fmt.Errorf("%w, and cannot be confirmed from %s on the node: %w; set DISKS_KUBELET_CERT_FILE to the kubelet's certificate, "+
			"or turn on serverTLSBootstrap in the kubelet, or put its authority in ConfigMap %s", err, p.kubeletCertFile, cause, kubeletCAName)
		next.failure, next.failures = err, known.failures+1
		next.retryAt = time.Now().Add(min(p.interval<<min(next.failures, 20), maxFetchPause))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pins[node.Name].node == node.UID {
		p.pins[node.Name] = next
	}
	return samples, err
}

// fetch reads a kubelet's certificate. It trusts only a pod that it has created, whose status only that kubelet can write.
func (p *pinner) fetch(ctx context.Context, node string) ([]byte, error) {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	pod := p.certificatePod(node)
	if err := p.createOrReplace(ctx, pod); err != nil {
		return nil, fmt.Errorf("cannot create a pod to read that: %w", err)
	}
	defer p.deletePod(ctx, pod)

	var current corev1.Pod
	err := wait.PollUntilContextTimeout(ctx, min(p.interval, 2*time.Second), fetchTimeout, false, func(ctx context.Context) (bool, error) {
		current = corev1.Pod{}
		err := p.live.Get(ctx, client.ObjectKeyFromObject(pod), &current)
		return apierrors.IsNotFound(err) || (err == nil && podinfo.Ended(&current)), nil
	})
	if err != nil || current.UID != pod.UID {
		return nil, fmt.Errorf("pod %s, which reads that, did not finish, as when the file is missing", pod.Name)
	}
	message := cmp.Or(terminationMessage(&current), current.Status.Message)
	certificate := certs.Leaf([]byte(message))
	if current.Status.Phase != corev1.PodSucceeded || certificate == nil {
		return nil, fmt.Errorf("pod %s, which reads that, failed: %.200s", pod.Name, strings.TrimSpace(message))
	}
	return certificate, nil
}

// createOrReplace creates a pod, in place of any that an earlier run has left.
func (p *pinner) createOrReplace(ctx context.Context, pod *corev1.Pod) error {
	if err := host.Own(ctx, p.live, thisModule, pod); err != nil {
		return err
	}
	if err := p.live.Create(ctx, pod); !apierrors.IsAlreadyExists(err) {
		return err
	}
	if err := p.live.Delete(ctx, pod, client.GracePeriodSeconds(0)); client.IgnoreNotFound(err) != nil {
		return err
	}
	return p.live.Create(ctx, pod)
}

// deletePod deletes a certificate pod, even while the module stops.
func (p *pinner) deletePod(ctx context.Context, pod *corev1.Pod) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if err := ignoreOutdated(p.live.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Could not delete the pod that read a kubelet's certificate", "pod", pod.Name)
	}
}

// certificatePod returns a pod that sees one file of its node, and has no token, capability or resource request.
func (i *installation) certificatePod(node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: i.Namespace, Name: fmt.Sprintf("disks-certificate-%.8x", sha256.Sum256([]byte(node)))},
		Spec: corev1.PodSpec{
			NodeName: node, RestartPolicy: corev1.RestartPolicyNever, Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			ActiveDeadlineSeconds: new(int64(2 * fetchTimeout.Seconds())), TerminationGracePeriodSeconds: new(int64(1)),
			ServiceAccountName: statsAccount, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			Volumes: []corev1.Volume{{Name: "certificate", VolumeSource: corev1.VolumeSource{
				HostPath: &corev1.HostPathVolumeSource{Path: i.kubeletCertFile, Type: new(corev1.HostPathFile)},
			}}},
			Containers: []corev1.Container{{
				Name: kubeletcert.Step, Image: i.Image.Name, ImagePullPolicy: i.Image.PullPolicy,
				Command:                  []string{"/bin/nearside", thisModule.Name, kubeletcert.Step},
				VolumeMounts:             []corev1.VolumeMount{{Name: "certificate", MountPath: kubeletcert.File, ReadOnly: true}},
				TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
				SecurityContext: &corev1.SecurityContext{
					// A hardened node lets only root read the file, and under SELinux no narrower stock type can.
					RunAsUser: new(int64(0)), SELinuxOptions: &corev1.SELinuxOptions{Type: "spc_t"},
					AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
					Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}},
		},
	}
}
