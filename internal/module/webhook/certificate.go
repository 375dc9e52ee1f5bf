package webhook

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/nearside-operator/nearside/internal/certs"
)

const (
	certificateLifetime = 90 * 24 * time.Hour
	// trustDelay is how long the API servers are given to see a new bundle.
	trustDelay = time.Minute
	// lastChance is how long before its end a certificate is replaced even if a module has not published the next.
	// That module's webhook would fail either way, but those of the others must not.
	lastChance = time.Hour
)

// certificates are the server's. Only the leader serves webhooks, so the key is made in memory and never stored.
// Each certificate signs itself, and is served only once the API servers have had time to trust it for every module.
type certificates struct {
	mu            sync.Mutex
	current, next *tls.Certificate
	// published has, for each module, when it published next. That is zero if it has not.
	published map[string]time.Time
}

func (c *certificates) serving(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil {
		return nil, errors.New("the webhook has no certificate yet")
	}
	return c.current, nil
}

// renew takes the next step of a renewal, if one is due, and has publish give the API servers the bundle to trust.
func (c *certificates) renew(now time.Time, module, host string, publish func(bundle []byte) error) error {
	current, next, err := c.advance(now, module, host)
	if err != nil {
		return err
	}
	var bundle []byte
	for _, trusted := range []*tls.Certificate{current, next} {
		if trusted != nil {
			bundle = append(bundle, pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: trusted.Leaf.Raw})...)
		}
	}
	if err := publish(bundle); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if next != nil && next == c.next && c.published[module].IsZero() {
		c.published[module] = now
	}
	return nil
}

func (c *certificates) advance(now time.Time, module, host string) (current, next *tls.Certificate, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nextIsTrusted(now) || c.next != nil && c.current.Leaf.NotAfter.Sub(now) < lastChance {
		c.current, c.next = c.next, nil
		for name := range c.published {
			c.published[name] = time.Time{}
		}
	}
	if _, known := c.published[module]; !known {
		c.published[module] = time.Time{}
	}
	switch {
	case c.current == nil:
		c.current, err = issue(now, host)
	case c.next == nil && c.current.Leaf.NotAfter.Sub(now) < certificateLifetime/3:
		c.next, err = issue(now, host)
	}
	return c.current, c.next, err
}

func (c *certificates) nextIsTrusted(now time.Time) bool {
	for _, since := range c.published {
		if since.IsZero() || now.Sub(since) <= trustDelay {
			return false
		}
	}
	return c.next != nil
}

// forget keeps a module that has stopped from holding back a renewal.
func (c *certificates) forget(module string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.published, module)
}

func issue(now time.Time, host string) (*tls.Certificate, error) {
	return certs.Issue(x509.Certificate{
		Subject: pkix.Name{CommonName: "nearside-webhooks"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		NotBefore: now.Add(-time.Hour), NotAfter: now.Add(certificateLifetime),
	}, nil, host)
}
