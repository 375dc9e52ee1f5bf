package controlplane

import (
	"cmp"
	"context"
	"crypto/x509/pkix"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// ContextName is the name of the cluster, user and context in a lab's kubeconfigs.
const ContextName = "nearside-lab"

// etcd has no authentication, so it listens only inside the private directory.
const etcdSocket = "etcd.sock"

// The range for Services, and the first address in it, which is the API server's.
const serviceRange, serviceAddress = "10.96.0.0/16", "10.96.0.1"

func (cp *ControlPlane) writeCredentials(ctx context.Context) (err error) {
	if cp.Authority, err = newAuthority(); err != nil {
		return err
	}
	address := cmp.Or(cp.options.Address, cp.NewAddress())
	port, err := FreePort(ctx, address)
	if err != nil {
		return err
	}
	serving, err1 := cp.Authority.Issue(pkix.Name{CommonName: "kube-apiserver", Organization: []string{user.SystemPrivilegedGroup}}, address, serviceAddress)
	admin, err2 := cp.Authority.Issue(pkix.Name{CommonName: "admin", Organization: []string{user.SystemPrivilegedGroup}})
	scheduler, err3 := cp.Authority.Issue(pkix.Name{CommonName: user.KubeScheduler})
	signingKey, err4 := keyutil.MakeEllipticPrivateKeyPEM()
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	cp.Config = &rest.Config{
		Host: "https://" + net.JoinHostPort(address, port), QPS: -1, WarningHandler: rest.NoWarnings{},
		TLSClientConfig: rest.TLSClientConfig{CAData: cp.Authority.PEM, CertData: admin.Cert, KeyData: admin.Key},
		// A proxy that the user has set for the outside world cannot reach the lab.
		Proxy: func(*http.Request) (*url.URL, error) { return nil, nil }, // means no proxy
	}
	cp.Kubeconfig = cp.path("admin.kubeconfig")
	cp.Clientset, err = kubernetes.NewForConfig(cp.Config)
	return errors.Join(err,
		os.WriteFile(cp.path("ca.crt"), cp.Authority.PEM, 0o600),
		os.WriteFile(cp.path("apiserver.crt"), serving.Cert, 0o600),
		os.WriteFile(cp.path("apiserver.key"), serving.Key, 0o600),
		os.WriteFile(cp.path("tokens.key"), signingKey, 0o600),
		cp.WriteKubeconfig(cp.Kubeconfig, "", &clientcmdapi.AuthInfo{ClientCertificateData: admin.Cert, ClientKeyData: admin.Key}),
		cp.WriteKubeconfig(cp.path("scheduler.kubeconfig"), "", &clientcmdapi.AuthInfo{ClientCertificateData: scheduler.Cert, ClientKeyData: scheduler.Key}),
	)
}

// WriteKubeconfig writes a kubeconfig for this cluster with the given credentials and default namespace.
func (cp *ControlPlane) WriteKubeconfig(path, namespace string, credentials *clientcmdapi.AuthInfo) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{ContextName: {Server: cp.Config.Host, CertificateAuthorityData: cp.Authority.PEM}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{ContextName: credentials},
		Contexts:       map[string]*clientcmdapi.Context{ContextName: {Cluster: ContextName, AuthInfo: ContextName, Namespace: namespace}},
		CurrentContext: ContextName,
	}, path)
}

// Endpoint returns the API server's address and port.
func (cp *ControlPlane) Endpoint() (address, port string) {
	address, port, _ = strings.Cut(strings.TrimPrefix(cp.Config.Host, "https://"), ":")
	return address, port
}

// EtcdEndpoint returns the URL at which etcd serves its clients.
func (cp *ControlPlane) EtcdEndpoint() string { return "unix://" + cp.path(etcdSocket) }

func (cp *ControlPlane) etcdFlags() []string {
	clients := cp.EtcdEndpoint()
	const peer = "unix://peer:0" // a file in the working directory
	return []string{
		"--data-dir=" + cp.path("etcd"), "--listen-client-urls=" + clients, "--advertise-client-urls=" + clients,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
		"--unsafe-no-fsync", "--quota-backend-bytes=8589934592", "--log-level=warn",
	}
}

func (cp *ControlPlane) apiServerFlags() []string {
	address, port := cp.Endpoint()
	// No node lifecycle controller runs that would lift the taint on a new node.
	disabled := "TaintNodesByCondition"
	if cp.options.NoControllers {
		disabled += ",ServiceAccount"
	}
	endpoints := "lease"
	if cp.options.Address == "" {
		endpoints = "none" // a loopback address cannot be an endpoint
	}
	return append([]string{
		"--etcd-servers=" + cp.EtcdEndpoint(),
		"--bind-address=" + address, "--advertise-address=" + address, "--secure-port=" + port,
		"--endpoint-reconciler-type=" + endpoints, "--service-cluster-ip-range=" + serviceRange,
		"--tls-cert-file=" + cp.path("apiserver.crt"), "--tls-private-key-file=" + cp.path("apiserver.key"),
		"--client-ca-file=" + cp.path("ca.crt"), "--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + cp.path("tokens.key"), "--service-account-signing-key-file=" + cp.path("tokens.key"),
		"--kubelet-client-certificate=" + cp.path("apiserver.crt"), "--kubelet-client-key=" + cp.path("apiserver.key"),
		"--kubelet-certificate-authority=" + cp.path("ca.crt"), "--kubelet-preferred-address-types=InternalIP",
		"--allow-privileged", "--disable-admission-plugins=" + disabled,
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement", // as on OpenShift
		"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0",
	}, cp.options.APIServerFlags...)
}

// The controllers for workloads and their clean-up. Those for networks, storage
// and node heartbeats would have nothing real to act on.
var controllers = []string{
	"clusterrole-aggregation", "cronjob", "daemonset", "deployment", "disruption", "garbagecollector", "job", "namespace",
	"podgc", "replicaset", "replicationcontroller", "resource-claim-controller", "resourcequota", "root-ca-cert-publisher",
	"serviceaccount", "statefulset", "ttl-after-finished",
}

func (cp *ControlPlane) controllerManagerFlags() []string {
	enabled := strings.Join(controllers, ",")
	if cp.options.Address != "" {
		enabled += ",endpointslice"
	}
	return []string{
		"--kubeconfig=" + cp.Kubeconfig, "--root-ca-file=" + cp.path("ca.crt"), "--controllers=" + enabled,
		"--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000",
	}
}

func (cp *ControlPlane) schedulerFlags() []string {
	return []string{
		"--kubeconfig=" + cp.path("scheduler.kubeconfig"),
		"--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000",
	}
}
