// Package slurmctld is what a controller publishes on the sackd and slurmdbd interfaces, and the
// secrets that it shares on every interface.
//
// The layout is that of Canonical's Slurm charms, in which each value is JSON by itself.
package slurmctld

import "encoding/json"

// Controller is the application databag of the controller.
type Controller struct {
	AuthSecretID string `juju:"auth_secret_id,json"`
	// Controllers holds address:port pairs, the primary first.
	Controllers []string `juju:"controllers"`
	JWTSecretID string   `juju:"jwt_secret_id,json"`
	// SlurmVersion is that of slurmctld. Only Muster's charm gives it.
	SlurmVersion string `juju:"muster_slurm_version,json,omitempty"`

	// Muster leaves these empty, but other readers need the keys.
	AuthKey     string                     `juju:"auth_key,json"`
	AuthKeyID   string                     `juju:"auth_key_id,json"`
	JWTKey      string                     `juju:"jwt_key,json"`
	SlurmConfig map[string]json.RawMessage `juju:"slurmconfig"`
}

// Client is the unit databag of Muster's own sackd and slurmdbd charms. Other charms leave it
// empty, and a key rotation then does not wait for them.
type Client struct {
	Version int `juju:"muster-version"`
	// Keys is the [AuthKeys.State] that the unit's daemon has loaded.
	Keys string `juju:"muster-keys"`
	// Problem is what an operator must put right on a login unit. The controller shows it as a blocked
	// status, since Juju 4 can delete a blocked unit without waiting for its sessions.
	Problem string `juju:"muster-problem"`
	// Hostname and Address say where a unit that runs sackd is, since srun gives Slurm only the name.
	Hostname string `juju:"muster-hostname,omitempty"`
	Address  string `juju:"muster-address,omitempty"`
}

// Version is the version of [Client].
const Version = 1

// The labels under which the controller owns its secrets.
const (
	AuthKeysLabel = "slurm-auth-key"
	JWTKeyLabel   = "slurm-jwt-key"
)

// AuthKeys is the content of the authentication secret. Keys are in standard base64.
type AuthKeys struct {
	// Key signs messages.
	Key   string `juju:"key"`
	KeyID string `juju:"keyid"`
	// NextKey is accepted and will sign soon. It is set only during a rotation.
	NextKey   string `juju:"next-key"`
	NextKeyID string `juju:"next-keyid"`
	// OldKey is still accepted and no longer signs. It is set only during a rotation.
	OldKey   string `juju:"old-key"`
	OldKeyID string `juju:"old-keyid"`
}

// State names the keys and their roles, without giving any away. Units publish it to acknowledge them.
func (k AuthKeys) State() string { return k.KeyID + "," + k.NextKeyID + "," + k.OldKeyID }

// JWTKey is the content of the secret that signs users' tokens.
type JWTKey struct {
	// Key is an RSA private key in PEM.
	Key string `juju:"key"`
	// Relation is the id of the newest slurmrestd relation that the key has served, or "" if it has served none.
	Relation string `juju:"rest-relation"`
}
