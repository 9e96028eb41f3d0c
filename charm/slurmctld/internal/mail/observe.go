// Package mail has slurmctld send its mail through the smtp relation. Its package mailer sends each mail.
package mail

import (
	"context"
	"errors"
	"strings"

	"github.com/muster-hpc/muster/charm/internal/daemon"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/fact"
	"github.com/muster-hpc/muster/lib/interfaces/smtp"
	"github.com/muster-hpc/muster/lib/juju"
)

const endpoint = "smtp"

// Server is how mail is sent. The zero value means that no mail is.
type Server struct {
	Version int    `json:"version"`
	Host    string `json:"host"`
	Port    int    `json:"port"`
	// Security is none, starttls or tls.
	Security   string `json:"security"`
	SkipVerify bool   `json:"skip-verify,omitempty"`
	User       string `json:"user,omitempty"`
	Password   string `json:"password,omitempty"`
	// Domain completes a recipient that is only a user's name.
	Domain   string `json:"domain"`
	From     string `json:"from"`
	FromName string `json:"from-name"`
}

// Facts is the related mail server.
type Facts struct {
	Server fact.Of[Server]
	// FromName is the option email-from-name.
	FromName string
}

// Observe reads the smtp relation.
func Observe(ctx context.Context, unit *juju.Unit, fromName string) Facts {
	return Facts{Server: fact.From(readServer(ctx, unit)), FromName: fromName}
}

func readServer(ctx context.Context, unit *juju.Unit) (Server, error) {
	relation, err := unit.Relation(ctx, endpoint)
	if errors.Is(err, juju.ErrRelationNotFound) {
		return Server{}, nil
	}
	if err != nil {
		return Server{}, juju.Waiting("cannot read the smtp relation: %v", err)
	}
	var given smtp.Server
	if err := daemon.ReadAppData(ctx, relation, &given); err != nil {
		return Server{}, err
	}
	if given.Host == "" {
		return Server{}, juju.Waiting("waiting for %s to name its mail server", relation.App)
	}
	server, err := serverOf(given)
	if err != nil {
		return Server{}, daemon.Malformed(relation, err)
	}
	if !strings.EqualFold(given.AuthType, "plain") {
		return server, nil
	}
	secret := smtp.Secret{Password: given.Password}
	if given.PasswordID != "" {
		err = daemon.ReadSecret(ctx, unit, "the mail server's password", given.PasswordID, &secret)
	}
	server.User = given.User
	server.Password = secret.Password
	return server, err
}
