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

func (d *denial) due() bool { return !time.Now().Before(d.until) }

// note takes the outcome of an attempt.
func (d *denial) note(err error) {
	if !errors.Is(err, fs.ErrPermission) {
		*d = denial{}
		return
	}
	d.wait = min(max(2*d.wait, firstDenialWait), lastDenialWait)
	d.until = time.Now().Add(d.wait)
}

// denials has a denial for each path.
type denials map[string]denial

// try makes an attempt, unless the last one on that path was denied too recently.
func (all denials) try(path string, attempt func() error) error {
	d := all[path]
	if !d.due() {
		return fs.ErrPermission
	}
	err := attempt()
	d.note(err)
	all[path] = d
	return err
}
