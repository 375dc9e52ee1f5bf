package exporter

import (
	"errors"
	"io/fs"
	"time"
)

const (
	firstDenialWait = 10 * time.Second
	lastDenialWait  = time.Hour

	deniedRemedy = "if the group has the custom SELinux policy, remove its annotation, which reboots the pool, so that the mirror runs as spc_t"
)

// denial spaces out the attempts at something that was denied. SELinux logs each one, and its policy seldom changes.
type denial struct {
	wait  time.Duration
	until time.Time
}

// try makes an attempt, unless the last one was denied too recently.
func (d *denial) try(attempt func() error) error {
	if time.Now().Before(d.until) {
		return fs.ErrPermission
	}
	err := attempt()
	if errors.Is(err, fs.ErrPermission) {
		d.wait = min(max(2*d.wait, firstDenialWait), lastDenialWait)
		d.until = time.Now().Add(d.wait)
	} else {
		*d = denial{}
	}
	return err
}

// denials has a denial for each path.
type denials map[string]denial

func (all denials) try(path string, attempt func() error) error {
	d := all[path]
	err := d.try(attempt)
	all[path] = d
	return err
}
