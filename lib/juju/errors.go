package juju

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
)

// The failures that a charm can recover from. Test for them with [errors.Is].
var (
	ErrRelationNotFound    = errors.New("relation not found")
	ErrUnitNotFound        = errors.New("unit not found")
	ErrSecretNotFound      = errors.New("secret not found")
	ErrResourceNotSupplied = errors.New("the resource has not been supplied")
	ErrNotLeader           = errors.New("this unit is not the leader")
	ErrPermissionDenied    = errors.New("permission denied")
	ErrTooLarge            = errors.New("value too large")
	// ErrUnsupported means that this Juju lacks the hook tool.
	ErrUnsupported = errors.ErrUnsupported
)

// errSecretListing is how Juju 4 fails a secret tool while it deletes any secret of the same owner.
// The words are "secret not found", but they say nothing of the secret that was asked for.
var errSecretListing = errors.New("cannot list the secrets")

// toolError is a hook tool's refusal. Juju gives only text, which [newToolError] interprets once.
type toolError struct {
	tool, message string
	// cause is the sentinel of the first of [refusalRules] that fits, or nil.
	cause error
	// unitDeleted is set if the words show that Juju has deleted the calling unit, or is doing so.
	unitDeleted bool
}

func newToolError(unit, tool string, exitCode int, stderr []byte) *toolError {
	message := strings.TrimPrefix(strings.TrimSpace(string(stderr)), "ERROR ")
	if message == "" {
		message = fmt.Sprintf("exit code %d", exitCode)
	}
	return &toolError{tool: tool, message: message, cause: causeOf(tool, message), unitDeleted: saysUnitDeleted(unit, tool, message)}
}

func (e *toolError) Error() string { return fmt.Sprintf("cannot run %s: %s", e.tool, e.message) }

func (e *toolError) Unwrap() error { return e.cause }

func causeOf(tool, message string) error {
	for _, rule := range refusalRules() {
		if strings.HasPrefix(tool, rule.toolPrefix) && rule.pattern.MatchString(message) {
			return rule.sentinel
		}
	}
	return nil
}

// saysUnitDeleted knows several wordings, which vary with the tool and with how far the deletion has got.
func saysUnitDeleted(unit, tool, message string) bool {
	if strings.Contains(message, fmt.Sprintf("unit %q not found", unit)) {
		return true
	}
	family, _, _ := strings.Cut(tool, "-")
	if family != "config" && family != "state" && family != "status" {
		return false
	}
	return message == "permission denied" || strings.Contains(message, "unit not found") || strings.Contains(message, "unit is dead")
}

type refusalRule struct {
	toolPrefix string
	pattern    *regexp.Regexp
	sentinel   error
}

// refusalRules are compiled when first needed, since most hooks meet no refusal.
var refusalRules = sync.OnceValue(func() []refusalRule {
	return []refusalRule{
		{"", regexp.MustCompile(`unknown command`), ErrUnsupported},
		{"", regexp.MustCompile(`not the leader|is not leader`), ErrNotLeader},
		{"relation-set", regexp.MustCompile(`cannot write relation settings`), ErrNotLeader},
		{"resource-get", regexp.MustCompile(`not found`), ErrResourceNotSupplied},
		{"", regexp.MustCompile(`relation (\d+ )?not found`), ErrRelationNotFound},
		{"secret-", regexp.MustCompile(`^secret not found \(secret not found\)$`), errSecretListing},
		{"secret-", regexp.MustCompile(`not found`), ErrSecretNotFound},
		{"", regexp.MustCompile(`unit ("[^"]*" )?not found|settings.* not found`), ErrUnitNotFound},
		{"", regexp.MustCompile(`permission denied|is not allowed to`), ErrPermissionDenied},
		{"", regexp.MustCompile(`max allowed|too large`), ErrTooLarge},
	}
})

// removedMeanwhile reports whether err means that Juju 4 has deleted this unit. It deletes a dying unit
// that is in no relation without waiting for its hooks.
func (u *Unit) removedMeanwhile(err error) bool {
	refusal, refused := errors.AsType[*toolError](err)
	if !refused || u.onJuju3() {
		return false
	}
	return refusal.unitDeleted || u.trigger.endsTeardown()
}

// relationDeletedMeanwhile reports whether err means that the hook's own relation has been removed by
// force. In a relation's hook, network-get asks about that relation whichever endpoint it is given.
func (u *Unit) relationDeletedMeanwhile(err error) bool {
	refusal, refused := errors.AsType[*toolError](err)
	return refused && u.trigger.relationID != "" && refusal.tool == "network-get" &&
		(errors.Is(refusal, ErrPermissionDenied) || errors.Is(refusal, ErrRelationNotFound))
}

// DecodeError is a value that does not fit the field that it was meant for.
type DecodeError struct {
	Key string
	Err error
}

// Error names the key and the fault.
func (e *DecodeError) Error() string { return fmt.Sprintf("cannot decode %q: %v", e.Key, e.Err) }

// Unwrap returns the fault.
func (e *DecodeError) Unwrap() error { return e.Err }
