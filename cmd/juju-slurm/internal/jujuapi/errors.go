package jujuapi

import (
	"strings"

	"github.com/juju/juju/rpc/params"
)

// errorKind is what an error from Juju means to the plugin.
type errorKind int

const (
	otherError errorKind = iota
	// loginRefused is a login that is wrong or has expired, which no retry mends.
	loginRefused
	// controllerBusy is a controller that may answer the same call later.
	controllerBusy
	modelNotFound
	// entityNotFound is a unit or a machine that has been removed already.
	entityNotFound
)

// kindOf goes by Juju's error code. It is the only place that reads an error's text, for the three errors that
// come with neither a code nor a type.
func kindOf(err error) errorKind {
	switch {
	case err == nil:
		return otherError
	case params.IsCodeUnauthorized(err), params.IsCodeNoCreds(err), params.IsCodeSessionTokenInvalid(err), params.ErrCode(err) == params.CodeLoginExpired:
		return loginRefused
	case params.IsCodeTryAgain(err), params.IsCodeUpgradeInProgress(err):
		return controllerBusy
	case params.IsCodeModelNotFound(err):
		return modelNotFound
	case params.IsCodeNotFound(err):
		return entityNotFound
	}
	switch text := err.Error(); {
	// A macaroon has expired. The bakery (bakery/slice.go) wraps a cause of any type with errgo, which has no Unwrap.
	case strings.Contains(text, "cannot get discharge"):
		return loginRefused
	// The errors of the controller's database have no code. Juju itself goes by this text, in
	// internal/database/drivererrors.
	case strings.Contains(text, "database is locked"):
		return controllerBusy
	// Juju 3 makes this error with a plain Errorf, in apiserver/facades/client/application.
	case strings.HasSuffix(text, " does not exist"):
		return entityNotFound
	}
	return otherError
}
