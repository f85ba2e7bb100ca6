//go:build !linux

package hostroot

import "errors"

func enter(string) error { return errors.New("only Linux hosts can be tested") }
