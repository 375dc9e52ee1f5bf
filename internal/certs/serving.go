package certs

import (
	"crypto/tls"
	"errors"
	"io/fs"
	"sync"

	"k8s.io/client-go/util/cert"
)

// Serving returns a GetCertificate function that reads the files for each connection, so a late or rotated
// Secret needs no restart. While a file is missing, the certificate is self-signed for host. A broken file is an error.
func Serving(host, certFile, keyFile string) func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	selfSigned := sync.OnceValues(func() (tls.Certificate, error) {
		certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
		if err != nil {
			return tls.Certificate{}, err
		}
		return tls.X509KeyPair(certificate, key)
	})
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if errors.Is(err, fs.ErrNotExist) {
			pair, err = selfSigned()
		}
		return &pair, err
	}
}
