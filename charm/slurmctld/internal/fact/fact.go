// Package fact holds a value that a pass may have failed to read.
package fact

import "errors"

// ErrNotRead is the error of a fact that nothing has tried to read.
var ErrNotRead = errors.New("it has not been read")

// Of is a value, or the reason why the value is unknown. The only way to the value leads past
// that reason, so a failed read cannot pass for an empty one. The zero value has not been read.
type Of[T any] struct {
	value T
	err   error
	read  bool
}

// From takes the results of a read.
func From[T any](value T, err error) Of[T] {
	if err != nil {
		return Failed[T](err)
	}
	return Known(value)
}

// Known returns a fact that has been read.
func Known[T any](value T) Of[T] { return Of[T]{value: value, read: true} }

// Failed returns a fact that could not be read.
func Failed[T any](err error) Of[T] { return Of[T]{err: err} }

// Get returns the value, or why it is unknown.
func (f Of[T]) Get() (T, error) {
	if !f.read && f.err == nil {
		return f.value, ErrNotRead
	}
	return f.value, f.err
}
