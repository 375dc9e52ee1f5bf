package controlplane

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// Authority is the cluster's certificate authority.
type Authority struct {
	// PEM is the authority's own certificate.
	PEM  []byte
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// KeyPair is a certificate and its key, both in PEM.
type KeyPair struct{ Cert, Key []byte }

func newAuthority() (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "nearside-lab", NotBefore: time.Now().Add(-time.Hour)}, key)
	if err != nil {
		return nil, err
	}
	return &Authority{PEM: encodeCertificate(ca.Raw), cert: ca, key: key}, nil
}

// Issue signs a certificate that names a user and serves the given addresses and host names.
func (a *Authority) Issue(user pkix.Name, hosts ...string) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	template := &x509.Certificate{
		Subject: user, NotBefore: a.cert.NotBefore, NotAfter: a.cert.NotAfter, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return KeyPair{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return KeyPair{Cert: encodeCertificate(signed), Key: keyPEM}, err
}

// ServerTLS returns the settings of a server on an address, which checks any client certificate.
func (a *Authority) ServerTLS(address string) (*tls.Config, error) {
	pair, err := a.Issue(pkix.Name{CommonName: address}, address)
	if err != nil {
		return nil, err
	}
	serving, err := tls.X509KeyPair(pair.Cert, pair.Key)
	clients := x509.NewCertPool()
	clients.AddCert(a.cert)
	return &tls.Config{
		Certificates: []tls.Certificate{serving}, ClientCAs: clients, ClientAuth: tls.VerifyClientCertIfGiven, MinVersion: tls.VersionTLS12,
	}, err
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})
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
