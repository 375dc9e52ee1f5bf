package disks

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	mebibyte = 1 << 20
	// MaxBytes is the largest size that is requested or believed.
	MaxBytes = 1 << 60
	day      = 24 * time.Hour

	// sampleLag is how long a kubelet may take to measure a volume again.
	sampleLag = 2 * time.Minute
	// maxSampleAge also leaves room for a node's clock to be a little off.
	maxSampleAge = 5 * time.Minute
	// trendWindow is how far back the fill rate looks.
	trendWindow = 10 * time.Minute
	// maxEstimate is the longest time until full that is worth telling.
	maxEstimate = 30 * day
)

// Quantity writes a number of bytes as people would.
func Quantity(bytes int64) resource.Quantity {
	if bytes%mebibyte != 0 {
		return *resource.NewQuantity(bytes, resource.DecimalSI)
	}
	return *resource.NewQuantity(bytes, resource.BinarySI)
}

// Usage is how much of a filesystem's bytes or inodes is taken, and how much can still be.
type Usage struct{ Used, Free int64 }

func (u Usage) total() int64 { return u.Used + u.Free }

// Percent is rounded up, as df does. Blocks that are reserved for root count on neither side.
func (u Usage) Percent() int32 {
	if u.total() == 0 {
		return 0
	}
	return int32(math.Ceil(100 * float64(u.Used) / float64(u.total())))
}

// Sample is one measurement of a filesystem.
type Sample struct {
	Time time.Time
	// Size is that of the filesystem, which is a little less than the claim's.
	Size  int64
	Bytes Usage
	// Inodes is zero if the filesystem does not count them, or the count is not believable.
	Inodes Usage
}

// errCatchingUp means that the filesystem has not been measured since its claim grew.
var errCatchingUp = errors.New("waiting for the filesystem to be measured at its new size")

// check returns why a sample is not valid. No message changes while its cause lasts.
func (s Sample) check(claim *corev1.PersistentVolumeClaim, now time.Time) error {
	capacity := claim.Status.Capacity.Storage().Value()
	switch total := s.Bytes.total(); {
	case now.Sub(s.Time).Abs() > maxSampleAge:
		return fmt.Errorf("the kubelet's sample is more than %s from now; check the node's clock and its CSI driver", maxSampleAge)
	case s.Size <= 0 || total > s.Size+s.Size/100 || total < s.Size/4*3:
		return errors.New("the used and the free bytes in the kubelet's sample do not add up to its size")
	case s.Size/2 > capacity:
		return errors.New("the filesystem is much larger than the claim, so it is shared, and growing the claim would not help")
	}
	return nil
}

// Trend remembers the recent samples of one claim. The zero value is empty.
type Trend struct {
	samples []Sample
	// capacity is the claim's when it was last seen, and resized when that was seen to change.
	capacity int64
	resized  time.Time
}

// Add records a valid sample. It returns an error if the sample must not be acted on.
func (t *Trend) Add(claim *corev1.PersistentVolumeClaim, s Sample, now time.Time) error {
	capacity := claim.Status.Capacity.Storage().Value()
	if t.capacity != 0 && t.capacity != capacity {
		t.resized = now
	}
	t.capacity = capacity
	if err := s.check(claim, now); err != nil {
		return err
	}
	if n := len(t.samples); n == 0 || s.Time.After(t.samples[n-1].Time) {
		t.samples = append(slices.DeleteFunc(t.samples, func(old Sample) bool { return s.Time.Sub(old.Time) > trendWindow }), s)
	}
	// A sample from before the claim grew, whoever grew it, still shows the old fullness.
	s = t.Latest()
	if s.Size > grownFrom(claim) && s.Size >= capacity/3*2 && !s.Time.Before(t.resized) {
		return nil
	}
	if now.Sub(later(t.resized, lastChange(claim))) < 2*maxSampleAge {
		return errCatchingUp
	}
	return errors.New("the filesystem has not grown with the claim; restart the pod, or see the CSI driver's log")
}

// Measured reports whether a sample has been taken in lately.
func (t *Trend) Measured(now time.Time) bool {
	return len(t.samples) > 0 && now.Sub(t.Latest().Time) <= maxSampleAge
}

// Latest is the newest sample that was taken in. There must be one.
func (t *Trend) Latest() Sample { return t.samples[len(t.samples)-1] }

// rates gives bytes and inodes a second. They are measured from the emptiest sample, so that a
// clean-up does not hide the filling that follows it.
func (t *Trend) rates() (bytes, inodes float64) {
	rate := func(of func(Sample) Usage) float64 {
		last := t.Latest()
		low := last
		for _, s := range slices.Backward(t.samples) {
			if of(s).total() > 0 && of(s).Used < of(low).Used {
				low = s
			}
		}
		if !low.Time.Before(last.Time) {
			return 0
		}
		return float64(of(last).Used-of(low).Used) / last.Time.Sub(low.Time).Seconds()
	}
	return rate(func(s Sample) Usage { return s.Bytes }), rate(func(s Sample) Usage { return s.Inodes })
}

// TimeUntilFull estimates when bytes or inodes run out. It is coarse, so that it seldom changes.
func (t *Trend) TimeUntilFull() (estimate time.Duration, filling bool) {
	bytes, inodes := t.rates()
	seconds := math.Inf(1)
	if bytes > 0 {
		seconds = float64(t.Latest().Bytes.Free) / bytes
	}
	if inodes > 0 {
		seconds = min(seconds, float64(t.Latest().Inodes.Free)/inodes)
	}
	if seconds > maxEstimate.Seconds() {
		return 0, false
	}
	estimate = time.Duration(seconds * float64(time.Second))
	for _, unit := range []time.Duration{day, time.Hour, 10 * time.Minute, time.Minute, 10 * time.Second} {
		if estimate >= 3*unit {
			return estimate.Truncate(unit), true
		}
	}
	return estimate.Truncate(time.Second), true
}

// factorToLast is by how much the filesystem must be multiplied to last that long.
func (t *Trend) factorToLast(d time.Duration) float64 {
	factor := func(u Usage, rate float64) float64 {
		return (float64(u.Used) + rate*d.Seconds()) / float64(max(u.total(), 1))
	}
	bytes, inodes := t.rates()
	return max(factor(t.Latest().Bytes, bytes), factor(t.Latest().Inodes, inodes))
}
