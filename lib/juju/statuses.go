package juju

import (
	"errors"
	"iter"
	"reflect"
)

// Statuses collects what the parts of a pass have to report, so that one problem does not stop the
// rest of the work. [Statuses.Gravest] then goes into [Result.Status]. The zero value is empty and ready to use.
type Statuses struct {
	entries []statusEntry
}

type statusEntry struct {
	status Status
	cause  error
}

// Add collects statuses. It skips a zero Status, so a check that finds nothing can return that.
func (s *Statuses) Add(statuses ...Status) {
	for _, status := range statuses {
		if status.Kind != "" {
			s.entries = append(s.entries, statusEntry{status: status})
		}
	}
}

// AddError collects the [StatusOf] each error, instead of letting the error fail the hook. It skips
// nil, and takes the parts of an [errors.Join] one by one.
func (s *Statuses) AddError(errs ...error) {
	for _, err := range errs {
		if parts, joined := joinedErrors(err); joined {
			s.AddError(parts...)
			continue
		}
		if status := StatusOf(err); status.Kind != "" {
			s.entries = append(s.entries, statusEntry{status: status, cause: err})
		}
	}
}

// Gravest returns the status to show: blocked before maintenance, before waiting, before active. Among
// equals it is the one added first. With nothing collected it is the zero Status.
func (s *Statuses) Gravest() Status {
	var gravest Status
	for _, entry := range s.entries {
		if entry.status.gravity() > gravest.gravity() {
			gravest = entry.status
		}
	}
	return gravest
}

// Len returns how many different statuses have been collected.
func (s *Statuses) Len() int {
	different := map[Status]bool{}
	for _, entry := range s.entries {
		different[entry.status] = true
	}
	return len(different)
}

// All yields each status in the order of collection, with the error that it came from. The error is
// nil for a status given to [Statuses.Add].
func (s *Statuses) All() iter.Seq2[Status, error] {
	return func(yield func(Status, error) bool) {
		for _, entry := range s.entries {
			if !yield(entry.status, entry.cause) {
				return
			}
		}
	}
}

// StatusOf returns the first [Status] that err is or wraps, without the wrappers' words. Any other
// error gives a blocked status with the error's text, and nil gives the zero Status.
func StatusOf(err error) Status {
	if err == nil {
		return Status{}
	}
	if status, ok := errors.AsType[Status](err); ok {
		return status
	}
	return Blocked("%v", err)
}

// joinType tells the result of errors.Join from one message that wraps several errors with %w.
var joinType = reflect.TypeOf(errors.Join(errors.ErrUnsupported))

func joinedErrors(err error) (parts []error, joined bool) {
	wrapper, ok := err.(interface{ Unwrap() []error })
	if !ok || reflect.TypeOf(err) != joinType {
		return nil, false
	}
	return wrapper.Unwrap(), true
}
