package bench

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpu-acceptance/appliance/manifests"
)

// ParamError blames one key of a suite's "with", so that the error can give its line.
type ParamError struct {
	Key string
	Err error
}

func (e *ParamError) Error() string { return e.Key + ": " + e.Err.Error() }

func (e *ParamError) Unwrap() error { return e.Err }

// Invalid returns a ParamError.
func Invalid(key, format string, args ...any) error {
	return &ParamError{key, fmt.Errorf(format, args...)}
}

// InRange checks that a parameter lies between two bounds, both allowed.
func InRange[T cmp.Ordered](key string, value, least, most T) error {
	if value < least || value > most {
		return Invalid(key, "%v is out of range: give %v to %v", value, least, most)
	}
	return nil
}

// OneOf checks that a parameter is one of the choices, and tidies its spelling.
func OneOf(key string, word *string, choices ...string) error {
	if err := manifests.Choose("value", word, choices...); err != nil {
		return &ParamError{key, err}
	}
	return nil
}

// SomeOf checks that a list holds one or more of the choices, each once, and tidies their spelling.
func SomeOf(key string, words []string, choices ...string) error {
	if len(words) == 0 {
		return Invalid(key, "the list is empty: name at least one, such as %s", choices[0])
	}
	for i := range words {
		if err := OneOf(key, &words[i], choices...); err != nil {
			return err
		}
		if slices.Contains(words[:i], words[i]) {
			return Invalid(key, "%s is listed twice: keep one", words[i])
		}
	}
	return nil
}
