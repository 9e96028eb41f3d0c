package jujutest

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

const maxSecret = 1_000_000

var (
	secretKey = regexp.MustCompile(`^[a-z](-?[a-z0-9]){2,}$`)
	secretURI = regexp.MustCompile(`^(secret:(//[0-9a-f-]{36}/)?)?[0-9a-z]{20}$`)
)

// secretChange is what a run has asked to be done to one secret.
type secretChange struct {
	secret  *secret
	created bool
	secretMetadata
	content map[string]string
	// expires is set if the run has given an expiry. A new revision does not inherit one.
	expires bool
	// track moves the unit to the new revision.
	track            bool
	grants           []grant
	revokes          []string
	removed          bool
	removedRevisions []int
}

func (c *hookContext) pendingSecret(id string) *secretChange {
	for _, change := range c.secrets {
		if change.secret.id == id {
			return change
		}
	}
	return nil
}

// changeSecret returns the run's change to a secret. Like Juju, it leaves it to the commit to refuse
// a secret that is missing or somebody else's.
func (c *hookContext) changeSecret(uri string) (*secretChange, error) {
	if !secretURI.MatchString(uri) {
		return nil, usagef("secret URI %q not valid", uri)
	}
	id := secretID(uri)
	if change := c.pendingSecret(id); change != nil {
		return change, nil
	}
	s := cmp.Or(c.model.secret(id), &secret{id: id})
	if s.owner == c.unit.app.name && !c.isLeader() {
		return nil, errNotLeader
	}
	change := &secretChange{secret: s, secretMetadata: s.secretMetadata}
	c.secrets = append(c.secrets, change)
	return change, nil
}

// parseExpiry reads a duration from now, or a time.
func parseExpiry(text string, now time.Time) (time.Time, error) {
	if d, err := time.ParseDuration(text); err == nil && d > 0 {
		return now.Add(d), nil
	}
	return time.Parse(time.RFC3339, text)
}

// parseSecret reads the options and content that secret-add and secret-set share.
func (c *hookContext) parseSecret(call *toolCall, args []string) (secretMetadata, map[string]string, error) {
	meta := secretMetadata{label: call.flag("label"), description: call.flag("description"), rotation: call.flag("rotate")}
	if _, ok := rotationPeriods[cmp.Or(meta.rotation, "never")]; !ok {
		return meta, nil, usagef("rotate policy %q not valid", meta.rotation)
	}
	if text := call.flag("expire"); text != "" {
		expiry, err := parseExpiry(text, c.model.loop.Now())
		if err != nil {
			return meta, nil, usagef("expire time or duration %q not valid", text)
		}
		meta.expiry = expiry
	}
	if call.flag("file") == "-" {
		return meta, nil, usagef("open -: no such file or directory")
	}
	pairs, err := c.pairs(call, args)
	if err != nil {
		return meta, nil, usageError{err}
	}
	content, err := secretContent(pairs)
	return meta, content, err
}

func secretContent(pairs map[string]string) (map[string]string, error) {
	content := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		key, encoded := strings.CutSuffix(name, "#base64")
		if !secretKey.MatchString(key) {
			return nil, usagef("key %q not valid", key)
		}
		content[key] = pairs[name]
		if encoded {
			value, err := base64.StdEncoding.DecodeString(pairs[name])
			if err != nil {
				return nil, usagef("value of key %q not valid", key)
			}
			content[key] = string(value)
		}
	}
	if size := totalSize(content); size > maxSecret {
		return nil, usagef("secret content too large: %d bytes", size)
	}
	return content, nil
}

func (s *secretChange) update(meta secretMetadata, content map[string]string) {
	s.label = cmp.Or(meta.label, s.label)
	s.description = cmp.Or(meta.description, s.description)
	s.rotation = cmp.Or(meta.rotation, s.rotation)
	s.expiry = cmp.Or(meta.expiry, s.expiry)
	s.expires = s.expires || !meta.expiry.IsZero()
	if len(content) > 0 {
		s.content = content
	}
}

func (s *secretChange) check(m *Model, u *Unit) error {
	switch {
	case !s.created && m.secret(s.secret.id) == nil:
		if s.removed {
			return nil
		}
		return fmt.Errorf("secret %q not found", s.secret.id)
	case !s.secret.managedBy(u):
		return fmt.Errorf("secret %q: %w", s.secret.id, errPermission)
	}
	for _, other := range m.secrets {
		if other != s.secret && other.owner == s.secret.owner && s.label != "" && other.label == s.label {
			if change := u.hook.pendingSecret(other.id); change == nil || !change.removed {
				return fmt.Errorf("secret with label %q already exists", s.label)
			}
		}
	}
	return nil
}

func (s *secretChange) apply(m *Model, u *Unit) {
	target := s.secret
	if s.created {
		m.secrets = append(m.secrets, target)
	}
	old := target.secretMetadata
	target.secretMetadata = s.secretMetadata
	if old.rotation != s.rotation {
		m.scheduleRotation(target, rotationPeriods[s.rotation])
	}
	if s.content != nil {
		m.revise(target, s.content)
	}
	if s.expires {
		target.expiry = s.expiry
		m.scheduleExpiry(target, target.latest(), s.expiry.Sub(m.loop.Now()))
	}
	if s.track {
		target.consume(u).follow(target.latest())
	}
	for _, g := range s.grants {
		if !slices.Contains(target.grants, g) && g.relation.life != Gone {
			target.grants = append(target.grants, g)
		}
	}
	target.grants = slices.DeleteFunc(target.grants, func(g grant) bool { return slices.Contains(s.revokes, g.target) })
	target.revisions = slices.DeleteFunc(target.revisions, func(r *revision) bool { return slices.Contains(s.removedRevisions, r.number) })
	forget := func() { m.secrets = slices.DeleteFunc(m.secrets, func(other *secret) bool { return other == target }) }
	switch {
	case s.removed && !s.created && len(target.revisions) > 0 && m.options.Juju == Juju4:
		m.loop.After(removalInterval, forget)
	case s.removed || len(target.revisions) == 0:
		forget()
	}
}

// consume makes a unit a consumer of the latest revision, unless it is one already.
func (s *secret) consume(u *Unit) *consumer {
	if s.consumers[u.name] == nil {
		s.consumers[u.name] = &consumer{}
		s.consumers[u.name].follow(s.latest())
	}
	return s.consumers[u.name]
}

func (c *consumer) follow(r *revision) {
	c.tracked = r.number
	c.notified = r.number
}
