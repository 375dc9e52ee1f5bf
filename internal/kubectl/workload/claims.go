package workload

import (
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nearside-operator/nearside/internal/numa/dra"
)

// DRA is the objects among manifests that their pods' resource claims refer to, as the API server would store them.
type DRA struct {
	Classes   []resourcev1.DeviceClass
	Claims    []resourcev1.ResourceClaim
	Templates []resourcev1.ResourceClaimTemplate
}

// readDRA passes over an object of any other kind. Versions v1 and v1beta2 have the same fields.
func (s *source) readDRA(into *DRA) {
	kind := s.object.GroupVersionKind()
	if kind.Group != resourcev1.GroupName || kind.Kind != "DeviceClass" && kind.Kind != "ResourceClaim" && kind.Kind != "ResourceClaimTemplate" {
		return
	}
	switch {
	case kind.Version != "v1" && kind.Version != "v1beta2":
		s.fail("version %.40s is not read; convert it to %s", kind.Version, resourcev1.SchemeGroupVersion)
	case kind.Kind == "DeviceClass":
		into.Classes = append(into.Classes, s.deviceClass())
	case kind.Kind == "ResourceClaim":
		var claim resourcev1.ResourceClaim
		s.decode(&claim, everywhere)
		claim.Namespace, claim.Status = s.Namespace, resourcev1.ResourceClaimStatus{}
		claim.UID = types.UID(fmt.Sprint("manifest/", claim.Namespace, "/", claim.Name))
		s.completeClaim(&claim.Spec)
		into.Claims = append(into.Claims, claim)
	default:
		var template resourcev1.ResourceClaimTemplate
		s.decode(&template, everywhere)
		template.Namespace = s.Namespace
		s.completeClaim(&template.Spec.Spec)
		into.Templates = append(into.Templates, template)
	}
}

func (s *source) deviceClass() (class resourcev1.DeviceClass) {
	s.decode(&class, everywhere)
	class.Namespace = ""
	if err := dra.CheckSelectors(class.Spec.Selectors); err != nil {
		s.fail("it %w", err)
	}
	return class
}

func (s *source) completeClaim(spec *resourcev1.ResourceClaimSpec) {
	dra.DefaultClaim(spec)
	if err := dra.CheckClaim(spec); err != nil {
		s.fail("%w", err)
	}
}
