// Package mailer is slurmctld's MailProg. It hands each message to the server of the smtp relation.
package mailer

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	netmail "net/mail"
	"strings"
	"time"

	gomail "github.com/wneessen/go-mail"

	"github.com/muster-hpc/muster/charm/slurmctld/internal/mail"
	"github.com/muster-hpc/muster/charm/slurmctld/internal/service"
	"github.com/muster-hpc/muster/lib/host"
	"github.com/muster-hpc/muster/lib/slurm"
)

const (
	maxRecipients = 20
	sendTimeout   = time.Minute
)

// details lists the lines of a message's body, each with the variable in which slurmctld passes its value.
var details = []struct{ label, variable string }{
	{"Cluster", "SLURM_CLUSTER_NAME"},
	{"Job", "SLURM_JOB_ID"},
	{"Name", "SLURM_JOB_NAME"},
	{"User", "SLURM_JOB_USER"},
	{"State", "SLURM_JOB_STATE"},
	{"Partition", "SLURM_JOB_PARTITION"},
	{"Nodes", "SLURM_JOB_NODELIST"},
	{"Run time", "SLURM_JOB_RUN_TIME"},
	{"Exit code", "SLURM_JOB_EXIT_CODE_MAX"},
}

// Send sends one message. args are as slurmctld gives them: -s, the subject, and the recipients.
func Send(ctx context.Context, h host.Host, args []string, getenv func(string) string) error {
	if len(args) < 3 || args[0] != "-s" {
		return errors.New("usage: muster-mail -s SUBJECT RECIPIENT")
	}
	var server mail.Server
	data, err := h.ReadFile(service.MailServerPath)
	if err == nil {
		err = json.Unmarshal(data, &server)
	}
	if err != nil {
		return fmt.Errorf("cannot send mail without an smtp relation: %w", err)
	}
	message, err := compose(server, args[1], strings.Join(args[2:], ","), getenv)
	if err != nil {
		return err
	}
	client, err := gomail.NewClient(server.Host, optionsFor(server)...)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	return client.DialAndSendWithContext(ctx, message)
}

// compose builds the message. It removes line breaks from every text that a user can choose, so that no user can add a
// header.
func compose(server mail.Server, subject, recipients string, getenv func(string) string) (*gomail.Msg, error) {
	message := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	from, err := netmail.ParseAddress(server.From)
	if err != nil {
		return nil, err
	}
	from.Name = cmp.Or(server.FromName, from.Name)
	addresses := strings.FieldsFunc(recipients, func(r rune) bool { return r == ',' })
	if len(addresses) > maxRecipients {
		return nil, fmt.Errorf("--mail-user is over the limit of %d recipients", maxRecipients)
	}
	for i, address := range addresses {
		addresses[i] = strings.TrimSpace(address)
		if !strings.Contains(address, "@") {
			addresses[i] += "@" + server.Domain
		}
	}
	fromErr := message.From(from.String())
	toErr := message.To(addresses...)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, fmt.Errorf("cannot address the mail: %w", err)
	}
	body := slurm.CleanReason(subject) + "\n\n"
	for _, detail := range details {
		if value := slurm.CleanReason(getenv(detail.variable)); value != "" {
			body += fmt.Sprintf("%-10s %s\n", detail.label+":", value)
		}
	}
	message.Subject(slurm.CleanReason(subject))
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetBodyString(gomail.TypeTextPlain, body)
	return message, nil
}

func optionsFor(server mail.Server) []gomail.Option {
	tlsConfig := &tls.Config{ServerName: server.Host, InsecureSkipVerify: server.SkipVerify}
	options := []gomail.Option{gomail.WithPort(server.Port), gomail.WithTLSConfig(tlsConfig)}
	switch {
	case server.Security == "tls":
		options = append(options, gomail.WithSSL())
	case server.Security == "none" && server.User == "":
		options = append(options, gomail.WithTLSPolicy(gomail.NoTLS))
	default:
		// A password needs TLS, whatever the relation says.
		options = append(options, gomail.WithTLSPolicy(gomail.TLSMandatory))
	}
	if server.User == "" {
		return options
	}
	return append(options, gomail.WithSMTPAuth(gomail.SMTPAuthPlain), gomail.WithUsername(server.User), gomail.WithPassword(server.Password))
}
