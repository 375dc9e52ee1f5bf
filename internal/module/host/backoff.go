package host

import "time"

// A module that is on, but not running, is tried again after a pause that doubles between these bounds.
const firstRetry, longestRetry = 2 * time.Second, time.Minute

// backoff paces the attempts to run one module.
type backoff struct {
	reason string
	pause  time.Duration
}

// next returns the pause after an attempt that lasted so long, and failed for the reason.
// It starts over after a long run, and when one obstacle has given way to another.
func (b *backoff) next(reason string, lasted time.Duration) time.Duration {
	if reason != b.reason || lasted >= longestRetry {
		b.reason, b.pause = reason, firstRetry
	} else {
		b.pause = min(2*b.pause, longestRetry)
	}
	return b.pause
}
