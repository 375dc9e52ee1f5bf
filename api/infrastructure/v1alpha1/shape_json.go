package v1alpha1

import (
	"encoding/json"
	"fmt"
	"maps"
)

var perZoneFields = []string{
	"coresPerZone", "threadsPerCore", "singleThreadCoresPerZone", "coresPerL3", "memoryPerZone", "hugepagesPerZone", "devicesPerZone",
}

// plainShape has the default encoding, which leaves out Lists.
type plainShape Shape

// MarshalJSON implements [json.Marshaler].
func (s Shape) MarshalJSON() ([]byte, error) {
	plain, err := json.Marshal(plainShape(s))
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(plain, &fields); err != nil {
		return nil, err
	}
	maps.Copy(fields, s.Lists)
	return json.Marshal(fields)
}

// UnmarshalJSON takes any value for a per-zone field. A schema cannot say "one or a list",
// so a stored object may hold anything there, and must not keep a client from listing the others.
func (s *Shape) UnmarshalJSON(data []byte) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	*s = Shape{}
	lists := map[string]json.RawMessage{}
	for _, name := range perZoneFields {
		if value, given := fields[name]; given && !fitsField(name, value) {
			lists[name], s.Lists = value, lists
			delete(fields, name)
		}
	}
	plain, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, (*plainShape)(s))
}

func fitsField(name string, value json.RawMessage) bool {
	return json.Unmarshal(fmt.Appendf(nil, "{%q: %s}", name, value), &plainShape{}) == nil
}
