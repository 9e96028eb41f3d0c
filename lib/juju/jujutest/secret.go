package jujutest

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-hpc/muster/lib/juju"
	"github.com/muster-hpc/muster/lib/juju/jujutest/internal/loop"
)

// secretRetry is when Juju tells an owner again of a rotation or an expiry that it has not acted on.
const secretRetry = 5 * time.Minute

var rotationPeriods = map[string]time.Duration{
	"never": 0, "hourly": time.Hour, "daily": 24 * time.Hour, "weekly": 7 * 24 * time.Hour,
	"monthly": 30 * 24 * time.Hour, "quarterly": 90 * 24 * time.Hour, "yearly": 365 * 24 * time.Hour,
}

type secretMetadata struct {
	label, description, rotation string
	// expiry is that of the latest revision.
	expiry time.Time
}

type secret struct {
	id string
	// owner is a unit, an application, or empty for a user's secret.
	owner string
	secretMetadata
	revisions []*revision // oldest first, without the removed ones
	grants    []grant
	consumers map[string]*consumer

	nextRotation time.Time
	rotateDue    bool
	rotateTimer  *loop.Event
}

type revision struct {
	number  int
	content map[string]string
	// reported is set once the owner has run secret-remove for it.
	reported    bool
	expiredDue  bool
	expiryTimer *loop.Event
}

// grant lets a unit or an application read a secret, for as long as a relation lasts.
type grant struct {
	target   string
	relation *Relation
}

// consumer is a unit that has read a secret.
type consumer struct {
	label string
	// tracked is the revision that it reads, and notified the newest that it has had a hook for.
	tracked, notified int
}

// AddSecret adds a user's secret that the named applications may read, and returns its URI.
func (m *Model) AddSecret(content juju.Bag, apps ...string) string {
	s := m.newSecret("")
	m.secrets = append(m.secrets, s)
	m.revise(s, maps.Clone(content))
	for _, app := range apps {
		s.grants = append(s.grants, grant{target: app})
	}
	return s.uri()
}

// UpdateSecret gives any secret a new revision.
func (m *Model) UpdateSecret(uri string, content juju.Bag) {
	s := m.secret(secretID(uri))
	if s == nil {
		m.t.Helper()
		m.t.Fatalf("secret %q not found", uri)
	}
	m.revise(s, maps.Clone(content))
}

// Secret is a secret at its latest revision.
type Secret struct {
	// ID is the secret's URI. In a [State] it may be left empty.
	ID string
	// Owner is a unit or an application. It is empty for a user's secret.
	Owner       string
	Label       string
	Revision    int
	Content     juju.Bag
	Description string
	Rotate      juju.Rotation
	Expire      time.Time
	// Grants names the units and applications that may read it, besides the owner.
	Grants []string
}

// Secrets returns the model's secrets, oldest first.
func (m *Model) Secrets() []Secret {
	var secrets []Secret
	for _, s := range m.secrets {
		out := Secret{ID: s.uri(), Owner: s.owner, Label: s.label, Revision: s.latest().number, Content: maps.Clone(s.latest().content)}
		out.Description = s.description
		out.Rotate = juju.Rotation(strings.TrimSuffix(s.rotation, "never"))
		out.Expire = s.expiry
		for _, g := range s.grants {
			out.Grants = append(out.Grants, g.target)
		}
		secrets = append(secrets, out)
	}
	return secrets
}

func (m *Model) newSecret(owner string) *secret {
	return &secret{id: fmt.Sprintf("c%018d0", m.serial("secret")), owner: owner, consumers: map[string]*consumer{}}
}

func (m *Model) secret(id string) *secret {
	for _, s := range m.secrets {
		if s.id == id {
			return s
		}
	}
	return nil
}

func secretID(uri string) string { return uri[strings.LastIndexAny(uri, ":/")+1:] }

func (s *secret) uri() string { return "secret://" + modelUUID + "/" + s.id }

func (s *secret) latest() *revision { return s.revisions[len(s.revisions)-1] }

func (s *secret) belongsTo(u *Unit) bool { return s.owner == u.name || s.owner == u.app.name }

func (s *secret) managedBy(u *Unit) bool {
	return s.owner == u.name || s.owner == u.app.name && u.IsLeader()
}

func (s *secret) readableBy(u *Unit) bool {
	return s.belongsTo(u) || slices.ContainsFunc(s.grants, func(g grant) bool { return g.target == u.name || g.target == u.app.name })
}

func (m *Model) revise(s *secret, content map[string]string) {
	number := 1
	if len(s.revisions) > 0 {
		if maps.Equal(s.latest().content, content) {
			return
		}
		number = s.latest().number + 1
	}
	s.revisions = append(s.revisions, &revision{number: number, content: content})
	s.expiry = time.Time{}
	for _, name := range slices.Sorted(maps.Keys(s.consumers)) {
		m.units[name].wake()
	}
	m.wakeOwner(s)
}

func (m *Model) wakeOwner(s *secret) {
	if u := m.units[s.owner]; u != nil {
		u.wake()
	} else if u := m.Leader(s.owner); u != nil {
		u.wake()
	}
}

// scheduleRotation takes zero for never.
func (m *Model) scheduleRotation(s *secret, wait time.Duration) {
	s.rotateTimer.Cancel()
	s.rotateDue = false
	s.nextRotation = time.Time{}
	if wait > 0 {
		s.nextRotation = m.loop.Now().Add(wait)
		s.rotateTimer = m.loop.After(wait, func() { s.rotateDue = true; m.wakeOwner(s) })
	}
}

func (m *Model) scheduleExpiry(s *secret, r *revision, wait time.Duration) {
	r.expiryTimer.Cancel()
	r.expiredDue = false
	r.expiryTimer = m.loop.After(wait, func() { r.expiredDue = true; m.wakeOwner(s) })
}

func (s *secret) expired() *revision {
	if at := slices.IndexFunc(s.revisions, func(r *revision) bool { return r.expiredDue }); at >= 0 {
		return s.revisions[at]
	}
	return nil
}

func (m *Model) revokeGrantsOf(r *Relation) {
	for _, s := range m.secrets {
		s.grants = slices.DeleteFunc(s.grants, func(g grant) bool { return g.relation == r })
	}
}

// forgetSecretsOf drops what a unit or an application that has gone owned and tracked.
func (m *Model) forgetSecretsOf(name string) {
	m.secrets = slices.DeleteFunc(m.secrets, func(s *secret) bool { return s.owner == name })
	for _, s := range m.secrets {
		if s.consumers[name] != nil {
			delete(s.consumers, name)
			m.wakeOwner(s)
		}
	}
}

func (u *Unit) nextSecretHook() *hook {
	for _, s := range u.model.secrets {
		managed := s.managedBy(u)
		latest := s.latest().number
		switch c := s.consumers[u.name]; {
		case managed && s.expired() != nil:
			r := s.expired()
			return s.hook("expired", s.label, r.number, func() { u.model.scheduleExpiry(s, r, secretRetry) })
		case managed && s.rotateDue:
			return s.hook("rotate", s.label, 0, func() {
				wait := rotationPeriods[s.rotation]
				if s.latest().number == latest {
					wait = min(wait, secretRetry)
				}
				u.model.scheduleRotation(s, wait)
			})
		case c != nil && c.notified < latest:
			return s.hook("changed", c.label, 0, func() { c.notified = max(c.notified, latest) })
		case managed:
			if r := s.obsolete(); r != nil {
				return s.hook("remove", s.label, r.number, func() { r.reported = true })
			}
		}
	}
	return nil
}

// obsolete returns an old revision that nobody tracks and that the owner has not been told of.
func (s *secret) obsolete() *revision {
	for _, r := range s.revisions[:len(s.revisions)-1] {
		wanted := r.reported
		for _, c := range s.consumers {
			wanted = wanted || c.tracked == r.number
		}
		if !wanted {
			return r
		}
	}
	return nil
}

func (s *secret) hook(event, label string, revision int, done func()) *hook {
	env := map[string]string{"JUJU_SECRET_ID": s.uri(), "JUJU_SECRET_LABEL": label}
	if revision > 0 {
		env["JUJU_SECRET_REVISION"] = strconv.Itoa(revision)
	}
	return &hook{name: "secret-" + event, env: env, done: done}
}
