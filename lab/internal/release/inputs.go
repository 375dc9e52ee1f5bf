package release

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/google/go-containerregistry/pkg/name"
)

// releaseVersion leaves out what `git describe` makes of an untagged or dirty tree.
var releaseVersion = regexp.MustCompile(`^v(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[a-z]+\.(0|[1-9]\d*))?$`)

// CheckForRelease reports all that would keep others from installing a release with this stamp.
func (s Stamp) CheckForRelease() error {
	faults := []error{CheckMaintainer(s.Maintainer)}
	if !releaseVersion.MatchString(s.Version) {
		faults = append(faults, fmt.Errorf("%q is not the version of a release; tag a clean tree, or set VERSION, as in v1.2.3 or v1.2.3-rc.1", s.Version))
	}
	if tag, err := name.NewTag(s.Image, name.StrictValidation); err != nil || tag.RegistryStr() == "localhost" || tag.TagStr() != s.Version {
		faults = append(faults, fmt.Errorf("image %q is not one that others can pull as %s; set IMG to REGISTRY/REPOSITORY:%[2]s", s.Image, s.Version))
	}
	return errors.Join(faults...)
}
