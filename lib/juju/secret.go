package juju

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// SecretSpec describes a new secret.
type SecretSpec struct {
	// Label is the name by which the owner finds the secret again. It is required.
	Label       string
	Description string
	// UnitOwned ties the secret to this unit. Otherwise the application owns it, and its leader manages it.
	UnitOwned bool
	// Rotate is how often [Secret.RotationDue] comes true. The zero value is never.
	Rotate Rotation
	// Expire, if not zero, is when [Secret.Expired] comes true.
	Expire time.Time
}

// Rotation is how often a secret is due for new content.
type Rotation string

// The rotations.
const (
	RotateHourly    Rotation = "hourly"
	RotateDaily     Rotation = "daily"
	RotateWeekly    Rotation = "weekly"
	RotateMonthly   Rotation = "monthly"
	RotateQuarterly Rotation = "quarterly"
	RotateYearly    Rotation = "yearly"
)

// Secret is a secret that this unit or its application owns.
type Secret struct {
	// ID is what to publish, so that those who are granted the secret can read it.
	ID    string
	Label string
	// Revision is the latest that Juju has.
	Revision int

	unit      *Unit
	unitOwned bool
	grants    []secretGrant
	// pending is the content that this pass has given it, and dirty is set if Juju has yet to hear of that.
	pending               Bag
	dirty, added, removed bool
}

type secretGrant struct {
	Target string `json:"target"`
	Scope  string `json:"scope"`
}

// Secret returns the owned secret with a label, or [ErrSecretNotFound]. Only the leader can count on
// finding one that the application owns; its peers use [Unit.ReadSecret].
func (u *Unit) Secret(ctx context.Context, label string) (*Secret, error) {
	if secret := u.knownSecret(label); secret != nil {
		if secret.removed {
			return nil, fmt.Errorf("cannot find the secret %s: %w", label, ErrSecretNotFound)
		}
		return secret, nil
	}
	secret, err := u.describeSecret(ctx, "--label", label)
	if err != nil {
		return nil, err
	}
	u.secrets = append(u.secrets, secret)
	return secret, nil
}

// AddSecret makes a secret whose content is a tagged struct or a [Bag]. Its ID can be used at once,
// but the secret comes to exist only if the pass succeeds. A key has three or more lower-case
// letters, digits and single inner hyphens, and starts with a letter.
func (u *Unit) AddSecret(ctx context.Context, spec SecretSpec, content any) (*Secret, error) {
	bag, err := encodeSecret(content)
	switch {
	case err != nil:
	case spec.Label == "" || isSecretID(spec.Label):
		err = errors.New(`it needs a label that does not start with "secret:"`)
	case u.readOnly:
		err = errors.New("the action is read-only")
	case !spec.UnitOwned:
		err = u.requireLeader(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot add the secret %s: %w", spec.Label, err)
	}
	id, err := u.sendSecret(ctx, bag, "secret-add", spec.args()...)
	if err != nil {
		return nil, err
	}
	secret := &Secret{ID: u.secretID(id), Label: spec.Label, Revision: 1, unit: u, unitOwned: spec.UnitOwned, pending: bag, added: true}
	u.secrets = append(u.secrets, secret)
	return secret, nil
}

func (s SecretSpec) args() []string {
	args := []string{"--label", s.Label}
	if s.UnitOwned {
		args = append(args, "--owner", "unit")
	}
	if s.Description != "" {
		args = append(args, "--description", s.Description)
	}
	if s.Rotate != "" {
		args = append(args, "--rotate", string(s.Rotate))
	}
	if !s.Expire.IsZero() {
		args = append(args, "--expire", s.Expire.UTC().Format(time.RFC3339))
	}
	return args
}

// Read is [Unit.ReadSecret] for this secret.
func (s *Secret) Read(ctx context.Context, into any) error { return s.unit.ReadSecret(ctx, s.ID, into) }

// Set buffers a new revision, unless the content is what it was. It replaces all keys.
func (s *Secret) Set(ctx context.Context, content any) error {
	bag, err := encodeSecret(content)
	if err == nil {
		err = s.requireManager(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot set the secret %s: %w", s.Label, err)
	}
	current, err := s.unit.secretContent(ctx, s.ID)
	if err != nil {
		return err
	}
	if len((&draft{stored: current, wanted: bag}).changes()) > 0 {
		s.pending, s.dirty = bag, true
	}
	return nil
}

// Grant lets the application on the other side of a relation read the secret while the relation
// lasts. It is buffered, and does nothing if the grant exists.
//
// Call it in every pass. Juju 4 silently drops a grant that is committed together with its secret,
// so another pass follows such a one.
func (s *Secret) Grant(ctx context.Context, relation *Relation) error {
	if err := s.requireManager(ctx); err != nil {
		return fmt.Errorf("cannot grant the secret %s: %w", s.Label, err)
	}
	if !slices.ContainsFunc(s.grants, relation.hasGrant) {
		s.grants = append(s.grants, secretGrant{Target: "application-" + relation.App, Scope: relation.ownSide()})
		s.unit.atFlush("secret-grant", s.ID, "-r", relation.String())
		if s.added {
			s.unit.ReconcileAgain()
		}
	}
	return nil
}

// Revoke undoes [Secret.Grant]. It is buffered.
func (s *Secret) Revoke(ctx context.Context, relation *Relation) error {
	if err := s.requireManager(ctx); err != nil {
		return fmt.Errorf("cannot revoke the secret %s: %w", s.Label, err)
	}
	if slices.ContainsFunc(s.grants, relation.hasGrant) {
		s.grants = slices.DeleteFunc(s.grants, relation.hasGrant)
		s.unit.atFlush("secret-revoke", s.ID, "-r", relation.String())
	}
	return nil
}

// Remove deletes the secret with all its revisions. It is buffered, and Juju 4 takes some seconds
// more, during which the secret is still found. Revisions that nobody reads any more are removed
// without being asked for.
func (s *Secret) Remove(ctx context.Context) error {
	if err := s.requireManager(ctx); err != nil {
		return fmt.Errorf("cannot remove the secret %s: %w", s.Label, err)
	}
	if !s.removed {
		s.removed, s.dirty = true, false
		s.unit.atFlush("secret-remove", s.ID)
	}
	return nil
}

// RotationDue reports whether Juju is asking, in this pass, for new content; see [SecretSpec.Rotate].
func (s *Secret) RotationDue() bool { return s.subjectOf("secret-rotate") }

// Expired reports whether Juju is saying, in this pass, that a revision is past [SecretSpec.Expire].
func (s *Secret) Expired() bool { return s.subjectOf("secret-expired") }

func (s *Secret) subjectOf(hook string) bool {
	return s.unit.trigger.hook == hook && bareSecretID(s.unit.env.Getenv("JUJU_SECRET_ID")) == bareSecretID(s.ID)
}

func (s *Secret) requireManager(ctx context.Context) error {
	if s.unitOwned {
		return nil
	}
	return s.unit.requireLeader(ctx)
}

// hasGrant reads a scope such as relation-web.db#postgres.database.
func (r *Relation) hasGrant(grant secretGrant) bool {
	sides := strings.Split(strings.TrimPrefix(grant.Scope, "relation-"), "#")
	return grant.Target == "application-"+r.App && slices.Contains(sides, r.ownSide())
}

func (r *Relation) ownSide() string { return r.unit.App() + "." + r.Endpoint }

func (u *Unit) describeSecret(ctx context.Context, args ...string) (*Secret, error) {
	var answer map[string]struct {
		Revision int           `json:"revision"`
		Label    string        `json:"label"`
		Owner    string        `json:"owner"`
		Access   []secretGrant `json:"access"`
	}
	if err := u.queryIfLeader()(ctx, &answer, "secret-info-get", args...); err != nil {
		return nil, err
	}
	for id, info := range answer {
		return &Secret{
			ID: u.secretID(id), Label: info.Label, Revision: info.Revision,
			unit: u, unitOwned: info.Owner == "unit", grants: info.Access,
		}, nil
	}
	return nil, ErrSecretNotFound
}

// pruneSecretRevision removes the revision that a secret-remove hook says nobody reads.
func (u *Unit) pruneSecretRevision(ctx context.Context) error {
	revision, _ := strconv.Atoi(u.env.Getenv("JUJU_SECRET_REVISION"))
	if u.trigger.hook != "secret-remove" || revision <= 0 {
		return nil
	}
	secret, err := u.describeSecret(ctx, u.env.Getenv("JUJU_SECRET_ID"))
	if err == nil && revision < secret.Revision {
		err = u.do(ctx, "secret-remove", secret.ID, "--revision", strconv.Itoa(revision))
	}
	if errors.Is(err, ErrSecretNotFound) || errors.Is(err, ErrNotLeader) {
		return nil
	}
	return err
}
