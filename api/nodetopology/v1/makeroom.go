package v1

import "time"

// AfterOrDefault is how long a pod waits before anything is done for it.
func (m *MakeRoom) AfterOrDefault() time.Duration {
	if m.After == nil {
		return time.Minute
	}
	return m.After.Duration
}
