package controlplane

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"path/filepath"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/nearside-operator/nearside/internal/certs"
)

// Authority is the cluster's certificate authority.
type Authority struct {
	// PEM is the authority's own certificate.
	PEM  []byte
	pair *tls.Certificate
}

// KeyPair is a certificate and its key, both in PEM.
type KeyPair struct{ Cert, Key []byte }

func newAuthority() (*Authority, error) {
	pair, err := certs.Issue(x509.Certificate{
		Subject: pkix.Name{CommonName: "nearside-lab"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
	}, nil)
	if err != nil {
		return nil, err
	}
	encoded, err := cert.EncodeCertificates(pair.Leaf)
	return &Authority{PEM: encoded, pair: pair}, err
}

// Issue signs a certificate that names a user and serves the given addresses and host names.
func (a *Authority) Issue(user pkix.Name, hosts ...string) (KeyPair, error) {
	pair, err := certs.Issue(x509.Certificate{
		Subject: user, NotBefore: a.pair.Leaf.NotBefore, NotAfter: a.pair.Leaf.NotAfter,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, a.pair, hosts...)
	if err != nil {
		return KeyPair{}, err
	}
	certificate, certificateErr := cert.EncodeCertificates(pair.Leaf)
	key, keyErr := keyutil.MarshalPrivateKeyToPEM(pair.PrivateKey)
	return KeyPair{Cert: certificate, Key: key}, errors.Join(certificateErr, keyErr)
}

// ServerTLS returns the settings of a server on an address, which checks any client certificate.
func (a *Authority) ServerTLS(address string) (*tls.Config, error) {
	pair, err := a.Issue(pkix.Name{CommonName: address}, address)
	if err != nil {
		return nil, err
	}
	serving, err := tls.X509KeyPair(pair.Cert, pair.Key)
	clients := x509.NewCertPool()
	clients.AddCert(a.pair.Leaf)
	return &tls.Config{
		Certificates: []tls.Certificate{serving}, ClientCAs: clients, ClientAuth: tls.VerifyClientCertIfGiven, MinVersion: tls.VersionTLS12,
	}, err
}

// SelfSigned is the serving certificate of a kubelet that signs its own. Until Sign, it is the authority's that is served.
type SelfSigned struct {
	current atomic.Pointer[tls.Certificate]
}

// Sign makes a new certificate with the kubelet's own code, and stores it below the root of a node's file system.
func (s *SelfSigned) Sign(node, root string) error {
	certificates, key, err := cert.GenerateSelfSignedCertKey(node, nil, nil)
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(certificates, key)
	if err != nil {
		return err
	}
	path := filepath.Join(root, "var/lib/kubelet/pki/kubelet")
	if err := cert.WriteCert(path+".crt", certificates); err != nil {
		return err
	}
	s.current.Store(&pair)
	return keyutil.WriteKey(path+".key", key)
}

// Present is an edit for [ControlPlane.ServeTLS], which has the server follow Sign.
func (s *SelfSigned) Present(config *tls.Config) {
	issued := &config.Certificates[0]
	config.Certificates = nil
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return cmp.Or(s.current.Load(), issued), nil }
}
