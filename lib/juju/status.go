package juju

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// StatusKind is the first word of a status.
type StatusKind string

// The kinds that a charm can set.
const (
	StatusActive      StatusKind = "active"
	StatusWaiting     StatusKind = "waiting"
	StatusMaintenance StatusKind = "maintenance"
	StatusBlocked     StatusKind = "blocked"
)

// Status is what `juju status` shows for a unit or an application.
//
// It is also an error, so that code at any depth can stop a pass that cannot go on, as with [Blocked] or
// [Waiting]. Wrapping keeps it a status, and adds the wrapper's words. Of several joined statuses the gravest
// wins; joined with any other error, the pass fails. To carry on after a problem, see [Statuses].
type Status struct { //nolint:errname // It is a status first.
	Kind    StatusKind `json:"status"`
	Message string     `json:"message"`
}

// Active says that the workload is doing its job. It belongs in [Result.Status], not in an error.
func Active(format string, args ...any) Status { return newStatus(StatusActive, format, args...) }

// Waiting says that the unit needs something that should come without anyone's help.
func Waiting(format string, args ...any) Status { return newStatus(StatusWaiting, format, args...) }

// Blocked says that the operator must act. The message should say how.
func Blocked(format string, args ...any) Status { return newStatus(StatusBlocked, format, args...) }

// Maintenance says that the unit is busy with work of its own.
func Maintenance(format string, args ...any) Status {
	return newStatus(StatusMaintenance, format, args...)
}

func newStatus(kind StatusKind, format string, args ...any) Status {
	return Status{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// String returns such as "blocked: no database". Package fmt prints [Status.Error] instead.
func (s Status) String() string { return strings.TrimSuffix(string(s.Kind)+": "+s.Message, ": ") }

// Error returns the message, or the kind if there is none.
func (s Status) Error() string {
	if s.Message == "" {
		return string(s.Kind)
	}
	return s.Message
}

// maxStatusLength is in characters. Messages often quote input, which may be of any size.
const maxStatusLength = 1024

// displayable returns s with a message of one line, which status-set can take as an argument.
func (s Status) displayable() Status {
	s.Message = strings.Join(strings.Fields(argument(s.Message)), " ")
	if runes := []rune(s.Message); len(runes) > maxStatusLength {
		s.Message = string(runes[:maxStatusLength-1]) + "…"
	}
	return s
}

func (s Status) gravity() int {
	return slices.Index([]StatusKind{StatusActive, StatusWaiting, StatusMaintenance, StatusBlocked}, s.Kind)
}

type wrapper interface {
	error
	Unwrap() error
}

// asStatus differs from errors.As in that a status cannot hide a failure joined to it.
func asStatus(err error) (Status, bool) {
	switch err := err.(type) { //nolint:errorlint // This is the unwrapping.
	case Status:
		return err, true
	case wrapper:
		inner := err.Unwrap()
		status, ok := asStatus(inner)
		if ok {
			// The inner text may list several joined statuses, of which only the gravest is shown.
			status.Message = strings.Replace(err.Error(), inner.Error(), status.Message, 1)
		}
		return status, ok
	case interface{ Unwrap() []error }:
		var gravest Status
		for _, part := range err.Unwrap() {
			status, ok := asStatus(part)
			if !ok {
				return Status{}, false
			}
			if status.gravity() > gravest.gravity() {
				gravest = status
			}
		}
		return gravest, gravest.Kind != ""
	}
	return Status{}, false
}

// Status returns the status that the unit shows now. Juju itself may have set it to a kind that a
// charm cannot, such as "unknown".
func (u *Unit) Status(ctx context.Context) (Status, error) {
	if u.status.Kind == "" {
		if err := u.query(ctx, &u.status, "status-get", "--include-data"); err != nil {
			return Status{}, err
		}
	}
	return u.status, nil
}

// SetStatus shows a status at once, ahead of long work such as an installation. The final status
// belongs in the [Result]. A pass that calls SetStatus is expected to be slow, so its length does
// not stretch [Result.RequeueAfter].
func (u *Unit) SetStatus(ctx context.Context, status Status) error {
	u.announcedWork = true
	return u.showStatus(ctx, status)
}

func (u *Unit) showStatus(ctx context.Context, status Status) error {
	if status.Kind == "" || u.readOnly {
		return nil
	}
	status = status.displayable()
	current, err := u.Status(ctx)
	if err == nil && current == status {
		return nil
	}
	if err := u.do(ctx, "status-set", "--", string(status.Kind), status.Message); err != nil {
		return err
	}
	u.status = status
	return nil
}

// showAppStatus compares with the status in the memory, since reading it from Juju costs a query for every unit.
func (u *Unit) showAppStatus(ctx context.Context, status Status) error {
	if status.Kind == "" {
		return nil
	}
	leader, err := u.IsLeader(ctx)
	if err != nil {
		return err
	}
	if !leader {
		u.memory.AppStatus = Status{}
		return nil
	}
	status = status.displayable()
	if status == u.memory.AppStatus {
		return nil
	}
	if err := u.do(ctx, "status-set", "--application", "--", string(status.Kind), status.Message); err != nil {
		return err
	}
	u.memory.AppStatus = status
	return nil
}

// SetWorkloadVersion shows the version of the charm's software in `juju status`, at once.
func (u *Unit) SetWorkloadVersion(ctx context.Context, version string) error {
	if version == u.memory.WorkloadVersion || u.readOnly {
		return nil
	}
	if err := u.do(ctx, "application-version-set", "--", argument(version)); err != nil {
		return err
	}
	u.memory.WorkloadVersion = version
	return nil
}
