package disks

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/nearside-operator/nearside/internal/certs"
)

const certificateLifetime = 90 * 24 * time.Hour

// certificates are the webhook's. Only the leader serves it, so the key is made in memory and never
// stored. Each certificate signs itself, and is served only once the API servers have had time to trust it.
type certificates struct {
	host    string
	current atomic.Pointer[tls.Certificate]
	next    *tls.Certificate
	// nextSince is when next was published, or zero.
	nextSince time.Time
}

func (c *certificates) serving(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if current := c.current.Load(); current != nil {
		return current, nil
	}
	return nil, errors.New("the webhook has no certificate yet")
}

// renew takes the next step of a renewal, if one is due, and has publish give the API servers the bundle to trust.
func (c *certificates) renew(now time.Time, publish func(bundle []byte) error) error {
	if c.next != nil && !c.nextSince.IsZero() && now.Sub(c.nextSince) > upkeepInterval {
		c.current.Store(c.next)
		c.next, c.nextSince = nil, time.Time{}
	}
	if current := c.current.Load(); current == nil || (c.next == nil && current.Leaf.NotAfter.Sub(now) < certificateLifetime/3) {
		fresh, err := certs.Issue(x509.Certificate{
			Subject: pkix.Name{CommonName: webhookName}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
			NotBefore: now.Add(-time.Hour), NotAfter: now.Add(certificateLifetime),
		}, nil, c.host)
		if err != nil {
			return err
		}
		if !c.current.CompareAndSwap(nil, fresh) {
			c.next = fresh
		}
	}
	var bundle []byte
	for _, trusted := range []*tls.Certificate{c.current.Load(), c.next} {
		if trusted != nil {
			bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: trusted.Leaf.Raw})...)
		}
	}
	err := publish(bundle)
	if err == nil && c.next != nil && c.nextSince.IsZero() {
		c.nextSince = now
	}
	return err
}
