// Package kubeletcert is `nearside disks certificate`, which copies a kubelet's serving certificate
// into its pod's termination message. That reaches the manager through the API server, and so needs no token.
package kubeletcert

import (
	"encoding/pem"
	"fmt"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/nearside-operator/nearside/internal/certs"
)

const (
	// Step is the word that follows `nearside disks`.
	Step = "certificate"
	// File is where the pod has the kubelet's file mounted.
	File = "/host/kubelet.crt"
)

// Run runs the step.
func Run() error {
	message, err := Message(File)
	if err != nil {
		return err
	}
	return os.WriteFile(corev1.TerminationMessagePathDefault, message, 0o600)
}

// Message returns the first certificate of a PEM file, and never a key that the file may also hold.
func Message(file string) ([]byte, error) {
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	leaf := certs.Leaf(content)
	if leaf == nil {
		return nil, fmt.Errorf("%s has no certificate", file)
	}
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: leaf}), nil
}
