package jujutest

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (c *hookContext) secretAdd(call *toolCall) (any, error) {
	meta, content, err := c.parseSecret(call, call.args)
	if err != nil {
		return nil, err
	}
	if len(content) == 0 {
		return nil, usagef("missing secret value or filename")
	}
	owner := c.unit.name
	switch kind := cmp.Or(call.flag("owner"), "application"); {
	case kind == "unit":
	case kind != "application":
		return nil, usagef("secret owner %q not valid", kind)
	case !c.isLeader():
		return nil, errNotLeader
	default:
		owner = c.unit.app.name
	}
	change := &secretChange{secret: c.model.newSecret(owner), created: true, secretMetadata: meta, content: content, expires: !meta.expiry.IsZero()}
	c.secrets = append(c.secrets, change)
	return change.secret.uri(), nil
}

func (c *hookContext) secretSet(call *toolCall) (any, error) {
	meta, content, err := c.parseSecret(call, call.args[1:])
	if err != nil {
		return nil, err
	}
	change, err := c.changeSecret(call.args[0])
	if err != nil {
		return nil, err
	}
	change.update(meta, content)
	return silent{}, nil
}

func (c *hookContext) secretGet(call *toolCall) (any, error) {
	var id string
	if len(call.args) > 0 {
		if !secretURI.MatchString(call.args[0]) {
			return nil, usagef("secret URI %q not valid", call.args[0])
		}
		id = secretID(call.args[0])
	}
	label := call.flag("label")
	peek := call.has("peek")
	refresh := call.has("refresh")
	if id == "" && label == "" {
		return nil, usagef("require either a secret URI or label")
	}
	if peek && refresh {
		return nil, usagef("specify one of --peek or --refresh but not both")
	}
	content, err := c.readSecret(id, label, peek, refresh)
	if err != nil || len(call.args) < 2 {
		return content, err
	}
	key, encoded := strings.CutSuffix(call.args[1], "#base64")
	value, ok := content[key]
	switch {
	case !ok:
		return nil, fmt.Errorf("secret key value %q not found", key)
	case encoded:
		return base64.StdEncoding.EncodeToString([]byte(value)), nil
	}
	return value, nil
}

func (c *hookContext) readSecret(id, label string, peek, refresh bool) (map[string]string, error) {
	if id == "" {
		id = c.secretLabelled(label)
		if id == "" {
			return nil, fmt.Errorf("secret with label %q not found", label)
		}
	}
	if change := c.pendingSecret(id); change != nil && change.content != nil && (change.created || peek || refresh) {
		change.track = change.track || refresh
		return change.content, nil
	}
	s := c.model.secret(id)
	if s == nil {
		return nil, fmt.Errorf("secret %q not found", id)
	}
	if !s.readableBy(c.unit) {
		if c.model.options.Juju == Juju3 {
			return nil, errors.New("permission denied")
		}
		return nil, fmt.Errorf("%q is not allowed to read this secret", c.unit.name)
	}
	consumer := s.consume(c.unit)
	if s.belongsTo(c.unit) {
		consumer.label = s.label
	} else if label != "" {
		consumer.label = label
	}
	if refresh && consumer.tracked != s.latest().number {
		consumer.follow(s.latest())
		c.model.wakeOwner(s)
	}
	if peek {
		return s.latest().content, nil
	}
	for _, r := range s.revisions {
		if r.number == consumer.tracked {
			return r.content, nil
		}
	}
	return nil, fmt.Errorf("secret revision %s/%d not found", id, consumer.tracked)
}

// secretLabelled finds a secret by its owner's label, or by the one that this unit gave it.
func (c *hookContext) secretLabelled(label string) string {
	for _, change := range c.secrets {
		if change.label == label && !change.removed {
			return change.secret.id
		}
	}
	for _, s := range c.model.secrets {
		consumer := s.consumers[c.unit.name]
		if s.belongsTo(c.unit) && s.label == label || consumer != nil && consumer.label == label {
			return s.id
		}
	}
	return ""
}

// ownedSecrets returns the secrets of the unit, and on the leader those of its application, with this run's changes.
func (c *hookContext) ownedSecrets() []*secretChange {
	var owned []*secretChange
	for _, s := range c.model.secrets {
		if s.managedBy(c.unit) {
			owned = append(owned, cmp.Or(c.pendingSecret(s.id), &secretChange{secret: s, secretMetadata: s.secretMetadata}))
		}
	}
	for _, change := range c.secrets {
		if change.created {
			owned = append(owned, change)
		}
	}
	return slices.DeleteFunc(owned, func(change *secretChange) bool { return change.removed })
}

func (c *hookContext) secretIDs(*toolCall) (any, error) {
	var ids []string
	for _, change := range c.ownedSecrets() {
		ids = append(ids, change.secret.id)
	}
	return ids, nil
}

type secretAccess struct {
	Target string `json:"target" yaml:"target"`
	Scope  string `json:"scope"  yaml:"scope"`
	Role   string `json:"role"   yaml:"role"`
}

// secretInfo is the answer of secret-info-get. A time that is nil is left out.
type secretInfo struct {
	Revision    int            `json:"revision"              yaml:"revision"`
	Label       string         `json:"label"                 yaml:"label"`
	Owner       string         `json:"owner"                 yaml:"owner"`
	Description string         `json:"description,omitempty" yaml:"description,omitempty"`
	Rotation    string         `json:"rotation,omitempty"    yaml:"rotation,omitempty"`
	Expiry      *time.Time     `json:"expiry,omitempty"      yaml:"expiry,omitempty"`
	Rotates     *time.Time     `json:"rotates,omitempty"     yaml:"rotates,omitempty"`
	Access      []secretAccess `json:"access,omitempty"      yaml:"access,omitempty"`
}

func (c *hookContext) secretInfoGet(call *toolCall) (any, error) {
	label := call.flag("label")
	id := secretID(strings.Join(call.args, ""))
	switch {
	case id == "" && label == "":
		return nil, usagef("require either a secret URI or label")
	case id != "" && label != "":
		return nil, usagef("specify either a secret URI or label but not both")
	}
	for _, change := range c.ownedSecrets() {
		if change.secret.id == id || label != "" && change.label == label {
			return map[string]secretInfo{change.secret.id: change.info()}, nil
		}
	}
	return nil, fmt.Errorf("secret %q not found", cmp.Or(id, label))
}

func (s *secretChange) info() secretInfo {
	info := secretInfo{
		Revision: 1, Label: s.label, Owner: entityKind(s.secret.owner), Description: s.description,
		Rotation: s.rotation, Expiry: optional(s.expiry), Rotates: optional(s.secret.nextRotation),
	}
	if !s.created {
		info.Revision = s.secret.latest().number
		info.Rotation = cmp.Or(s.rotation, "never")
	}
	for _, g := range s.secret.grants {
		scope := "relation-" + strings.ReplaceAll(g.relation.ends[0].String(), ":", ".")
		for _, end := range g.relation.ends[1:] {
			scope += "#" + strings.ReplaceAll(end.String(), ":", ".")
		}
		info.Access = append(info.Access, secretAccess{entityKind(g.target) + "-" + strings.Replace(g.target, "/", "-", 1), scope, "view"})
	}
	return info
}

func optional(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}

func entityKind(name string) string {
	if isUnitName(name) {
		return "unit"
	}
	return "application"
}

func (c *hookContext) secretGrant(call *toolCall) (any, error) {
	view, err := c.relation(call)
	if err != nil {
		return nil, err
	}
	target := cmp.Or(call.flag("unit"), view.remote.app.name)
	if appOf(target) != view.remote.app.name {
		return nil, usagef("cannot specify unit %q in relation to application %q", target, view.remote.app.name)
	}
	id := secretID(call.args[0])
	if !slices.ContainsFunc(c.ownedSecrets(), func(change *secretChange) bool { return change.secret.id == id }) {
		return nil, fmt.Errorf("secret %q not found", id)
	}
	change, err := c.changeSecret(call.args[0])
	if err != nil {
		return nil, err
	}
	change.grants = append(change.grants, grant{target, view.relation})
	change.revokes = slices.DeleteFunc(change.revokes, func(name string) bool { return name == target })
	return silent{}, nil
}

func (c *hookContext) secretRevoke(call *toolCall) (any, error) {
	target := cmp.Or(call.flag("unit"), call.flag("app"), call.flag("application"))
	if target == "" {
		view, err := c.relation(call)
		if err != nil {
			return nil, err
		}
		target = view.remote.app.name
	}
	change, err := c.changeSecret(call.args[0])
	if err != nil {
		return nil, err
	}
	change.revokes = append(change.revokes, target)
	return silent{}, nil
}

func (c *hookContext) secretRemove(call *toolCall) (any, error) {
	number, err := strconv.Atoi(cmp.Or(call.flag("revision"), "0"))
	if err != nil {
		return nil, usagef("invalid value %q for option --revision", call.flag("revision"))
	}
	change, err := c.changeSecret(call.args[0])
	if err != nil {
		return nil, err
	}
	if number > 0 {
		change.removedRevisions = append(change.removedRevisions, number)
	} else {
		change.removed = true
	}
	return silent{}, nil
}
