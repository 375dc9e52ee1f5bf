package node

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/nearside-operator/nearside/internal/machine"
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
func (n *Node) RenewCertificate() error { return n.certificate.Sign(n.Name, n.Root) }

// writeConfig spreads the running configuration over the file and a drop-in, and leaves out what is in flags.
func (n *Node) writeConfig() error {
	config := n.Kubelet.Config()
	config.APIVersion, config.Kind = v1beta1.SchemeGroupVersion.String(), "KubeletConfiguration"
	file, err := machine.FieldsOf(config)
	if err != nil {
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
	path = filepath.Join(n.Root, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
