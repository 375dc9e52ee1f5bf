package server

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/nearside-operator/nearside/internal/certs"
	"github.com/nearside-operator/nearside/internal/module/inmemory/cloud"
)

// Authority is a certificate authority, with an RSA, ECDSA or Ed25519 key.
type Authority struct {
	pair tls.Certificate
	pool *x509.CertPool
}

// ParseAuthority reads an authority from PEM.
func ParseAuthority(certificate, key []byte) (*Authority, error) {
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, err
	}
	if !pair.Leaf.IsCA {
		return nil, errors.New("the certificate is not that of an authority")
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(certificate)
	return &Authority{pair: pair, pool: pool}, nil
}

// Authorities are those of one cluster.
type Authorities struct {
	Cluster *Authority
	// Etcd is nil where etcd is external, and then no member is served.
	Etcd *Authority
}

// A serving certificate lasts as long as one of kubeadm's. It is made again after a day, when next asked for.
const (
	certificateLife = 365 * 24 * time.Hour
	certificateUse  = 24 * time.Hour
)

var (
	errNoAuthority  = errors.New("the cluster has no authority for this server")
	errNotListening = errors.New("connection refused")
)

// issuer makes a cluster's serving certificates, each with a key of its own.
type issuer struct {
	host netip.Addr

	mu          sync.Mutex
	authorities *Authorities
	// issued has the settings of each etcd member, and under "" those of the API.
	issued map[string]*tls.Config
	since  time.Time
}

func (i *issuer) current() *Authorities {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.authorities
}

func (i *issuer) replace(authorities *Authorities) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.authorities, i.issued = authorities, nil
}

func (i *issuer) config(member string) (*tls.Config, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.issued == nil || time.Since(i.since) > certificateUse {
		i.issued, i.since = map[string]*tls.Config{}, time.Now()
	}
	if config := i.issued[member]; config != nil {
		return config, nil
	}
	if i.authorities == nil || member != "" && i.authorities.Etcd == nil {
		return nil, errNoAuthority
	}
	// The API answers a client without a certificate, to tell it so.
	authority, name, clientAuth := i.authorities.Cluster, cloud.ComponentAPIServer, tls.VerifyClientCertIfGiven
	if member != "" {
		authority, name, clientAuth = i.authorities.Etcd, cloud.ComponentEtcd+"-"+member, tls.RequireAndVerifyClientCert
	}
	certificate, err := certs.Issue(x509.Certificate{
		Subject: pkix.Name{CommonName: name}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		NotBefore: authority.pair.Leaf.NotBefore, NotAfter: time.Now().Add(certificateLife),
	}, &authority.pair, name, "localhost", i.host.String(), "127.0.0.1", "::1")
	if err != nil {
		return nil, err
	}
	i.issued[member] = &tls.Config{
		Certificates: []tls.Certificate{*certificate}, ClientAuth: clientAuth, ClientCAs: authority.pool,
		MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true,
	}
	return i.issued[member], nil
}
