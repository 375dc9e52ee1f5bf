package numa

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
)

// A report lists up to hundreds of pods, so each is one short line rather than a JSON object:
//
//	UID;app cpu=2-3 memory@0=1Gi example.com/nic@0=1;~setup memory@0=0;? cpu@0=2
const (
	markEnded     = "!"
	markTransient = "~"
	markLeftovers = "?"
)

// MarshalText implements encoding.TextMarshaler.
func (h Holding) MarshalText() ([]byte, error) {
	parts := []string{string(h.UID)}
	if h.Ended {
		parts[0] = markEnded + parts[0]
	}
	names := string(h.UID)
	for _, c := range h.Containers {
		names += c.Name
		words := []string{c.Name}
		if c.Transient {
			words[0] = markTransient + c.Name
		}
		if c.CPUs.Len() > 0 {
			words = append(words, "cpu="+c.CPUs.String())
		}
		words = appendShares(words, slices.Concat(c.Memory, c.Devices))
		if len(words) > 1 {
			parts = append(parts, strings.Join(words, " "))
		}
	}
	if len(h.Leftovers) > 0 {
		parts = append(parts, strings.Join(appendShares([]string{markLeftovers}, h.Leftovers), " "))
	}
	if strings.ContainsAny(names, "; "+markEnded+markTransient+markLeftovers) {
		return nil, fmt.Errorf("pod %.80q has a UID or container name that Kubernetes would not give it", h.UID)
	}
	return []byte(strings.Join(parts, ";")), nil
}

func appendShares(words []string, shares []Share) []string {
	start := len(words)
	for _, share := range shares {
		amount := resource.NewQuantity(share.Amount, resource.BinarySI)
		words = append(words, fmt.Sprintf("%s@%s=%s", share.Resource, share.Zones, amount))
	}
	slices.Sort(words[start:])
	return words
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Holding) UnmarshalText(text []byte) error {
	parts := strings.Split(string(text), ";")
	uid, ended := strings.CutPrefix(parts[0], markEnded)
	*h = Holding{UID: types.UID(uid), Ended: ended}
	for _, part := range parts[1:] {
		if err := h.readPart(strings.Split(part, " ")); err != nil {
			return fmt.Errorf("pod %.80q: %w", uid, err)
		}
	}
	return nil
}

func (h *Holding) readPart(words []string) error {
	var c ContainerHolding
	c.Name, c.Transient = strings.CutPrefix(words[0], markTransient)
	for _, word := range words[1:] {
		if list, isCPUs := strings.CutPrefix(word, "cpu="); isCPUs {
			if err := c.CPUs.UnmarshalText([]byte(list)); err != nil {
				return err
			}
			continue
		}
		switch share, err := readShare(word); {
		case err != nil:
			return err
		case c.Name == markLeftovers:
			h.Leftovers = append(h.Leftovers, share)
		case IsMemory(share.Resource):
			c.Memory = append(c.Memory, share)
		default:
			c.Devices = append(c.Devices, share)
		}
	}
	if c.Name != markLeftovers {
		h.Containers = append(h.Containers, c)
	}
	return nil
}

func readShare(word string) (Share, error) {
	name, rest, _ := strings.Cut(word, "@")
	zones, amount, _ := strings.Cut(rest, "=")
	share := Share{Resource: corev1.ResourceName(name)}
	// The quantity parser takes minutes over a huge exponent, and we never write one.
	_, digitsErr := strconv.ParseUint(strings.TrimRight(amount, "kKMGTPi"), 10, 63)
	if digitsErr == nil && share.Zones.UnmarshalText([]byte(zones)) == nil {
		if q, err := resource.ParseQuantity(amount); err == nil {
			share.Amount = count(q)
			return share, nil
		}
	}
	return share, fmt.Errorf("%.80q is not of the form RESOURCE@ZONES=AMOUNT", word)
}
