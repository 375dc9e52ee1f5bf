package v1beta2

import "errors"

// TopologyAssignment says how many pods of a set go to each domain, such as a rack or a node.
type TopologyAssignment struct {
	// Levels are keys of node labels.
	Levels []string        `json:"levels"`
	Slices []TopologySlice `json:"slices"`
}

// TopologySlice lists domains in a compressed form.
type TopologySlice struct {
	DomainCount    int32         `json:"domainCount"`
	ValuesPerLevel []LevelValues `json:"valuesPerLevel"`
	PodCounts      PodCounts     `json:"podCounts"`
}

// LevelValues has one label's value for all domains of a slice, or for each.
type LevelValues struct {
	Universal  *string           `json:"universal,omitempty"`
	Individual *IndividualValues `json:"individual,omitempty"`
}

// IndividualValues are values that share their beginning and their end.
type IndividualValues struct {
	Prefix string   `json:"prefix,omitempty"`
	Suffix string   `json:"suffix,omitempty"`
	Roots  []string `json:"roots"`
}

// PodCounts has the number of pods for all domains of a slice, or for each.
type PodCounts struct {
	Universal  *int32  `json:"universal,omitempty"`
	Individual []int32 `json:"individual,omitempty"`
}

// Domain is the nodes with certain labels, and the number of pods that go there.
//
// +kubebuilder:object:generate=false
type Domain struct {
	Labels map[string]string
	Count  int
}

// maxDomains is four times the nodes that Kubernetes supports.
const maxDomains = 20_000

var (
	errUnevenLists    = errors.New("its lists differ in length")
	errTooManyDomains = errors.New("it has over 20,000 domains")
)

// Domains expands the slices.
func (a *TopologyAssignment) Domains() ([]Domain, error) {
	var domains []Domain
	for _, slice := range a.Slices {
		if len(domains)+int(slice.DomainCount) > maxDomains {
			return nil, errTooManyDomains
		}
		for i := range int(slice.DomainCount) {
			domain, err := slice.domain(a.Levels, i)
			if err != nil {
				return nil, err
			}
			domains = append(domains, domain)
		}
	}
	return domains, nil
}

func (s *TopologySlice) domain(levels []string, i int) (Domain, error) {
	domain := Domain{Labels: make(map[string]string, len(levels))}
	switch counts := s.PodCounts; {
	case len(s.ValuesPerLevel) != len(levels):
		return Domain{}, errUnevenLists
	case counts.Universal != nil:
		domain.Count = int(*counts.Universal)
	case i < len(counts.Individual):
		domain.Count = int(counts.Individual[i])
	default:
		return Domain{}, errUnevenLists
	}
	for level, values := range s.ValuesPerLevel {
		switch each := values.Individual; {
		case values.Universal != nil:
			domain.Labels[levels[level]] = *values.Universal
		case each != nil && i < len(each.Roots):
			domain.Labels[levels[level]] = each.Prefix + each.Roots[i] + each.Suffix
		default:
			return Domain{}, errUnevenLists
		}
	}
	return domain, nil
}
