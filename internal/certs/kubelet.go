// Package certs has the serving certificate of Nearside's programs, and the check of a kubelet's.
//
// A kubelet that is given no certificate signs its own. That one has no IP address and is never
// renewed, so it cannot pass an ordinary check. It is pinned instead: compared byte for byte
// with a copy from the node's disk, whatever its names and expiry.
package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"slices"

	"k8s.io/client-go/rest"
)

// Trust says which certificates a client accepts: the pinned ones, and those that the authority has signed for one of the names.
type Trust struct {
	// CAFile has the authority. The default is the API server's.
	CAFile string
	// Names are the node's addresses and host names.
	Names []string
	// Pinned are certificates in DER.
	Pinned [][]byte
	// Insecure accepts any certificate.
	Insecure bool
}

// UntrustedError ends a connection before any credential is sent.
type UntrustedError struct {
	// Certificate is the one that the server presented, in DER.
	Certificate []byte
}

func (*UntrustedError) Error() string {
	return "the kubelet's certificate is neither pinned nor signed for its node by a trusted authority"
}

// NewKubeletClient returns a client with the API server client's credentials. It keeps
// no connection open, uses no proxy and follows no redirect, so they reach only the kubelet.
func NewKubeletClient(api *rest.Config, trust Trust) (*http.Client, error) {
	config := rest.CopyConfig(api)
	// Without a server name, client-go returns no settings for a configuration that has no authority.
	config.Insecure, config.ServerName = false, "kubelet"
	if trust.CAFile != "" && !trust.Insecure {
		config.CAFile, config.CAData = trust.CAFile, nil
	}
	settings, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	trust.Enforce(settings)
	transport, err := rest.HTTPWrappersForConfig(config, &http.Transport{TLSClientConfig: settings, DisableKeepAlives: true})
	if err != nil {
		return nil, err
	}
	return &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// Enforce replaces the standard check of a server. It takes the authority from the settings, and ignores CAFile.
// The handshake still proves that the server has the certificate's key.
func (t Trust) Enforce(settings *tls.Config) {
	settings.InsecureSkipVerify, settings.ServerName = true, ""
	settings.VerifyConnection = func(state tls.ConnectionState) error { return t.verify(settings.RootCAs, state.PeerCertificates) }
}

// verify checks a chain that crypto/tls has parsed, which is never empty.
func (t Trust) verify(roots *x509.CertPool, chain []*x509.Certificate) error {
	leaf := chain[0]
	if t.Insecure || slices.ContainsFunc(t.Pinned, func(pinned []byte) bool { return bytes.Equal(pinned, leaf.Raw) }) {
		return nil
	}
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	named := slices.ContainsFunc(t.Names, func(name string) bool { return leaf.VerifyHostname(name) == nil })
	if _, err := leaf.Verify(options); err != nil || !named {
		return &UntrustedError{Certificate: leaf.Raw}
	}
	return nil
}

// Leaf returns, in DER, the certificate that a server with this PEM file presents,
// or nil. It never returns a key, although the file may hold one.
func Leaf(file []byte) []byte {
	for block, remainder := pem.Decode(file); block != nil; block, remainder = pem.Decode(remainder) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			return certificate.Raw
		}
	}
	return nil
}
