// Package inmemorytest is a stand-in for Cluster API's managers, for specs and benchmarks of the provider alone.
package inmemorytest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/nearside-operator/nearside/internal/certs"
)

// Authority is a certificate authority and a client that it has signed, in PEM.
type Authority struct{ Cert, Key, ClientCert, ClientKey []byte }

// NewAuthority makes an authority with the given key, or an ECDSA one if that is nil. All have the same name, as kubeadm's do.
func NewAuthority(key crypto.Signer) *Authority {
	if key == nil {
		key = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	}
	ca := must(cert.NewSelfSignedCACert(cert.Config{CommonName: "kubernetes", NotBefore: time.Now().Add(-time.Hour)}, key))
	client := must(certs.Issue(x509.Certificate{
		Subject: pkix.Name{CommonName: "admin"}, NotBefore: ca.NotBefore, NotAfter: ca.NotAfter, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, &tls.Certificate{Leaf: ca, PrivateKey: key}))
	return &Authority{
		Cert: must(cert.EncodeCertificates(ca)), Key: must(keyutil.MarshalPrivateKeyToPEM(key)),
		ClientCert: must(cert.EncodeCertificates(client.Leaf)), ClientKey: must(keyutil.MarshalPrivateKeyToPEM(client.PrivateKey)),
	}
}

// must is for steps that fail only if the system has no randomness.
func must[T any](value T, err error) T {
	utilruntime.Must(err)
	return value
}

// Config returns the client's settings for a server.
func (a *Authority) Config(address string) *rest.Config {
	return &rest.Config{
		Host: "https://" + address, QPS: -1, Proxy: func(*http.Request) (*url.URL, error) { return nil, nil }, // means no proxy
		TLSClientConfig: rest.TLSClientConfig{CAData: a.Cert, CertData: a.ClientCert, KeyData: a.ClientKey},
	}
}

// Kubeconfig is Config as a kubeconfig.
func (a *Authority) Kubeconfig(address string) clientcmdapi.Config {
	const name = "workload"
	return clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{name: {Server: "https://" + address, CertificateAuthorityData: a.Cert}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: a.ClientCert, ClientKeyData: a.ClientKey}},
		Contexts:  map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}}, CurrentContext: name,
	}
}

// Loopback returns an address of this machine that other suites and labs are unlikely to listen on.
func Loopback() netip.Addr {
	var random [2]byte
	_, _ = rand.Read(random[:]) // never fails
	return netip.AddrFrom4([4]byte{127, 32, random[0], random[1] | 1})
}
