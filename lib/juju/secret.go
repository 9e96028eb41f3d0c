package juju

import (
	"cmp"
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
	// Lifetime, if not zero, takes the place of Expire: each revision expires this long after it is made.
	Lifetime time.Duration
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

const never Rotation = "never"

// Secret is a secret that this unit or its application owns.
type Secret struct {
	// ID is what to publish, so that those who are granted the secret can read it.
	ID    string
	Label string
	// Revision is the latest that Juju has.
	Revision    int
	Description string
	// Rotate is empty for never, and Expire is that of the latest revision.
	Rotate Rotation
	Expire time.Time

	// lifetime is the SecretSpec.Lifetime that this pass has given.
	lifetime time.Duration
	// changed holds the options of secret-set that this pass has gathered.
	changed   []string
	unit      *Unit
	unitOwned bool
	grants    []secretGrant
	// pending is the content that this pass has given the secret.
	pending Bag
	// dirty is set while pending has yet to be sent to Juju.
	dirty bool
	// added and removed say what this pass has done to the secret.
	added, removed bool
}

type secretGrant struct {
	Target string `json:"target"`
	Scope  string `json:"scope"`
}

// Secret returns the owned secret with a label, or [ErrSecretNotFound]. Only the leader can count on
// finding one that the application owns; its peers use [Unit.ReadSecretByLabel].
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
	if err == nil {
		err = u.checkNewSecret(ctx, spec)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot add the secret %s: %w", spec.Label, err)
	}
	if spec.Lifetime > 0 {
		spec.Expire = u.Host().Clock.Now().Add(spec.Lifetime)
	}
	id, err := u.sendSecret(ctx, bag, "secret-add", spec.args()...)
	if err != nil {
		return nil, err
	}
	secret := &Secret{
		ID: u.secretID(id), Label: spec.Label, Revision: 1, Description: spec.Description, Rotate: spec.Rotate, Expire: spec.Expire,
		lifetime: spec.Lifetime, unit: u, unitOwned: spec.UnitOwned, pending: bag, added: true,
	}
	u.secrets = append(u.secrets, secret)
	return secret, nil
}

func (u *Unit) checkNewSecret(ctx context.Context, spec SecretSpec) error {
	switch {
	case spec.Label == "" || isSecretID(spec.Label):
		return errors.New(`it needs a label that does not start with "secret:"`)
	case u.readOnly:
		return errors.New("the action is read-only")
	case spec.UnitOwned:
		return nil
	}
	return u.requireLeader(ctx)
}

// EnsureSecret returns the owned secret of the spec's label, after [Secret.Update]. If there is none, it adds one with the content.
func (u *Unit) EnsureSecret(ctx context.Context, spec SecretSpec, initial any) (*Secret, error) {
	secret, err := u.Secret(ctx, spec.Label)
	if errors.Is(err, ErrSecretNotFound) {
		return u.AddSecret(ctx, spec, initial)
	}
	if err != nil {
		return nil, err
	}
	return secret, secret.Update(ctx, spec)
}

// Update buffers the spec's description, rotation and expiry, where they differ. Juju cannot take a description or an expiry away.
func (s *Secret) Update(ctx context.Context, spec SecretSpec) error {
	if err := s.requireManager(ctx); err != nil {
		return fmt.Errorf("cannot update the secret %s: %w", s.Label, err)
	}
	if spec.Description != "" && spec.Description != s.Description {
		s.Description = spec.Description
		s.changed = append(s.changed, "--description", spec.Description)
	}
	if spec.Rotate != s.Rotate {
		s.Rotate = spec.Rotate
		s.changed = append(s.changed, "--rotate", string(cmp.Or(spec.Rotate, never)))
	}
	s.lifetime = spec.Lifetime
	if spec.Lifetime > 0 {
		spec.Expire = cmp.Or(s.Expire, s.unit.Host().Clock.Now().Add(spec.Lifetime))
	}
	if !spec.Expire.IsZero() && spec.Expire.Unix() != s.Expire.Unix() {
		s.expireAt(spec.Expire)
	}
	return nil
}

func (s *Secret) expireAt(t time.Time) {
	s.Expire = t
	s.changed = append(s.changed, "--expire", t.UTC().Format(time.RFC3339))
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
// The revision gets the spec's Lifetime, or else keeps an expiry that has not passed.
func (s *Secret) Set(ctx context.Context, content any) error {
	bag, err := encodeSecret(content)
	if err == nil {
		err = s.requireManager(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot set the secret %s: %w", s.Label, err)
	}
	current, err := s.unit.secretContent(ctx, s.ID, false)
	if err != nil {
		return err
	}
	revision := draft{stored: current, wanted: bag}
	if len(revision.changes()) == 0 {
		return nil
	}
	s.pending = bag
	s.dirty = true
	now := s.unit.Host().Clock.Now()
	switch {
	case s.lifetime > 0:
		s.expireAt(now.Add(s.lifetime))
	case s.Expire.After(now):
		s.expireAt(s.Expire)
	}
	return nil
}

// Grant lets the application on the other side of a relation read the secret while the relation
// lasts. It is buffered, and does nothing if the grant exists.
//
// Call it in every pass. Juju 4 silently drops a grant that is committed together with its secret,
// so the library then asks for another pass.
func (s *Secret) Grant(ctx context.Context, relation *Relation) error {
	return s.GrantUnit(ctx, relation, "")
}

// GrantUnit is like [Secret.Grant], for one unit of the relation.
func (s *Secret) GrantUnit(ctx context.Context, relation *Relation, unit string) error {
	if err := s.requireManager(ctx); err != nil {
		return fmt.Errorf("cannot grant the secret %s: %w", s.Label, err)
	}
	if grant, args := relation.grantTo(unit); !slices.ContainsFunc(s.grants, grant.matches) {
		s.grants = append(s.grants, grant)
		s.unit.atFlush("secret-grant", append([]string{s.ID}, args...)...)
		if s.added {
			s.unit.ReconcileAgain()
		}
	}
	return nil
}

// Revoke undoes [Secret.Grant]. It is buffered.
func (s *Secret) Revoke(ctx context.Context, relation *Relation) error {
	return s.RevokeUnit(ctx, relation, "")
}

// RevokeUnit undoes [Secret.GrantUnit].
func (s *Secret) RevokeUnit(ctx context.Context, relation *Relation, unit string) error {
	if err := s.requireManager(ctx); err != nil {
		return fmt.Errorf("cannot revoke the secret %s: %w", s.Label, err)
	}
	if grant, args := relation.grantTo(unit); slices.ContainsFunc(s.grants, grant.matches) {
		s.grants = slices.DeleteFunc(s.grants, grant.matches)
		s.unit.atFlush("secret-revoke", append([]string{s.ID}, args...)...)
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
		s.removed = true
		s.dirty = false
		s.changed = nil
		s.unit.atFlush("secret-remove", s.ID)
	}
	return nil
}

// RotationDue reports whether Juju is asking, in this pass, for new content; see [SecretSpec.Rotate].
// It asks again every 5 minutes until there is some.
func (s *Secret) RotationDue() bool { return s.subjectOf("secret-rotate") }

// Expired reports whether Juju is saying, in this pass, that the latest revision is past [SecretSpec.Expire]. It
// says so every 5 minutes until there is new content. An older revision that expires is removed.
func (s *Secret) Expired() bool { return s.ExpiredRevision() == s.Revision }

// ExpiredRevision returns the revision that Juju is saying has expired, or 0.
func (s *Secret) ExpiredRevision() int {
	if !s.subjectOf("secret-expired") {
		return 0
	}
	revision, _ := strconv.Atoi(s.unit.env.Getenv("JUJU_SECRET_REVISION"))
	return revision
}

func (s *Secret) subjectOf(hook string) bool {
	return s.unit.trigger.hook == hook && bareSecretID(s.unit.env.Getenv("JUJU_SECRET_ID")) == bareSecretID(s.ID)
}

func (s *Secret) requireManager(ctx context.Context) error {
	if s.unitOwned {
		return nil
	}
	return s.unit.requireLeader(ctx)
}

// grantTo returns the grant to a unit, or to the application if unit is "", and the tool's options for that grant.
func (r *Relation) grantTo(unit string) (secretGrant, []string) {
	grant := secretGrant{Target: "application-" + r.App, Scope: r.unit.App() + "." + r.Endpoint}
	args := []string{"-r", r.String()}
	if unit != "" {
		grant.Target = "unit-" + strings.Replace(unit, "/", "-", 1)
		args = append(args, "--unit", unit)
	}
	return grant, args
}

// matches reports whether a grant that Juju lists is g. Juju writes a scope such as relation-web.db#postgres.database.
func (g secretGrant) matches(listed secretGrant) bool {
	return listed.Target == g.Target && slices.Contains(strings.Split(strings.TrimPrefix(listed.Scope, "relation-"), "#"), g.Scope)
}

func (u *Unit) describeSecret(ctx context.Context, args ...string) (*Secret, error) {
	var answer map[string]struct {
		Revision    int           `json:"revision"`
		Label       string        `json:"label"`
		Owner       string        `json:"owner"`
		Access      []secretGrant `json:"access"`
		Description string        `json:"description"`
		Rotation    Rotation      `json:"rotation"`
		Expiry      time.Time     `json:"expiry"`
	}
	if err := u.query(ctx, &answer, "secret-info-get", args...); err != nil {
		return nil, err
	}
	for id, info := range answer {
		if info.Rotation == never {
			info.Rotation = ""
		}
		return &Secret{
			ID: u.secretID(id), Label: info.Label, Revision: info.Revision, Description: info.Description, Rotate: info.Rotation, Expire: info.Expiry,
			unit: u, unitOwned: info.Owner == "unit", grants: info.Access,
		}, nil
	}
	return nil, ErrSecretNotFound
}

// pruneSecretRevision removes the revision that a secret-remove hook says nobody reads, or an old one that has expired.
func (u *Unit) pruneSecretRevision(ctx context.Context) error {
	revision, _ := strconv.Atoi(u.env.Getenv("JUJU_SECRET_REVISION"))
	if u.trigger.hook != "secret-remove" && u.trigger.hook != "secret-expired" || revision <= 0 {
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
