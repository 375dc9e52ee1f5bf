package node

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/util/cert"
	"k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"
)

// writeHost lays out what a kubelet has on its node's disk once it has started.
func (n *Node) writeHost() error {
	for _, dir := range []string{"pods", "plugins"} {
		if err := os.MkdirAll(filepath.Join(n.Root, kubeletRoot, dir), 0o750); err != nil {
			return err
		}
	}
	if n.Host.SelfSigned {
		if err := n.RenewCertificate(); err != nil {
			return err
		}
	}
	return n.writeConfig()
}

// RenewCertificate makes a self-signed serving certificate with the kubelet's own code,
// and presents it from then on. A kubelet does so when it starts and finds none.
func (n *Node) RenewCertificate() error {
	certificates, key, err := cert.GenerateSelfSignedCertKey(n.Name, nil, nil)
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(certificates, key)
	if err != nil {
		return err
	}
	if err := n.writeFile(kubeletRoot+"/pki/kubelet.crt", certificates); err != nil {
		return err
	}
	n.certificate.Store(&pair)
	return n.writeFile(kubeletRoot+"/pki/kubelet.key", key)
}

func (n *Node) presentOwnCertificate(config *tls.Config) {
	issued := &config.Certificates[0]
	config.Certificates = nil
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		return cmp.Or(n.certificate.Load(), issued), nil
	}
}

// writeConfig spreads the running configuration over the file and a drop-in, and leaves out what is in flags.
func (n *Node) writeConfig() error {
	config := n.Kubelet.Config()
	config.APIVersion, config.Kind = v1beta1.SchemeGroupVersion.String(), "KubeletConfiguration"
	encoded, err := json.Marshal(config)
	if err != nil {
		return err
	}
	var file map[string]json.RawMessage
	if err := json.Unmarshal(encoded, &file); err != nil {
		return err
	}
	for _, field := range n.Host.InFlags {
		delete(file, field)
	}
	if len(n.Host.InDropIn) > 0 {
		dropIn := map[string]json.RawMessage{"apiVersion": file["apiVersion"], "kind": file["kind"]}
		for _, field := range n.Host.InDropIn {
			dropIn[field] = file[field]
			delete(file, field)
		}
		if err := n.writeYAML(n.Host.ConfigDir+"/50-lab.conf", dropIn); err != nil {
			return err
		}
	}
	return n.writeYAML(cmp.Or(n.Host.ConfigFile, kubeletRoot+"/config.yaml"), file)
}

func (n *Node) writeYAML(path string, fields map[string]json.RawMessage) error {
	data, err := yaml.Marshal(fields)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return n.writeFile(path, data)
}

func (n *Node) writeFile(path string, data []byte) error {
	path = filepath.Join(n.Root, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
