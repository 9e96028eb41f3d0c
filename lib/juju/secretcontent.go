package juju

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-hpc/muster/lib/host"
)

// ReadSecret fills the tagged struct that into points at with the latest content of the secret with an ID, as a
// databag or an option gives it. Juju runs a pass when the content changes.
//
// A secret that is gone gives [ErrSecretNotFound], and one that is not granted [ErrPermissionDenied]. Text that
// does not start with "secret:" gives [ErrNotSecretID], so that nobody can name one of the charm's own by its label.
func (u *Unit) ReadSecret(ctx context.Context, id string, into any) error {
	if err := checkSecretID(id); err != nil {
		return err
	}
	return u.decodeSecret(ctx, id, false, into)
}

// PeekSecret is like [Unit.ReadSecret], and does not tell Juju that the unit has moved on from the revision that it last read.
func (u *Unit) PeekSecret(ctx context.Context, id string, into any) error {
	if err := checkSecretID(id); err != nil {
		return err
	}
	return u.decodeSecret(ctx, id, true, into)
}

// ReadSecretByLabel is [Unit.ReadSecret] for a secret that this unit or its application owns.
func (u *Unit) ReadSecretByLabel(ctx context.Context, label string, into any) error {
	if err := checkSecretLabel(label); err != nil {
		return err
	}
	return u.decodeSecret(ctx, label, false, into)
}

// PeekSecretByLabel is [Unit.PeekSecret] for a secret that this unit or its application owns.
func (u *Unit) PeekSecretByLabel(ctx context.Context, label string, into any) error {
	if err := checkSecretLabel(label); err != nil {
		return err
	}
	return u.decodeSecret(ctx, label, true, into)
}

// ErrNotSecretID means that the text given as a secret's ID does not have the form of one.
var ErrNotSecretID = errors.New(`a secret's ID starts with "secret:"`)

// checkSecretID does not quote the text, which may be a password that was typed in the ID's place.
// An empty ID is a secret that has yet to be shared.
func checkSecretID(id string) error {
	if id != "" && !isSecretID(id) {
		return fmt.Errorf("cannot read the secret: %w", ErrNotSecretID)
	}
	return nil
}

func checkSecretLabel(label string) error {
	if isSecretID(label) {
		return fmt.Errorf("cannot read the secret %q: that is an ID, not a label", label)
	}
	return nil
}

func (u *Unit) decodeSecret(ctx context.Context, idOrLabel string, peek bool, into any) error {
	content, err := u.secretContent(ctx, idOrLabel, peek)
	if err != nil {
		return err
	}
	err = content.Decode(into)
	if bad, ok := errors.AsType[*DecodeError](err); ok {
		// The cause may quote the value.
		bad.Err = errors.New("the secret's value is malformed")
	}
	return err
}

func (u *Unit) secretContent(ctx context.Context, idOrLabel string, peek bool) (Bag, error) {
	known := u.knownSecret(idOrLabel)
	switch {
	case idOrLabel == "" || known != nil && known.removed:
		return nil, fmt.Errorf("cannot read the secret %q: %w", idOrLabel, ErrSecretNotFound)
	case known != nil && known.pending != nil:
		return known.pending, nil
	}
	args := []string{"--label", idOrLabel}
	if isSecretID(idOrLabel) {
		args = []string{idOrLabel}
	}
	// A refresh moves the unit to the latest revision, which lets the owner remove the old one.
	mode := "--refresh"
	if peek || u.readOnly {
		mode = "--peek"
	}
	args = append(args, mode)
	var content Bag
	err := u.query(ctx, &content, "secret-get", args...)
	return content, err
}

func (u *Unit) knownSecret(idOrLabel string) *Secret {
	for _, secret := range slices.Backward(u.secrets) {
		if secret.Label == idOrLabel || isSecretID(idOrLabel) && bareSecretID(idOrLabel) == bareSecretID(secret.ID) {
			return secret
		}
	}
	return nil
}

func isSecretID(text string) bool { return strings.HasPrefix(text, "secret:") }

func bareSecretID(id string) string { return id[strings.LastIndexAny(id, ":/")+1:] }

// secretID gives an owned secret one spelling, whichever tool named it, and one that works across models.
func (u *Unit) secretID(id string) string {
	if u.ModelUUID() == "" {
		return "secret:" + bareSecretID(id)
	}
	return "secret://" + u.ModelUUID() + "/" + bareSecretID(id)
}

func encodeSecret(content any) (Bag, error) {
	bag, err := Encode(content)
	if err != nil {
		return nil, err
	}
	if len(bag) == 0 {
		return nil, errors.New("it has no content")
	}
	valid := regexp.MustCompile(`^[a-z](-?[a-z0-9]){2,}$`)
	for key := range bag {
		if !valid.MatchString(key) {
			return nil, fmt.Errorf("the key %q is not three or more lower-case letters, digits and inner hyphens", key)
		}
	}
	return bag, nil
}

// sendSecret hands content over in a file, since the secret tools do not read their standard input
// and any user can see arguments. /run is in memory.
func (u *Unit) sendSecret(ctx context.Context, content Bag, tool string, args ...string) (string, error) {
	path := "/run/" + systemdName("secret", u.Name(), "json")
	if _, err := u.Host().WriteFile(host.File{Path: path, Data: content.document(), Mode: 0o600}); err != nil {
		return "", err
	}
	out, err := u.call(ctx, ToolCall{Name: tool, Args: append(args, "--file", path)})
	_, removeErr := u.Host().RemoveFile(path)
	u.warn(ctx, removeErr)
	return strings.TrimSpace(string(out)), err
}

func (u *Unit) flushSecrets(ctx context.Context) error {
	for _, secret := range u.secrets {
		var err error
		args := append([]string{secret.ID}, secret.changed...)
		switch {
		case secret.dirty:
			_, err = u.sendSecret(ctx, secret.pending, "secret-set", args...)
		case len(secret.changed) > 0:
			err = u.do(ctx, "secret-set", args...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// withdrawSecrets takes back the secrets that a failed pass has added. Adding cannot be buffered,
// since it yields the ID, and Juju commits a timed pass or an action even if it fails.
func (u *Unit) withdrawSecrets(ctx context.Context) {
	for _, secret := range u.secrets {
		if secret.added {
			secret.added = false
			u.warn(ctx, u.do(ctx, "secret-remove", secret.ID))
		}
	}
}
