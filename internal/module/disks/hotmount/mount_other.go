//go:build !linux

package hotmount

import "errors"

func bind(_, _, _ string) error { return errors.ErrUnsupported }

func unbind(string) error { return errors.ErrUnsupported }
