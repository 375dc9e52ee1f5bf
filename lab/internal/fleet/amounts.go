package fleet

import (
	"fmt"

	"k8s.io/kubelet/config/v1beta1"

	"github.com/nearside-operator/nearside/internal/text/limits"
)

// checkTextAmounts covers the amounts that a kubelet's configuration has as text, which decoding does not look at.
func checkTextAmounts(c *v1beta1.KubeletConfiguration) error {
	for field, amounts := range map[string]map[string]string{
		"kubeReserved": c.KubeReserved, "systemReserved": c.SystemReserved,
		"evictionHard": c.EvictionHard, "evictionSoft": c.EvictionSoft, "evictionMinimumReclaim": c.EvictionMinimumReclaim,
		"containerLogMaxSize": {"": c.ContainerLogMaxSize},
	} {
		for _, amount := range amounts {
			if err := limits.CheckAmount(amount); err != nil {
				return fmt.Errorf("kubelet.%s: %w", field, err)
			}
		}
	}
	return nil
}
